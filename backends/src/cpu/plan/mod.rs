//! Decides how a kernel is widened. It sees no instruction set, only the size of the registers.
//!
//! A plan is a list of *versions*, quickest first, that ends in scalar code. Each takes what those
//! before it leave: the tail of a row, or a gang whose guard has failed.

mod cost;
mod pattern;
mod remarks;
mod saved;

use std::sync::Arc;

use trilby_ir::{Axis, Builtin, Diagnostic, Op, Table, Value};
use trilby_passes::Runner;
use trilby_passes::analysis::uniformity::{Scope, UniformityInfo};
use trilby_passes::analysis::usage::Usage;

use self::cost::Estimate;
pub(super) use self::cost::Registers;
use self::saved::Saved;
use super::abi;
use crate::sites::Sites;

/// The lanes of the smallest gang, and of the largest: one for each bit of a word.
pub(super) const LANES: std::ops::RangeInclusive<u32> = 4..=32;

/// Registers that one value should fill, so that their operations overlap.
const REGISTERS_PER_VALUE: u32 = 4;

/// Vector instructions that one version may come to, so that a huge kernel still compiles soon.
const CODE_BUDGET: f64 = 60_000.0;

/// The heights of a gang to try.
const ROWS: [u32; 2] = [2, 4];

/// The operations of a kernel that may have tall gangs and small ones.
const SHORT_KERNEL: usize = 500;

/// A version must take at most this share of the next one's time.
const WORTHWHILE: f64 = 0.9;

/// The same, for a version that gets only borders and tails, where it is at its worst; and for gangs
/// along another axis, which need a second set of versions.
const CLEARLY_WORTHWHILE: f64 = 0.6;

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
    pub(super) saved: Saved,
    pub(super) tables: Vec<(Value, Arc<Table>)>,
    pub(super) sites: Arc<Sites>,
    /// The most lanes that the group allows.
    widest: u32,
    /// The gangs that scalar code has beaten, if it has.
    rejected: Option<LoopVersion>,
}

/// One way to run a kernel.
pub(super) struct LoopVersion {
    /// Its code, and how that came about.
    pub(super) core: Arc<Runner>,
    pub(super) uniformity: UniformityInfo,
    /// The work-items of a gang in x.
    pub(super) lanes: u32,
    /// And in y.
    pub(super) rows: u32,
    pub(super) is_guarded: bool,
    /// The width of a lane in a mask that is kept.
    pub(super) mask_bytes: u32,
    pub(super) estimate: Estimate,
}

/// The work-items that one version runs together. Both sizes are powers of two.
#[derive(Clone, Copy)]
pub(super) struct Gang {
    pub(super) lanes: u32,
    pub(super) rows: u32,
    /// Their estimated time.
    pub(super) cycles: f64,
}

impl LoopVersion {
    fn new(core: &Arc<Runner>, scope: Scope, lanes: u32, registers: Registers) -> LoopVersion {
        let function = core.function();
        let uniformity = UniformityInfo::of(function, scope);
        let estimate = Estimate::of(function, &uniformity, lanes, registers);
        let is_guarded = function.walk(function.body()).any(|inst| uniformity.is_guarded(inst));
        let mask_bytes = estimate.lane_bytes;
        LoopVersion {
            core: core.clone(),
            uniformity,
            lanes,
            rows: 1,
            is_guarded,
            mask_bytes,
            estimate,
        }
    }

    fn cycles_per_item(&self) -> f64 {
        self.estimate.cycles / f64::from(self.lanes * self.rows)
    }
}

impl Plans {
    /// The plans for a kernel in the core. With `forced` lanes, no cost is weighed.
    pub(super) fn of(
        core: Runner,
        registers: Registers,
        forced: Option<u32>,
    ) -> Result<Plans, Diagnostic> {
        let core = Arc::new(core);
        let original = Plan::of(core.clone(), Axis::X, registers, forced)?;
        let may_pay = forced.is_none() && original.slow_operations().next().is_some();
        let mut others = Vec::new();
        for axis in [Axis::Y, Axis::Z].into_iter().filter(|_| may_pay) {
            if let Some(interchanged) = core.interchanged(axis)? {
                others.push(Plan::of(Arc::new(interchanged), axis, registers, None)?);
            }
        }
        let cycles = |plan: &Plan| plan.versions[0].cycles_per_item();
        let interchanged = (others.into_iter())
            .filter(|plan| cycles(plan) <= CLEARLY_WORTHWHILE * cycles(&original))
            .min_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        Ok(Plans { original, interchanged })
    }

    /// The one that runs a launch with this range.
    pub(super) fn for_range(&self, range: [u32; 3]) -> &Plan {
        let fits = |plan: &&Plan| range[plan.along as usize] >= plan.versions[0].lanes;
        self.interchanged.as_ref().filter(fits).unwrap_or(&self.original)
    }
}

impl Plan {
    /// That of each version.
    pub(super) fn gangs(&self) -> Vec<Gang> {
        let gang = |&LoopVersion { lanes, rows, ref estimate, .. }| Gang {
            lanes,
            rows,
            cycles: estimate.cycles,
        };
        self.versions.iter().map(gang).collect()
    }

