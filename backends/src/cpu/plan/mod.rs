//! Decides how a kernel is widened. It sees no instruction set, only the size of the registers.
//!
//! A plan is a list of *tiers*, quickest first, that ends in scalar code. Each takes what those
//! before it leave: the tail of a row, or a gang whose guard has failed.

mod cost;
mod pattern;
mod remarks;
mod saved;

use std::sync::Arc;

use trilby_ir::{Axis, Builtin, Kernel, Op, Table, Value};
use trilby_passes::analysis::usage::Usage;
use trilby_passes::analysis::variance::{Scope, Variances};
use trilby_passes::reshape::{coarsen, stagger, turn};

use self::cost::Estimate;
pub(super) use self::cost::Registers;
use self::saved::Saved;
use super::abi;
use crate::sites::Sites;

/// The lanes of the smallest gang, and of the largest: one for each bit of a word.
pub(super) const LANES: std::ops::RangeInclusive<u32> = 4..=32;

/// Registers that one value should fill, so that their operations overlap.
const REGISTERS_PER_VALUE: u32 = 4;

/// Vector instructions that one tier may come to, so that a huge kernel still compiles soon.
const CODE_BUDGET: f64 = 60_000.0;

/// The heights of a gang to try.
const ROWS: [u32; 2] = [2, 4];

/// The operations of a kernel that may have tall gangs and small ones.
const SHORT_KERNEL: usize = 500;

/// A tier must take at most this share of the next one's time.
const WORTHWHILE: f64 = 0.9;

/// The same, for a tier that gets only borders and tails, where it is at its worst; and for gangs
/// along another axis, which need a second set of tiers.
const CLEARLY_WORTHWHILE: f64 = 0.6;

/// The plan with gangs along x, and one along another axis if that is clearly quicker.
pub(super) struct Plans {
    pub(super) upright: Plan,
    pub(super) turned: Option<Plan>,
}

pub(super) struct Plan {
    /// The axis of the launch that is this plan's x.
    pub(super) along: Axis,
    pub(super) tiers: Vec<Tier>,
    /// Whether the gangs of a group must run together. Then there is one tier.
    pub(super) cooperates: bool,
    pub(super) group: [u32; 3],
    pub(super) saved: Saved,
    pub(super) tables: Vec<(Value, Arc<Table>)>,
    pub(super) sites: Sites,
    /// The most lanes that the group allows.
    widest: u32,
    /// The gangs that scalar code has beaten, if it has.
    rejected: Option<Tier>,
}

/// One way to run a kernel.
pub(super) struct Tier {
    pub(super) kernel: Arc<Kernel>,
    pub(super) variances: Variances,
    /// The work-items of a gang in x.
    pub(super) lanes: u32,
    /// And in y.
    pub(super) rows: u32,
    pub(super) is_guarded: bool,
    /// The width of a lane in a mask that is kept.
    pub(super) mask_bytes: u32,
    pub(super) estimate: Estimate,
}

impl Tier {
    fn new(kernel: &Arc<Kernel>, scope: Scope, lanes: u32, registers: Registers) -> Tier {
        let variances = Variances::of(&kernel.function, scope);
        let estimate = Estimate::of(&kernel.function, &variances, lanes, registers);
        let is_guarded =
            kernel.function.walk(kernel.function.body()).any(|i| variances.is_guarded(i));
        let mask_bytes = estimate.lane_bytes;
        Tier { kernel: kernel.clone(), variances, lanes, rows: 1, is_guarded, mask_bytes, estimate }
    }

    fn cycles_per_item(&self) -> f64 {
        self.estimate.cycles / f64::from(self.lanes * self.rows)
    }
}

impl Plans {
    /// The plans for a kernel in the core. With `forced` lanes, no cost is weighed.
    pub(super) fn of(core: Kernel, registers: Registers, forced: Option<u32>) -> Plans {
        let upright = Plan::of(core.clone(), Axis::X, registers, forced);
        let may_pay = forced.is_none() && upright.slow_operations().next().is_some();
        let turned = [Axis::Y, Axis::Z].into_iter().filter(|_| may_pay).filter_map(|axis| {
            let function = turn(&core.function, axis)?;
            let kernel = core.with_function(function);
            Some(Plan::of(kernel, axis, registers, None))
        });
        let cycles = |plan: &Plan| plan.tiers[0].cycles_per_item();
        let turned = turned
            .filter(|plan| cycles(plan) <= CLEARLY_WORTHWHILE * cycles(&upright))
            .min_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        Plans { upright, turned }
    }

    /// The one that a large range gets.
    pub(super) fn usual(self) -> Plan {
        self.turned.unwrap_or(self.upright)
    }
}

