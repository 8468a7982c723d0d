//! Decides how a kernel is widened. It sees no instruction set, only what its vectors can do.
//!
//! A plan is a list of *versions*, quickest first, that ends in scalar code or in partial gangs. Each
//! takes what those before it leave: the tail of a row, or a gang whose guard has failed.

mod blocking;
mod core;
mod cost;
mod groups;
mod pattern;
mod planner;
mod remainder;
mod remarks;
mod saved;
mod streams;
mod tables;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Axis, Builtin, Diagnostic, Inst, Op, Table, Type, Value, subgroup};
use trilby_passes::Runner;
use trilby_passes::analysis::uniformity::UniformityInfo;
use trilby_passes::analysis::usage::Usage;
use trilby_passes::reshape::Known;

pub(super) use self::blocking::{Blocking, LINE_BYTES};
use self::core::Core;
use self::cost::Estimate;
pub(super) use self::cost::Vectors;
pub(super) use self::groups::Grouped;
use self::planner::Planner;
pub(super) use self::remainder::Remainder;
use self::saved::Saved;
pub(super) use self::streams::AHEAD_BYTES;
pub(super) use self::tables::Lookup;
use super::{abi, vir};
use crate::sites::Sites;

/// The lanes of the smallest gang, and of the largest.
pub(super) const LANES: std::ops::RangeInclusive<u32> = 4..=vir::MAX_LANES;

/// The share of the next one's time that a version may take if it gets only borders and tails, where
/// it is at its worst. It holds for gangs along another axis too, which need a second set of versions.
const CLEARLY_WORTHWHILE: f64 = 0.6;

/// The most work-items on x of a thin range, and the least on y.
const THIN: [u32; 2] = [16, 32];

/// The time to call a version's code for one row.
const ROW_CYCLES: f64 = 25.0;

/// What a plan must know of the processor.
#[derive(Clone, Copy)]
pub(super) struct Processor {
    pub(super) vectors: Vectors,
    /// The lanes of every gang, whatever they cost.
    pub(super) forced: Option<u32>,
    /// Whether no other thread can reach the buffers of a launch.
    pub(super) has_one_thread: bool,
}

/// The plan with gangs along x, and one along another axis if that is clearly quicker.
pub(super) struct Plans {
    pub(super) original: Plan,
    pub(super) interchanged: Option<Plan>,
}

pub(super) struct Plan {
    /// The axis of the launch that is this plan's x.
    pub(super) along: Axis,
    pub(super) versions: Vec<LoopVersion>,
    /// Whether the gangs of a group must run together. Then there is one version.
    pub(super) cooperates: bool,
    pub(super) group: [u32; 3],
    pub(super) has_one_thread: bool,
    /// Whether a work-item may run twice, because it reads nothing that any writes.
    pub(super) is_repeatable: bool,
    pub(super) blocking: Blocking,
    pub(super) saved: Saved,
    pub(super) tables: Vec<(Value, Arc<Table>)>,
    pub(super) sites: Arc<Sites>,
    vectors: Vectors,
    /// The most lanes that the group allows.
    widest: u32,
    /// The gangs that scalar code has beaten, if it has.
    rejected: Option<LoopVersion>,
}

/// One way to run a kernel.
pub(super) struct LoopVersion {
    /// Its code, and how that came about.
    pub(super) core: Arc<Core>,
    pub(super) uniformity: UniformityInfo,
    /// The work-items of a gang in x.
    pub(super) lanes: u32,
    /// And in y.
    pub(super) rows: u32,
    pub(super) is_guarded: bool,
    /// Whether its last gang may reach past the work-items that it is given, with those lanes idle.
    pub(super) is_partial: bool,
    /// The gathers that are done by permuting registers.
    pub(super) lookups: FxHashMap<Inst, Lookup>,
    /// The loads that are done together.
    pub(super) groups: FxHashMap<Inst, Grouped>,
    /// The loads that prefetch.
    pub(super) streams: FxHashSet<Inst>,
    /// The loops whose last iterations may run in a narrower gang.
    pub(super) remainders: FxHashMap<Inst, Remainder>,
    pub(super) estimate: Estimate,
}

/// The work-items that one version runs together. Its lanes are a power of two.
#[derive(Clone, Copy)]
pub(super) struct Gang {
    pub(super) lanes: u32,
    pub(super) rows: u32,
    pub(super) is_partial: bool,
    /// Their estimated time.
    pub(super) cycles: f64,
}

impl LoopVersion {
    fn cycles_per_item(&self) -> f64 {
        self.estimate.cycles / f64::from(self.lanes * self.rows)
    }
}

impl Plans {
    /// The plans for a kernel in the core. Its range may have a [`thin_width`].
    pub(super) fn of(
        runner: Runner,
        known: Option<&Known>,
        thin_width: Option<u32>,
        processor: Processor,
    ) -> Result<Plans, Diagnostic> {
        let core = Core::new(runner, known);
        let original = Plan::of(core.clone(), Axis::X, None, processor)?;
        if thin_width.is_some()
            && let Some(runner) = core.runner.interchanged(Axis::Y)?
        {
            let interchanged = Plan::of(core.reshaped(runner), Axis::Y, thin_width, processor)?;
            return Ok(Plans { original, interchanged: Some(interchanged) });
        }
        let may_pay = processor.forced.is_none() && original.slow_operations().next().is_some();
        let mut others = Vec::new();
        for axis in [Axis::Y, Axis::Z].into_iter().filter(|_| may_pay) {
            if let Some(interchanged) = core.runner.interchanged(axis)? {
                others.push(Plan::of(core.reshaped(interchanged), axis, None, processor)?);
            }
        }
        let cycles = |plan: &Plan| plan.versions[0].cycles_per_item();
        let interchanged = (others.into_iter())
            .filter(|plan| cycles(plan) <= CLEARLY_WORTHWHILE * cycles(&original))
            .min_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        Ok(Plans { original, interchanged })
    }