    fn of(
        core: Arc<Runner>,
        along: Axis,
        registers: Registers,
        forced: Option<u32>,
    ) -> Result<Plan, Diagnostic> {
        let cooperates = Usage::of(core.kernel()).cooperates;
        let group = core.kernel().options.group.unwrap_or([1; 3]);
        let sees_group = cooperates
            || core.function().insts().any(|inst| {
                matches!(inst.op, Op::Context(Builtin::Local | Builtin::Group, Axis::X))
            });
        // No gang may lie across two groups.
        let widest = if sees_group { 1 << group[0].trailing_zeros() } else { *LANES.end() };
        let planner = Planner { core, registers, widest, forced };
        let (function, versions) = (planner.core.function(), planner.versions(cooperates)?);
        Ok(Plan {
            along,
            rejected: (versions[0].lanes == 1).then(|| planner.masked(widest)).flatten(),
            versions,
            widest,
            cooperates,
            group,
            saved: Saved::of(function),
            tables: abi::tables(function),
            sites: Arc::new(Sites::of(planner.core.kernel())),
        })
    }
}

struct Planner {
    core: Arc<Runner>,
    registers: Registers,
    widest: u32,
    forced: Option<u32>,
}

impl Planner {
    fn versions(&self, cooperates: bool) -> Result<Vec<LoopVersion>, Diagnostic> {
        let mut versions = vec![LoopVersion::new(&self.core, Scope::Item, 1, self.registers)];
        if cooperates {
            self.offer(&mut versions, self.masked(self.widest), WORTHWHILE);
            return Ok(versions.split_off(versions.len() - 1));
        }
        let guarded = self.widened(&self.core, Scope::GuardedGang(Axis::X), self.widest);
        let guarded = guarded.filter(|version| version.is_guarded);
        // Gangs only get narrower, so each starts at a multiple of its lanes, within a group.
        let (widest, share) = guarded
            .as_ref()
            .map_or((self.widest, WORTHWHILE), |version| (version.lanes, CLEARLY_WORTHWHILE));
        self.offer(&mut versions, self.masked(widest), share);
        self.offer(&mut versions, guarded, WORTHWHILE);
        if let Some(large) = versions.get(1) {
            let limit = CLEARLY_WORTHWHILE * versions[0].cycles_per_item();
            let small = self.small(large).filter(|small| small.cycles_per_item() <= limit);
            let tall: Vec<_> =
                ROWS.into_iter().map(|rows| self.coarsened(rows)).collect::<Result<_, _>>()?;
            let tall = tall
                .into_iter()
                .flatten()
                .min_by(|a, b| a.cycles_per_item().total_cmp(&b.cycles_per_item()));
            self.offer(&mut versions, tall, WORTHWHILE);
            versions.splice(1..1, small);
        }
        versions.reverse();
        Ok(versions)
    }

    fn masked(&self, widest: u32) -> Option<LoopVersion> {
        self.widened(&self.core, Scope::Gang(Axis::X), widest)
    }

    /// Puts `version` ahead of those that there are, if it takes at most `share` of their time.
    fn offer(&self, versions: &mut Vec<LoopVersion>, version: Option<LoopVersion>, share: f64) {
        let best = versions.last().map_or(f64::INFINITY, LoopVersion::cycles_per_item);
        versions.extend(
            version.filter(|version| {
                self.forced.is_some() || version.cycles_per_item() <= share * best
            }),
        );
    }

    /// A quarter of the gang of `large`, for most of what that leaves.
    fn small(&self, large: &LoopVersion) -> Option<LoopVersion> {
        let scope =
            if large.is_guarded { Scope::GuardedGang(Axis::X) } else { Scope::Gang(Axis::X) };
        let lanes = large.lanes / 4;
        (LANES.contains(&lanes) && self.forced.is_none() && self.is_short())
            .then(|| LoopVersion::new(&self.core, scope, lanes, self.registers))
    }

    /// Whether the kernel is short enough for more versions than it needs.
    fn is_short(&self) -> bool {
        self.core.function().insts().count() <= SHORT_KERNEL
    }

    /// Gangs of several rows, which can share what a loop loads.
    fn coarsened(&self, rows: u32) -> Result<Option<LoopVersion>, Diagnostic> {
        let function = self.core.function();
        let has = |wanted: fn(&Op) -> bool| function.insts().any(|inst| wanted(&inst.op));
        let may_pay = has(|op| *op == Op::Context(Builtin::Item, Axis::Y))
            && has(|op| matches!(op, Op::For { .. }))
            && self.is_short();
        let core = if may_pay { self.core.coarsened(Axis::Y, rows)? } else { None };
        let version = core.and_then(|core| {
            self.widened(&Arc::new(core), Scope::GuardedGang(Axis::X), self.widest)
        });
        let is_wanted = |version: &LoopVersion| self.forced.is_some() || !self.spills(version);
        Ok(version.filter(is_wanted).map(|version| LoopVersion { rows, ..version }))
    }

    fn spills(&self, version: &LoopVersion) -> bool {
        version.estimate.carried_registers > self.registers.count * 5 / 8
    }

    fn widened(&self, core: &Arc<Runner>, scope: Scope, widest: u32) -> Option<LoopVersion> {
        let version = |lanes| {
            LANES.contains(&lanes).then(|| LoopVersion::new(core, scope, lanes, self.registers))
        };
        if let Some(lanes) = self.forced {
            return version(lanes.min(widest));
        }
        let lane_bytes = version(*LANES.start())?.estimate.lane_bytes;
        let mut lanes =
            (REGISTERS_PER_VALUE * self.registers.bytes / lane_bytes).min(widest).min(*LANES.end());
        loop {
            let version = version(lanes)?;
            let can_halve = lanes * lane_bytes > 2 * self.registers.bytes && lanes > *LANES.start();
            if version.estimate.size <= CODE_BUDGET && !(self.spills(&version) && can_halve) {
                return Some(version);
            }
            lanes /= 2;
        }
    }
}
