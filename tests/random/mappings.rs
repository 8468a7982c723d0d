//! Checks generated kernels against the interpreter, with no mapping, the usual one, and each one forced.

use std::ops::Range;

use trilby_backends::vulkan::{Reshape, Simulation};
use trilby_backends::{Device, Error, Executable};
use trilby_passes::map::Policy;

use crate::compare::{compiled, same_arrays};
use crate::cpus::cpus;
use crate::dumps::check_dumps;
use crate::launch::{Arguments, Outcome, launch};
use crate::seeds::{check_each, on_all_cores, seeds};
use crate::support::{self, Trial};
use crate::traces::usual_gpu;

/// Kernels of one sort, and the mappings that are for them.
pub(crate) struct Family {
    pub(crate) name: &'static str,
    /// The kernel of a seed, and its launch.
    pub(crate) generate: fn(u64) -> (String, Arguments),
    /// Each forced mapping, with the pass that it runs.
    pub(crate) mappings: &'static [(Policy, &'static str)],
    /// So many of the first seeds give every mapping something to do.
    pub(crate) enough: u64,
}

/// At most one iteration faults, so every device must name the same work-item.
fn agree(reference: &Outcome, found: &Outcome) -> Result<(), String> {
    match (&reference.result, &found.result) {
        (Ok(wanted), Ok(report)) if wanted.printed == report.printed => {
            same_arrays(reference, found)
        }
        (Err(Error::Fault(wanted)), Err(Error::Fault(fault)))
            if (&wanted.cause, wanted.work_item) == (&fault.cause, fault.work_item) =>
        {
            Ok(())
        }
        (wanted, found) => Err(format!("it ends with {found:?}, not {wanted:?}")),
    }
}

impl Family {
    /// Its test on `target`, if it has one.
    pub(crate) fn trial_on(&'static self, target: &str) -> Option<Trial> {
        let name = format!("{}::{target}", self.name);
        Some(match target {
            "gangs" => Trial::test(name, || {
                let devices = cpus(&seeds(self.enough))?.into_iter().map(|cpu| cpu.0);
                Ok(self.run("gangs", &devices.collect::<Vec<_>>(), seeds(self.enough))?)
            }),
            "dumps" => Trial::test(name, || check_each(seeds(2), |seed| self.check_dumps(seed))),
            "shaders" => Trial::test(name, || {
                let gpus = [
                    usual_gpu(Reshape::Off, Some(Simulation::Nvidia)),
                    usual_gpu(Reshape::Tile([2, 1, 1]), None),
                ];
                Ok(self.run("shaders", &gpus, seeds(2))?)
            }),
            "cpu" | "vulkan" | "cuda" => support::on(target, self.name, |device| {
                Ok(self.run(&device.info().id, std::slice::from_ref(device), seeds(1))?)
            }),
            _ => return None,
        })
    }

    /// Checks each seed on one of `devices`, which take turns. Each mapping must take place in some.
    fn run(&self, target: &str, devices: &[Device], seeds: Range<u64>) -> Result<(), String> {
        let check = |seed: u64| self.check(seed, &devices[seed as usize % devices.len()]);
        let (mapped, wrong): (Vec<_>, Vec<_>) =
            on_all_cores(seeds, check).into_iter().partition(Result::is_ok);
        let count = |at: usize| mapped.iter().flatten().filter(|took_place| took_place[at]).count();
        let counts: Vec<_> = (0..self.mappings.len()).map(count).collect();
        let (name, alike, failed) = (self.name, mapped.len(), wrong.len());
        println!(
            "{target}: {alike} {name} alike, with each mapping forced in {counts:?}; {failed} failed"
        );
        if let Some(shortest) = wrong.into_iter().filter_map(Result::err).min_by_key(String::len) {
            return Err(shortest);
        }
        assert!(alike < self.enough as usize || !counts.contains(&0), "{counts:?}");
        Ok(())
    }

    /// Fails if `device` differs from the interpreter on the kernel of `seed`, under any policy. Gives
    /// whether each mapping took place.
    fn check(&self, seed: u64, device: &Device) -> Result<Vec<bool>, String> {
        let (text, arguments) = (self.generate)(seed);
        let (shape, range) = (&arguments.arrays[0].shape, arguments.range);
        let report = |policy, problem| {
            format!("seed {seed}, {policy:?}, shape {shape:?}, range {range:?}: {problem}\n{text}")
        };
        let kernel = compiled(&text)?;
        let reference = launch(&Executable::sanitized(kernel.clone()), &arguments)?;
        let run = |policy: Policy| {
            let executable = device.load(kernel.clone()).with_policy(policy).with_traces();
            let found = launch(&executable, &arguments).and_then(|found| agree(&reference, &found));
            found.map(|()| executable.take_traces()).map_err(|problem| report(policy, problem))
        };
        run(Policy::Off)?;
        run(Policy::Auto)?;
        let takes_place = |&(policy, pass): &(Policy, &str)| {
            Ok(run(policy)?.iter().flat_map(|it| it.stages()).any(|stage| stage.pass.name == pass))
        };
        self.mappings.iter().map(takes_place).collect()
    }

    /// Fails if a dump of the kernel of `seed` does not read back as a kernel with the same result.
    fn check_dumps(&self, seed: u64) -> Result<(), String> {
        let (text, arguments) = (self.generate)(seed);
        let kernel = compiled(&text)?;
        let reference = launch(&Executable::reference(kernel.clone()), &arguments)?;
        let run = |dump| agree(&reference, &launch(&Executable::reference(dump), &arguments)?);
        check_dumps(kernel.source(), run)
            .map_err(|problem| format!("seed {seed}: {problem}\n{text}"))
    }
}
