//! The tests of the general programs.

use std::collections::HashSet;
use std::ops::Range;

use trilby_backends::cpu::{Isa, Settings};
use trilby_backends::vulkan::{Reshape, Simulation};
use trilby_backends::{Device, Error, Trace};
use trilby_ir::{Def, InstData, Op, Type};

use crate::compare::{Ending, Target, check, compiled, overwritten};
use crate::cpus::cpus;
use crate::generate::generate;
use crate::launch::launch;
use crate::seeds::{check_each, occurs, on_all_cores, seeds, setting};
use crate::shrink;
use crate::support::{self, Failed, Trial};
use crate::traces::usual_gpu;

/// The test on `target`, if it has one.
pub(crate) fn trial_on(target: &str) -> Option<Trial> {
    Some(match target {
        "source" => return None,
        "gangs" => Trial::test("programs::gangs", gangs),
        "dumps" => Trial::test("programs::dumps", || run("dumps", &[Target::Dumps], seeds(3))),
        "shaders" => Trial::test("programs::shaders", shaders),
        "tiles" => Trial::test("programs::tiles", || {
            tiles("tiles", 24, |reshape| Ok(usual_gpu(reshape, None)))
        }),
        _ if let Some(gpu) = target.strip_suffix("-tiles") => {
            support::on(gpu, "programs::tiles", |gpu| {
                tiles(&format!("{}-tiles", gpu.info().id), 16, |reshape| {
                    support::reopen(gpu, reshape, None)
                })
            })
        }
        _ => support::on(target, "programs", |device| {
            run(&device.info().id, &[Target::Device(device)], seeds(12))
        }),
    })
}

/// The tests that the programs which run by default have what they are there for.
pub(crate) fn coverage() -> [Trial; 3] {
    let wide = Settings {
        isa: Some(Isa::Avx2),
        lanes: Some(32),
        specialise: Some(true),
        ..Settings::default()
    };
    [
        support::on_cpu("programs::rewrites", wide, wide_rewrites_are_made),
        occurs("programs::some_overwrite", (1, 24), overwrites_or_not),
        occurs("programs::every_kind_of_view", (2, 24), kinds_of_view),
    ]
}

/// Checks each seed on one of `targets`, which take turns.
fn run(name: &str, targets: &[Target], seeds: Range<u64>) -> Result<(), Failed> {
    let target = |seed: u64| targets[seed as usize % targets.len()];
    let outcome = |seed| {
        let program = generate(seed, &HashSet::new());
        if setting("TRILBY_RANDOM_SHOW", 0) != 0 {
            eprintln!("==== seed {seed}\n{}", shrink::as_test(&program));
        }
        (seed, check(&program, target(seed)))
    };
    let mut outcomes = on_all_cores(seeds.clone(), outcome);
    outcomes.sort_by_key(|&(seed, _)| seed);
    let count = |ending| outcomes.iter().filter(|(_, outcome)| *outcome == Ok(ending)).count();
    let (total, tiled, faulted) = (outcomes.len(), count(Ending::Tiled), count(Ending::Faulted));
    let finished = tiled + count(Ending::Finished);
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(|(seed, outcome)| Some((seed, outcome.err()?))).collect();
    println!(
        "{name}: {total} programs from seed {}: {finished} finished alike ({tiled} in tiles), {faulted} faulted alike, {} failed",
        seeds.start,
        failures.len()
    );
    if !failures.is_empty() {
        return Err(report(target, failures).into());
    }
    let forces_tiles = targets.iter().all(|target| matches!(target, Target::Tiled(_)));
    assert!(!forces_tiles || tiled >= total / 8, "only {tiled} of {total} programs were tiled");
    Ok(())
}

/// Every failing seed, and then the shrunk programs.
fn report<'d>(target: impl Fn(u64) -> Target<'d> + Sync, failures: Vec<(u64, String)>) -> String {
    let headline = |(seed, problem): &(u64, String)| {
        format!("seed {seed}: {}\n", problem.lines().next().unwrap_or_default())
    };
    let headlines: String = failures.iter().map(headline).collect();
    let most = setting("TRILBY_RANDOM_SHRINK", u64::MAX) as usize;
    let mut shrunk = on_all_cores(failures.into_iter().take(most), |(seed, problem)| {
        let (program, problem) = shrink::shrink(seed, target(seed), problem);
        (seed, format!("\n==== seed {seed}, shrunk: {problem}\n{}", shrink::as_test(&program)))
    });
    shrunk.sort();
    shrunk.into_iter().fold(headlines, |report, (_, text)| report + &text)
}

