//! The CPU, with every setting that changes its code.

use std::ops::Range;

use trilby_backends::Device;
use trilby_backends::cpu::{Isa, Settings};

use crate::support::Failed;

/// The CPUs that `seeds` take turns on, each with whether it is specialised. They have each instruction set
/// and each number of lanes, whatever the cost model would choose. `TRILBY_CPU_ISA` picks one set.
///
/// Half the code is for the launch's own sizes and has a time limit, half uses gathers, and half does
/// without the extensions that its set may lack.
pub(crate) fn cpus(seeds: &Range<u64>) -> Result<Vec<(Device, bool)>, Failed> {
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
