//! Compares every device, and every dump, with the interpreter on random programs.
//!
//! `docs/testing.md` lists the variables that choose how many, which, and where.

mod compare;
#[path = "../conformance/dumps.rs"]
mod dumps;
mod generate;
#[path = "../conformance/launch.rs"]
mod launch;
mod shrink;
#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;

use compare::{Ending, Target, check};
use generate::generate;
use support::{Failed, Trial};

fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`, which is not a number"))
}

fn seeds(default_count: u64) -> Range<u64> {
    let first = setting("TRILBY_RANDOM_FIRST", 0);
    first..first + setting("TRILBY_RANDOM_COUNT", default_count)
}

/// `work` on each of `inputs`, on all cores. The results are in no order.
fn on_all_cores<I: Send, T: Send>(
    inputs: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let (inputs, results) = (Mutex::new(inputs), Mutex::new(Vec::new()));
    let next = || inputs.lock().expect("no worker panics").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(result) = next().map(&work) {
                    results.lock().expect("no worker panics").push(result);
                }
            });
        }
    });
    results.into_inner().expect("no worker panics")
}

fn run(name: &str, target: Target, seeds: Range<u64>) -> Result<(), Failed> {
    let outcome = |seed| (seed, check(&generate(seed, &HashSet::new()), target));
    let mut outcomes = on_all_cores(seeds.clone(), outcome);
    outcomes.sort_by_key(|&(seed, _)| seed);
    let count = |ending| outcomes.iter().filter(|(_, outcome)| *outcome == Ok(ending)).count();
    let (total, finished, faulted) =
        (outcomes.len(), count(Ending::Finished), count(Ending::Faulted));
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(|(seed, outcome)| Some((seed, outcome.err()?))).collect();
    println!(
        "{name}: {total} programs from seed {}: {finished} finished alike, {faulted} faulted alike, {} failed",
        seeds.start,
        failures.len()
    );
    if failures.is_empty() { Ok(()) } else { Err(report(target, failures).into()) }
}

/// Every failing seed, and then the shrunk programs.
fn report(target: Target, failures: Vec<(u64, String)>) -> String {
    let headline = |(seed, problem): &(u64, String)| {
        format!("seed {seed}: {}\n", problem.lines().next().unwrap_or_default())
    };
    let headlines: String = failures.iter().map(headline).collect();
    let most = setting("TRILBY_RANDOM_SHRINK", u64::MAX) as usize;
    let mut shrunk = on_all_cores(failures.into_iter().take(most), |(seed, problem)| {
        let (program, problem) = shrink::shrink(seed, target, problem);
        (seed, format!("\n==== seed {seed}, shrunk: {problem}\n{}", shrink::as_test(&program)))
    });
    shrunk.sort();
    shrunk.into_iter().fold(headlines, |report, (_, text)| report + &text)
}

fn main() -> std::process::ExitCode {
    let all = [&support::DEVICES[..], &["dumps", "core"]].concat().join(",");
    let chosen = std::env::var("TRILBY_RANDOM_DEVICES").unwrap_or(all);
    let trial = |name: &str| match name {
        "dumps" => Trial::test("programs::dumps", || run("dumps", Target::Dumps, seeds(8))),
        "core" => Trial::test("programs::core", || run("core", Target::Core, seeds(8))),
        _ => support::on(name, "programs", |device| {
            run(&device.info().id, Target::Device(device), seeds(24))
        }),
    };
    support::run(chosen.split(',').map(trial).collect())
}