    /// The one that runs a launch with this range.
    pub(super) fn for_range(&self, range: [u32; 3], threads: u64) -> &Plan {
        let pays = |plan: &&Plan| {
            Gang::interchange_pays(
                [&self.original.gangs(), &plan.gangs()],
                plan.along,
                range,
                threads,
            )
        };
        self.interchanged.as_ref().filter(pays).unwrap_or(&self.original)
    }
}

impl Gang {
    /// The position of the one of `gangs` that ends a launch soonest, and its time. A few heavy
    /// work-items do better apart than in one gang.
    pub(super) fn quickest(gangs: &[Gang], range: [u32; 3], threads: u64) -> (usize, f64) {
        let time = |&Gang { lanes, rows, cycles, is_partial }: &Gang| {
            let fits = is_partial || (range[0] >= lanes && range[1] >= rows);
            let count =
                [range[0].div_ceil(lanes), range[1].div_ceil(rows), range[2]].map(f64::from);
            let turns = (count.iter().product::<f64>() / threads as f64).ceil();
            if fits { turns * cycles } else { f64::INFINITY }
        };
        let times = gangs.iter().map(time).enumerate();
        times.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a version")
    }

    /// Whether a launch ends sooner with the `interchanged` gangs, which lie along `axis`.
    pub(super) fn interchange_pays(
        [original, interchanged]: [&[Gang]; 2],
        axis: Axis,
        mut range: [u32; 3],
        threads: u64,
    ) -> bool {
        let time = |gangs: &[Gang], range: [u32; 3]| {
            let (version, time) = Gang::quickest(gangs, range, threads);
            let rows = f64::from(range[1].div_ceil(gangs[version].rows)) * f64::from(range[2]);
            time + ROW_CYCLES * rows / threads as f64
        };
        let before = time(original, range);
        range.swap(0, axis as usize);
        time(interchanged, range) < before
    }
}

impl Plan {
    /// Whether no other thread can reach `origin`, so that its atomics may be plain loads and stores.
    pub(super) fn has_to_itself(&self, core: &Core, origin: Value) -> bool {
        // One thread runs all of a group, and so has its shared memory.
        let is_buffer = matches!(core.function().ty(origin), Type::Buffer(..));
        self.has_one_thread || core.has_thread_bins(origin) || !is_buffer
    }

    /// That of each version.
    pub(super) fn gangs(&self) -> Vec<Gang> {
        let gang = |&LoopVersion { lanes, rows, is_partial, ref estimate, .. }| Gang {
            lanes,
            rows,
            is_partial,
            cycles: estimate.cycles,
        };
        self.versions.iter().map(gang).collect()
    }

    /// `height` is the range on its y, if that is known to be thin.
    fn of(
        core: Arc<Core>,
        along: Axis,
        height: Option<u32>,
        processor: Processor,
    ) -> Result<Plan, Diagnostic> {
        let (usage, Processor { vectors, forced, has_one_thread }) =
            (Usage::of(core.runner.kernel()), processor);
        let group = core.runner.kernel().options.group.unwrap_or([1; 3]);
        // The lanes of a gang keep in step, so a group that is one gang waits at no barrier.
        let is_one_gang = usage.cooperates
            && group == [subgroup::LANES, 1, 1]
            && forced.is_none_or(|lanes| lanes == subgroup::LANES);
        let cooperates = !is_one_gang
            && core.function().insts().any(|it| matches!(it.op, Op::Barrier | Op::Shared(_)));
        let sees_group = usage.cooperates
            || core.function().insts().any(|inst| {
                matches!(inst.op, Op::Context(Builtin::Local | Builtin::Group, Axis::X))
            });
        // No gang may lie across two groups.
        let widest = match core.range.map(|range| range[along as usize]) {
            _ if sees_group => 1 << group[0].trailing_zeros(),
            // Nor is it any use if it is wider than a row.
            Some(row) if forced.is_none() => {
                (1 << row.ilog2()).clamp(vectors.bytes / 4, *LANES.end())
            }
            _ => *LANES.end(),
        };
        let is_repeatable = !sees_group
            && usage.buffers.iter().all(|buffer| !(buffer.reads && buffer.writes))
            && !core.function().insts().any(|inst| matches!(inst.op, Op::Print(_)));
        let planner = Planner {
            core,
            vectors,
            widest,
            height,
            forced,
            cooperates,
            has_one_thread,
            is_subgroup: is_one_gang || usage.has_subgroups,
        };
        let (function, versions) = (planner.core.function(), planner.versions()?);
        Ok(Plan {
            along,
            rejected: (versions[0].lanes == 1).then(|| planner.masked(widest)).flatten(),
            blocking: Blocking::of(versions.last().expect("there is a version")),
            versions,
            vectors,
            widest,
            cooperates,
            group,
            has_one_thread,
            is_repeatable,
            saved: if cooperates { Saved::of(function) } else { Saved::default() },
            tables: abi::tables(function),
            sites: Arc::new(Sites::of(planner.core.runner.kernel())),
        })
    }
}

/// The x of `range`, if gangs had better lie along y and take whole rows: the channels of an image, say.
pub(super) fn thin_width([x, y, _]: [u32; 3]) -> Option<u32> {
    (x <= THIN[0] && y >= THIN[1]).then_some(x)
}