fn gangs() -> Result<(), Failed> {
    let seeds = seeds(24);
    let devices = cpus(&seeds)?;
    let targets = devices.iter().map(|(device, is_specialised)| match is_specialised {
        true => Target::Limited(device),
        false => Target::Device(device),
    });
    run("gangs", &targets.collect::<Vec<_>>(), seeds)
}

/// A GPU's passes, with each driver's workarounds, and the interpreter in place of the driver.
fn shaders() -> Result<(), Failed> {
    let [plain, nvidia, moltenvk] = [None, Some(Simulation::Nvidia), Some(Simulation::MoltenVk)]
        .map(|simulate| usual_gpu(Reshape::Off, simulate));
    let targets = [Target::Device(&nvidia), Target::Limited(&plain), Target::Device(&moltenvk)];
    run("shaders", &targets, seeds(9))
}

/// Each tile in turn, on the GPU that `open` gives.
fn tiles(
    name: &str,
    count: u64,
    open: impl Fn(Reshape) -> Result<Device, Error>,
) -> Result<(), Failed> {
    let tiles = [[2, 1, 1], [4, 1, 1], [2, 2, 1], [1, 1, 1], [4, 2, 1], [2, 1, 2]];
    let devices =
        tiles.into_iter().map(|tile| open(Reshape::Tile(tile))).collect::<Result<Vec<_>, _>>()?;
    run(name, &devices.iter().map(Target::Tiled).collect::<Vec<_>>(), seeds(count))
}

/// Each rewrite for wide vectors is made in several of the first programs.
fn wide_rewrites_are_made(device: &Device) -> Result<(), Failed> {
    let remarks: Vec<String> = check_each(0..36, |seed| {
        let program = generate(seed, &HashSet::new());
        let executable = device.load(compiled(&program.text)?).with_traces();
        launch(&executable, &program.arguments)?;
        Ok(executable
            .take_traces()
            .iter()
            .flat_map(Trace::remarks)
            .map(|remark| remark.1)
            .collect())
    })?;
    let counts = ["up in registers", "adjacent parts", "a narrower one"]
        .map(|words| remarks.iter().filter(|remarks| remarks.contains(words)).count());
    assert!(counts.iter().all(|&count| count >= 2), "{counts:?}");
    Ok(())
}

/// The check of overwrites needs programs of both sorts.
fn overwrites_or_not(seed: u64) -> Result<[bool; 2], String> {
    let program = generate(seed, &HashSet::new());
    let overwrites = !overwritten(&*compiled(&program.text)?, &program).is_empty();
    Ok([overwrites, !overwrites])
}

/// Whether the program of `seed` has each kind of view, and reinterprets each kind of origin.
fn kinds_of_view(seed: u64) -> Result<[bool; 7], String> {
    let text = generate(seed, &HashSet::new()).text;
    let stages = compiled(&text)?.stages();
    let inlined = stages.iter().find(|stage| stage.pass.name == "inline").ok_or("no `inline`")?;
    let function = &inlined.kernel.function;
    let puns = function.insts().filter(|inst| matches!(inst.op, Op::Reinterpret(_)));
    let origin = |inst: &InstData| {
        std::iter::successors(inst.base(), |&view| function.producer(view)?.base()).last()
    };
    let origins: Vec<_> = puns.filter_map(origin).collect();
    Ok([
        text.contains(".every("),
        text.contains(".transposed()"),
        text.contains(".turned()"),
        origins.iter().any(|&it| function.is_shared(it)),
        origins.iter().any(|&it| function.is_private(it)),
        origins.iter().any(|&it| matches!(function.def(it), Def::Table(_))),
        origins.iter().any(|&it| matches!(function.ty(it), Type::Buffer(..))),
    ])
}
