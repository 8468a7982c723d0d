//! Compares every device, and every dump, with the interpreter on random programs.
//!
//! `docs/testing.md` lists the variables that choose how many, which, and where.

mod chains;
mod compare;
#[path = "../conformance/dumps.rs"]
mod dumps;
mod generate;
#[path = "../conformance/launch.rs"]
mod launch;
mod shrink;
mod sums;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/traces.rs"]
mod traces;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;

use compare::{Ending, Target, check};
use generate::generate;
use support::{Failed, Trial};
use traces::usual_gpu;
use trilby_backends::cpu::Settings;
use trilby_backends::vulkan::{Options, Reshape, Simulation};
use trilby_backends::{Device, Error};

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

/// The CPU at each width in turn, whatever its cost model would choose. Every other round, its code
/// is for the launch's own sizes, and has a time limit.
fn gangs() -> Result<(), Failed> {
    let open = |specialise, lanes| {
        Device::cpu_with(&Settings {
            lanes: Some(lanes),
            specialise: Some(specialise),
            ..Settings::default()
        })
    };
    let [general, specialised] = [false, true].map(|specialise| {
        [4, 8, 16, 32, 1]
            .into_iter()
            .map(|lanes| open(specialise, lanes))
            .collect::<Result<Vec<_>, _>>()
    });
    let (general, specialised) = (general?, specialised?);
    let targets = general.iter().map(Target::Device).chain(specialised.iter().map(Target::Limited));
    run("gangs", &targets.collect::<Vec<_>>(), seeds(10))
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
    let tiles = [[2, 1], [4, 1], [2, 2], [1, 1], [4, 2]];
    let devices =
        tiles.into_iter().map(|tile| open(Reshape::Tile(tile))).collect::<Result<Vec<_>, _>>()?;
    run(name, &devices.iter().map(Target::Tiled).collect::<Vec<_>>(), seeds(count))
}

fn vulkan_with(reshape: Reshape) -> Result<Device, Error> {
    let mut options = Options::from_env()?;
    options.reshape = reshape;
    Device::vulkan_with(0, &options)
}

fn chains(device: &Device) -> Result<(), Failed> {
    let outcomes = on_all_cores(seeds(4), |seed| chains::wrong_chains(seed, device));
    let mut wrong: Vec<_> =
        outcomes.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    wrong.sort_by_key(String::len);
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("\n").into()) }
}

/// A GPU reassociates only what it tiles, so there every launch is tiled.
fn sums(device: &Device) -> Result<(), Failed> {
    let tiled = device
        .info()
        .id
        .starts_with("vulkan")
        .then(|| vulkan_with(Reshape::Tile([2, 1])))
        .transpose()?;
    let outcomes =
        on_all_cores(seeds(8), |seed| sums::check(seed, tiled.as_ref().unwrap_or(device)));
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}

/// Each rewrite that `sums` is there for changes several of the kernels that it tries by default.
fn sums_are_rewritten() -> Result<(), Failed> {
    let changed = on_all_cores(0..8, sums::rewritten).into_iter().collect::<Result<Vec<_>, _>>()?;
    let counts = [0, 1, 2].map(|rewrite| changed.iter().filter(|it| it[rewrite]).count());
    assert!(counts.iter().all(|&count| count >= 3), "{counts:?}");
    Ok(())
}

/// The check of overwrites has something to check, and something to tell apart.
fn some_programs_overwrite() -> Result<(), Failed> {
    let overwrites = on_all_cores(0..24, |seed| {
        let program = generate(seed, &HashSet::new());
        compare::compiled(&program.text).map(|it| !compare::overwritten(&it, &program).is_empty())
    });
    assert!(overwrites.contains(&Ok(true)) && overwrites.contains(&Ok(false)), "{overwrites:?}");
    Ok(())
}

fn main() -> std::process::ExitCode {
    let all = [&support::DEVICES[..], &["gangs", "dumps", "shaders", "tiles", "vulkan-tiles"]]
        .concat()
        .join(",");
    let chosen = std::env::var("TRILBY_RANDOM_DEVICES").unwrap_or(all);
    let trial = |name: &str| match name {
        "gangs" => Trial::test("programs::gangs", gangs),
        "dumps" => Trial::test("programs::dumps", || run("dumps", &[Target::Dumps], seeds(3))),
        "shaders" => Trial::test("programs::shaders", shaders),
        "tiles" => Trial::test("programs::tiles", || {
            tiles("tiles", 24, |reshape| Ok(usual_gpu(reshape, None)))
        }),
        "vulkan-tiles" => {
            support::on("vulkan", "programs::tiles", |_| tiles("vulkan-tiles", 16, vulkan_with))
        }
        _ => support::on(name, "programs", |device| {
            run(&device.info().id, &[Target::Device(device)], seeds(12))
        }),
    };
    let devices = chosen.split(',').filter(|name| support::DEVICES.contains(name));
    let chains = devices.clone().map(|name| support::on(name, "chains", chains));
    let sums = devices.filter(|&name| name != "interp").map(|name| support::on(name, "sums", sums));
    support::run(
        chosen
            .split(',')
            .map(trial)
            .chain(chains)
            .chain(sums)
            .chain([Trial::test("sums::are_rewritten", sums_are_rewritten)])
            .chain([Trial::test("programs::some_overwrite", some_programs_overwrite)])
            .collect(),
    )
}
