//! Compares every device, and every dump, with the interpreter on random programs.
//!
//! `docs/testing.md` lists the variables that choose how many, which, and where.

mod chains;
mod chunks;
mod compare;
mod contractions;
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
mod records;
mod rows;
mod rust;
mod shrink;
mod sums;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/traces.rs"]
mod traces;
mod walks;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;

use compare::{Ending, Target, check};
use generate::generate;
use mappings::Family;
use support::{Failed, Trial};
use traces::usual_gpu;
use trilby_backends::cpu::{Isa, Settings};
use trilby_backends::vulkan::{Reshape, Simulation};
use trilby_backends::{Device, Error, Trace};
use trilby_ir::{Def, InstData, Op, Type};

const FAMILIES: [&Family; 7] = [
    &rows::ROWS,
    &contractions::CONTRACTIONS,
    &exits::SEARCHES,
    &exits::PEELED,
    &records::RECORDS,
    &records::THIN,
    &records::UPDATES,
];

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

/// The CPUs that `seeds` take turns on, each with whether it is specialised. They have each instruction set
/// and each number of lanes, whatever the cost model would choose. `TRILBY_CPU_ISA` picks one set. Half the code is for the launch's own sizes and has a time
/// limit, half uses gathers, and half does without the extensions that its set may lack.
fn cpus(seeds: &Range<u64>) -> Result<Vec<(Device, bool)>, Failed> {
    let chosen = Settings::from_env()?.isa;
    let is_wanted = |&isa: &Isa| isa <= Isa::of_host() && chosen.is_none_or(|chosen| chosen == isa);
    let isas: Vec<Isa> = Isa::ALL.into_iter().filter(is_wanted).collect();
    if isas.is_empty() {
        return Err("the processor lacks that instruction set".into());
    }
    let lanes = [4, 8, 16, 32, 64, 1];
    let open = |turn: usize| {
        let (width, round) = (turn / isas.len(), turn / isas.len() / lanes.len());
        let has_bit = |bit: usize| (round + width % lanes.len()) >> bit & 1 == 1;
        let isa = isas[turn % isas.len()];
        let later: &[&str] = match isa {
            _ if has_bit(0) != has_bit(2) || !cfg!(target_arch = "x86_64") => &[],
            Isa::Sse4 => &["avx", "fma", "bmi1", "bmi2", "lzcnt"],
            _ => &["avx512vbmi"],
        };
        let settings = Settings {
            isa: Some(isa),
            lanes: Some(lanes[width % lanes.len()]),
            specialise: Some(has_bit(0)),
            gathers: Some(has_bit(1)),
            without: later.iter().map(|&name| name.into()).collect(),
            threads: (1 + usize::from(!turn.is_multiple_of(5))).try_into().ok(),
        };
        Device::cpu_with(&settings).map(|device| (device, has_bit(0)))
    };
    let turns = (8 * lanes.len() * isas.len()).min(seeds.end as usize);
    Ok((0..turns).map(open).collect::<Result<_, _>>()?)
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

/// Predicated loops must both fault and finish in a good part of the launches.
fn walks() -> Result<(), Failed> {
    const ENOUGH: u64 = 12;
    let seeds = seeds(ENOUGH);
    let devices = cpus(&seeds)?;
    let check = |seed: u64| walks::check(seed, &devices[seed as usize % devices.len()].0);
    let endings = on_all_cores(seeds, check).into_iter().collect::<Result<Vec<_>, _>>()?;
    let counts = [0, 1].map(|ending| endings.iter().map(|it| it[ending]).sum::<usize>());
    println!(
        "walks: {} kernels alike; predicated loops faulted and finished in {counts:?} launches",
        endings.len()
    );
    assert!(
        endings.len() < ENOUGH as usize || counts.iter().all(|&it| it >= endings.len()),
        "{counts:?}"
    );
    Ok(())
}

/// Each rewrite for wide vectors is made in several of the first programs.
fn wide_rewrites_are_made(device: &Device) -> Result<(), Failed> {
    let remarks = on_all_cores(0..36, |seed| -> Result<String, String> {
        let program = generate(seed, &HashSet::new());
        let executable = device.load(compare::compiled(&program.text)?).with_traces();
        launch::launch(&executable, &program.arguments)?;
        Ok(executable
            .take_traces()
            .iter()
            .flat_map(Trace::remarks)
            .map(|remark| remark.1)
            .collect())
    });
    let remarks = remarks.into_iter().collect::<Result<Vec<_>, _>>()?;
    let counts = ["up in registers", "adjacent parts", "a narrower one"]
        .map(|words| remarks.iter().filter(|remarks| remarks.contains(words)).count());
    assert!(counts.iter().all(|&count| count >= 2), "{counts:?}");
    Ok(())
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
        .has_own_memory()
        .then(|| support::reopen(device, Reshape::Tile([2, 1, 1]), None))
        .transpose()?;
    let outcomes =
        on_all_cores(seeds(8), |seed| sums::check(seed, tiled.as_ref().unwrap_or(device)));
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}

fn formulas(device: &Device) -> Result<(), Failed> {
    let outcomes = on_all_cores(seeds(12), |seed| formulas::check(seed, device));
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}

/// Each rewrite that `sums` is there for changes several of the kernels that it tries by default.
fn sums_are_rewritten() -> Result<(), Failed> {
    let changed = on_all_cores(0..8, sums::rewritten).into_iter().collect::<Result<Vec<_>, _>>()?;
    let counts = [0, 1, 2].map(|rewrite| changed.iter().filter(|it| it[rewrite]).count());
    assert!(counts.iter().all(|&count| count >= 3), "{counts:?}");
    Ok(())
}

/// Those on `target`, if it has any.
fn fragments_on(target: &str) -> Option<Trial> {
    let run = |device: Option<&Device>| {
        let outcomes = on_all_cores(seeds(3), |seed| fragments::check(seed, device));
        Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
    };
    Some(match target {
        "dumps" => Trial::test("fragments::dumps", move || run(None)),
        "shaders" => Trial::test("fragments::shaders", move || {
            seeds(3).try_for_each(fragments::check_lowering)?;
            run(Some(&usual_gpu(Reshape::Off, Some(Simulation::Nvidia))))
        }),
        _ if support::DEVICES.contains(&target) => {
            support::on(target, "fragments", move |device| run(Some(device)))
        }
        _ => return None,
    })
}

/// Those on `target`, if it has any.
fn indices_on(target: &str) -> Option<Trial> {
    let run = |device: Option<&Device>, count| {
        let outcomes = on_all_cores(seeds(count), |seed| indices::check(seed, device));
        Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
    };
    Some(match target {
        "dumps" => Trial::test("indices::dumps", move || run(None, 4)),
        "shaders" => Trial::test("indices::shaders", move || {
            run(Some(&usual_gpu(Reshape::Off, Some(Simulation::Nvidia))), 4)
        }),
        "interp" => support::on(target, "indices", move |device| run(Some(device), 40)),
        "cpu" | "vulkan" | "cuda" => {
            support::on(target, "indices", move |device| run(Some(device), 3))
        }
        _ => return None,
    })
}

/// Each rewrite that `indices` is there for changes several of the kernels that it tries by default.
fn indices_are_rewritten() -> Result<(), Failed> {
    let changed: Result<Vec<_>, _> = on_all_cores(0..40, indices::rewritten).into_iter().collect();
    let changed = changed?;
    for (at, name) in indices::REWRITES.iter().enumerate() {
        let count = changed.iter().filter(|it| it[at]).count();
        assert!(count >= 4, "{name}: only {count}");
    }
    Ok(())
}

/// A test that some rewrite `takes_place` in several of the first kernels of a kind.
fn rewritten(name: &str, takes_place: fn(u64) -> Result<bool, String>) -> Trial {
    Trial::test(name, move || {
        let changed: Result<Vec<_>, _> = on_all_cores(0..40, takes_place).into_iter().collect();
        let count = changed?.into_iter().filter(|&it| it).count();
        assert!(count >= 3, "only {count}");
        Ok(())
    })
}

/// The test of `family` on `target`, if it has one.
fn mappings_on(family: &'static Family, target: &str) -> Option<Trial> {
    let name = format!("{}::{target}", family.name);
    Some(match target {
        "gangs" => Trial::test(name, || {
            let devices = cpus(&seeds(family.enough))?.into_iter().map(|cpu| cpu.0);
            Ok(family.run("gangs", &devices.collect::<Vec<_>>(), seeds(family.enough))?)
        }),
        "dumps" => Trial::test(name, || {
            let outcomes = on_all_cores(seeds(2), |seed| family.check_dumps(seed));
            Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
        }),
        "shaders" => Trial::test(name, || {
            let gpus = [
                usual_gpu(Reshape::Off, Some(Simulation::Nvidia)),
                usual_gpu(Reshape::Tile([2, 1, 1]), None),
            ];
            Ok(family.run("shaders", &gpus, seeds(2))?)
        }),
        "cpu" | "vulkan" | "cuda" => support::on(target, family.name, |device| {
            Ok(family.run(&device.info().id, std::slice::from_ref(device), seeds(1))?)
        }),
        _ => return None,
    })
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

/// Each kind of view is in several of the programs that run by default, and `views` meets each kind of
/// origin reinterpreted.
fn every_kind_of_view_is_used() -> Result<(), Failed> {
    let kinds = on_all_cores(0..24, |seed| -> Result<_, String> {
        let text = generate(seed, &HashSet::new()).text;
        let stages = compare::compiled(&text)?.stages();
        let inlined =
            stages.iter().find(|stage| stage.pass.name == "inline").ok_or("no `inline`")?;
        let function = &inlined.kernel.function;
        let mut kinds =
            [".every(", ".transposed()", ".turned()"].map(|it| text.contains(it)).to_vec();
        let puns = function.insts().filter(|inst| matches!(inst.op, Op::Reinterpret(_)));
        let origin = |inst: &InstData| {
            std::iter::successors(inst.base(), |&view| function.producer(view)?.base()).last()
        };
        let origins: Vec<_> = puns.filter_map(origin).collect();
        kinds.extend([
            origins.iter().any(|&it| function.is_shared(it)),
            origins.iter().any(|&it| function.is_private(it)),
            origins.iter().any(|&it| matches!(function.def(it), Def::Table(_))),
            origins.iter().any(|&it| matches!(function.ty(it), Type::Buffer(..))),
        ]);
        Ok(kinds)
    });
    let kinds = kinds.into_iter().collect::<Result<Vec<_>, _>>()?;
    let counts: Vec<_> =
        (0..kinds[0].len()).map(|kind| kinds.iter().filter(|it| it[kind]).count()).collect();
    assert!(counts.iter().all(|&count| count >= 2), "{counts:?}");
    Ok(())
}

fn main() -> std::process::ExitCode {
    let all = [
        &support::DEVICES[..],
        &["source", "gangs", "dumps", "shaders", "tiles", "vulkan-tiles", "cuda-tiles"],
    ]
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
        _ if let Some(gpu) = name.strip_suffix("-tiles") => {
            support::on(gpu, "programs::tiles", |gpu| {
                tiles(&format!("{}-tiles", gpu.info().id), 16, |reshape| {
                    support::reopen(gpu, reshape, None)
                })
            })
        }
        _ => support::on(name, "programs", |device| {
            run(&device.info().id, &[Target::Device(device)], seeds(12))
        }),
    };
    let devices = chosen.split(',').filter(|name| support::DEVICES.contains(name));
    let chains = devices.clone().map(|name| support::on(name, "chains", chains));
    let compiled = devices.filter(|&name| name != "interp");
    let formulas = compiled.clone().map(|name| support::on(name, "formulas", formulas));
    let sums = compiled.map(|name| support::on(name, "sums", sums));
    let mapped =
        chosen.split(',').flat_map(|name| FAMILIES.map(|it| mappings_on(it, name))).flatten();
    let wide = Settings {
        isa: Some(Isa::Avx2),
        lanes: Some(32),
        specialise: Some(true),
        ..Settings::default()
    };
    support::run(
        chosen
            .split(',')
            .filter(|&name| name != "source")
            .map(trial)
            .chain(chains)
            .chain(sums)
            .chain(formulas)
            .chain(
                chosen
                    .split(',')
                    .any(|it| it == "gangs")
                    .then(|| Trial::test("walks::gangs", walks)),
            )
            .chain(chosen.split(',').filter_map(indices_on))
            .chain(chosen.split(',').filter_map(fragments_on))
            .chain(chosen.split(',').flat_map(rust::trials_on))
            .chain([Trial::test("indices::are_rewritten", indices_are_rewritten)])
            .chain(mapped)
            .chain([rewritten("rows::keys_are_carried", rows::carries_a_key)])
            .chain([
                rewritten("peeled::are_peeled", exits::is_peeled),
                rewritten("formulas::are_regrouped", formulas::is_regrouped),
                rewritten("searches::are_counted", exits::is_counted),
            ])
            .chain([Trial::test("chunks", chunks::run)])
            .chain([Trial::test("sums::are_rewritten", sums_are_rewritten)])
            .chain([support::on_cpu("programs::rewrites", wide, wide_rewrites_are_made)])
            .chain([Trial::test("programs::some_overwrite", some_programs_overwrite)])
            .chain([Trial::test("programs::every_kind_of_view", every_kind_of_view_is_used)])
            .collect(),
    )
}
