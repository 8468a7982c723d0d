//! Compares every device, and every dump, with the interpreter on random programs.
//!
//! `docs/testing.md` lists the variables that choose how many, which, and where.

mod chains;
mod chunks;
mod compare;
mod contractions;
mod cpus;
#[path = "../conformance/dumps.rs"]
mod dumps;
mod exits;
mod formulas;
mod fragments;
mod generate;
mod indices;
#[path = "../conformance/launch.rs"]
mod launch;
mod mappings;
mod nests;
mod programs;
mod records;
mod rows;
mod rust;
mod seeds;
mod segments;
mod shrink;
mod sums;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/traces.rs"]
mod traces;
mod walks;

use mappings::Family;
use seeds::{check_each, occurs, seeds};
use support::Trial;
use traces::usual_gpu;
use trilby_backends::Device;
use trilby_backends::vulkan::{Reshape, Simulation};

const FAMILIES: [&Family; 9] = [
    &rows::ROWS,
    &contractions::CONTRACTIONS,
    &exits::SEARCHES,
    &exits::PEELED,
    &records::RECORDS,
    &records::THIN,
    &records::UPDATES,
    &nests::NESTS,
    &segments::SEGMENTS,
];

const TARGETS: &str =
    "interp,cpu,vulkan,cuda,source,gangs,dumps,shaders,tiles,vulkan-tiles,cuda-tiles";

/// A GPU's passes with NVIDIA's workarounds, and the interpreter in place of the driver.
fn nvidia() -> Device {
    usual_gpu(Reshape::Off, Some(Simulation::Nvidia))
}

/// Every kind of program that runs on `target`.
fn trials_on(target: &str) -> Vec<Trial> {
    let on_device = |name: &str, count, check: fn(u64, &Device) -> Result<(), String>| {
        support::on(target, name, move |device| check_each(seeds(count), |it| check(it, device)))
    };
    let on_host = |name: &str, count, check: fn(u64) -> Result<(), String>| {
        Trial::test(format!("{name}::{target}"), move || check_each(seeds(count), check))
    };
    let mut trials = match target {
        "gangs" => vec![Trial::test("walks::gangs", walks::run)],
        "dumps" => vec![
            on_host("indices", 4, |seed| indices::check(seed, None)),
            on_host("fragments", 3, |seed| fragments::check(seed, None)),
        ],
        "shaders" => vec![
            on_host("indices", 4, |seed| indices::check(seed, Some(&nvidia()))),
            on_host("fragments", 3, |seed| {
                fragments::check_lowering(seed)?;
                fragments::check(seed, Some(&nvidia()))
            }),
        ],
        _ if support::DEVICES.contains(&target) => {
            let count = if target == "interp" { 40 } else { 3 };
            vec![
                support::on(target, "chains", chains::run),
                on_device("indices", count, |seed, device| indices::check(seed, Some(device))),
                on_device("fragments", 3, |seed, device| fragments::check(seed, Some(device))),
            ]
        }
        _ => Vec::new(),
    };
    if support::DEVICES.contains(&target) && target != "interp" {
        trials.push(support::on(target, "sums", sums::run));
        trials.push(on_device("formulas", 12, formulas::check));
    }
    trials.extend(programs::trial_on(target));
    trials.extend(FAMILIES.iter().filter_map(|family| family.trial_on(target)));
    trials.extend(rust::trials_on(target));
    trials
}

fn main() -> std::process::ExitCode {
    let targets = std::env::var("TRILBY_RANDOM_DEVICES").unwrap_or(TARGETS.into());
    let mut trials: Vec<_> = targets.split(',').flat_map(trials_on).collect();
    trials.push(Trial::test("chunks", chunks::run));
    trials.extend(programs::coverage());
    let one = |name, finds: fn(u64) -> Result<bool, String>| {
        occurs(name, (3, 40), move |seed| Ok([finds(seed)?]))
    };
    trials.extend([
        occurs("indices::are_rewritten", (4, 40), indices::rewritten),
        occurs("sums::are_rewritten", (3, 8), sums::rewritten),
        one("rows::keys_are_carried", rows::carries_a_key),
        one("peeled::are_peeled", exits::is_peeled),
        one("formulas::are_regrouped", formulas::is_regrouped),
        one("searches::are_counted", exits::is_counted),
        one("nests::are_rebased", nests::is_rebased),
    ]);
    support::run(trials)
}