impl Plan {
    fn of(mut core: Kernel, along: Axis, registers: Registers, forced: Option<u32>) -> Plan {
        stagger(&mut core.function);
        let cooperates = Usage::of(&core).cooperates;
        let group = core.options.group.unwrap_or([1; 3]);
        let sees_group = cooperates
            || core.function.insts().any(|inst| {
                matches!(inst.op, Op::Context(Builtin::Local | Builtin::Group, Axis::X))
            });
        // No gang may lie across two groups.
        let widest = if sees_group { 1 << group[0].trailing_zeros() } else { *LANES.end() };
        let planner = Planner { core: Arc::new(core), registers, widest, forced };
        let (function, tiers) = (&planner.core.function, planner.tiers(cooperates));
        Plan {
            along,
            rejected: (tiers[0].lanes == 1).then(|| planner.masked(widest)).flatten(),
            tiers,
            widest,
            cooperates,
            group,
            saved: Saved::of(function),
            tables: abi::tables(function),
            sites: Sites::of(&planner.core),
        }
    }
}

struct Planner {
    core: Arc<Kernel>,
    registers: Registers,
    widest: u32,
    forced: Option<u32>,
}

impl Planner {
    fn tiers(&self, cooperates: bool) -> Vec<Tier> {
        let mut tiers = vec![Tier::new(&self.core, Scope::Item, 1, self.registers)];
        if cooperates {
            self.offer(&mut tiers, self.masked(self.widest), WORTHWHILE);
            return tiers.split_off(tiers.len() - 1);
        }
        let guarded = self.widened(&self.core, Scope::GuardedGang(Axis::X), self.widest);
        let guarded = guarded.filter(|tier| tier.is_guarded);
        // Gangs only get narrower, so each starts at a multiple of its lanes, within a group.
        let (widest, share) = guarded
            .as_ref()
            .map_or((self.widest, WORTHWHILE), |tier| (tier.lanes, CLEARLY_WORTHWHILE));
        self.offer(&mut tiers, self.masked(widest), share);
        self.offer(&mut tiers, guarded, WORTHWHILE);
        if let Some(large) = tiers.get(1) {
            let limit = CLEARLY_WORTHWHILE * tiers[0].cycles_per_item();
            let small = self.small(large).filter(|small| small.cycles_per_item() <= limit);
            let tall = ROWS.into_iter().filter_map(|rows| self.coarsened(rows));
            let tall = tall.min_by(|a, b| a.cycles_per_item().total_cmp(&b.cycles_per_item()));
            self.offer(&mut tiers, tall, WORTHWHILE);
            tiers.splice(1..1, small);
        }
        tiers.reverse();
        tiers
    }

    fn masked(&self, widest: u32) -> Option<Tier> {
        self.widened(&self.core, Scope::Gang(Axis::X), widest)
    }

    /// Puts `tier` ahead of those that there are, if it takes at most `share` of their time.
    fn offer(&self, tiers: &mut Vec<Tier>, tier: Option<Tier>, share: f64) {
        let best = tiers.last().map_or(f64::INFINITY, Tier::cycles_per_item);
        tiers.extend(
            tier.filter(|tier| self.forced.is_some() || tier.cycles_per_item() <= share * best),
        );
    }

    /// A quarter of the gang of `large`, for most of what that leaves.
    fn small(&self, large: &Tier) -> Option<Tier> {
        let scope =
            if large.is_guarded { Scope::GuardedGang(Axis::X) } else { Scope::Gang(Axis::X) };
        let lanes = large.lanes / 4;
        (LANES.contains(&lanes) && self.forced.is_none() && self.is_short())
            .then(|| Tier::new(&self.core, scope, lanes, self.registers))
    }

    /// Whether the kernel is short enough for more tiers than it needs.
    fn is_short(&self) -> bool {
        self.core.function.insts().count() <= SHORT_KERNEL
    }

    /// Gangs of several rows, which can share what a loop loads.
    fn coarsened(&self, rows: u32) -> Option<Tier> {
        let function = &self.core.function;
        let has = |wanted: fn(&Op) -> bool| function.insts().any(|inst| wanted(&inst.op));
        let may_pay = has(|op| *op == Op::Context(Builtin::Item, Axis::Y))
            && has(|op| matches!(op, Op::For { .. }))
            && self.is_short();
        let function = may_pay.then(|| coarsen(function, Axis::Y, rows))??;
        let kernel = Arc::new(self.core.with_function(function));
        let tier = self.widened(&kernel, Scope::GuardedGang(Axis::X), self.widest)?;
        (self.forced.is_some() || !self.spills(&tier)).then_some(Tier { rows, ..tier })
    }

    fn spills(&self, tier: &Tier) -> bool {
        tier.estimate.carried_registers > self.registers.count * 5 / 8
    }

    fn widened(&self, kernel: &Arc<Kernel>, scope: Scope, widest: u32) -> Option<Tier> {
        let tier =
            |lanes| LANES.contains(&lanes).then(|| Tier::new(kernel, scope, lanes, self.registers));
        if let Some(lanes) = self.forced {
            return tier(lanes.min(widest));
        }
        let lane_bytes = tier(*LANES.start())?.estimate.lane_bytes;
        let mut lanes =
            (REGISTERS_PER_VALUE * self.registers.bytes / lane_bytes).min(widest).min(*LANES.end());
        loop {
            let tier = tier(lanes)?;
            let can_halve = lanes * lane_bytes > 2 * self.registers.bytes && lanes > *LANES.start();
            if tier.estimate.size <= CODE_BUDGET && !(self.spills(&tier) && can_halve) {
                return Some(tier);
            }
            lanes /= 2;
        }
    }
}
