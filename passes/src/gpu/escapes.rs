//! Decides how each loop of a shader ends after a fault.
//!
//! A work-item runs on after a fault, with wrong values that could keep a loop going for ever. It
//! may leave most loops alone. But the group must stay in step in a loop that holds a barrier, and
//! in any loop on which a barrier is control dependent. Likewise, a subgroup stays in step round
//! what it does together.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Function, Inst, Op, Value};

use crate::analysis::dependence::{Criterion, Dependences};
use crate::analysis::loop_nest::{Contents, LoopNest};
use crate::analysis::uniformity::{Scope, UniformityInfo};

/// How a long loop ends after a fault. A brief one ends as it would have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escape {
    /// It is counted and holds no check, so a faulted work-item does not start it.
    Skip,
    /// A faulted work-item leaves it. If it `watches`, others look in the log for that fault, as
    /// their own progress may depend on the faulted one's work.
    Alone { watches: bool },
    /// A subgroup leaves it when any of its lanes has faulted, or has seen a fault if it watches.
    InSubgroups { watches: bool },
    /// The group votes to leave it.
    Together,
}

/// The escape of each long loop, in a function that has checks.
pub(super) fn of(
    function: &Function,
    nest: &LoopNest,
    reconverges: bool,
) -> FxHashMap<Inst, Escape> {
    let dependences = Dependences::of(function);
    let in_step = |holds: &dyn Fn(Contents) -> bool| -> FxHashSet<Inst> {
        let holders = nest.select(function, |summary| holds(summary.inside));
        dependences.slice([], holders, &UpToExchanges(function)).controls
    };
    // A subgroup that cannot meet again alone must keep with its group.
    let of_group = in_step(&|inside| inside.barriers || (inside.collectives && !reconverges));
    let of_subgroup = in_step(&|inside| inside.collectives);
    let escape = |inst: Inst| {
        let is_counted = matches!(function[inst].op, Op::For { .. });
        let watches = !is_counted && (nest.all.barriers || nest.all.atomics);
        if of_group.contains(&inst) {
            Escape::Together
        } else if of_subgroup.contains(&inst) {
            Escape::InSubgroups { watches }
        } else if is_counted && !nest.summaries[&inst].inside.checks {
            Escape::Skip
        } else {
            Escape::Alone { watches }
        }
    };
    let long = nest.select(function, |summary| summary.is_long);
    long.into_iter().map(|inst| (inst, escape(inst))).collect()
}

/// What decides whether a barrier is reached is uniform, or the kernel would have been refused. So
/// all work-items are in step in each branch and loop on the way back from it. The way ends at an
/// exchange, where lanes share their faults and may differ in what they bring.
struct UpToExchanges<'f>(&'f Function);

impl Criterion for UpToExchanges<'_> {
    fn follows(&self, value: Value) -> bool {
        !self.0.producer(value).is_some_and(|inst| matches!(inst.op, Op::Exchange(_)))
    }

    fn follows_control(&self, _: Inst) -> bool {
        true
    }
}

/// The exchanges before which lanes need not share their faults, as none can have come since they last did.
pub(super) fn informed_exchanges(function: &Function) -> FxHashSet<Inst> {
    let may_fault = |&inst: &Inst| {
        matches!(function[inst].op, Op::Check(_)) || !function[inst].op.regions().is_empty()
    };
    let is_exchange = |&inst: &Inst| matches!(function[inst].op, Op::Exchange(_));
    let stretches = function.regions().flat_map(|region| function[region].insts.split(may_fault));
    stretches.flat_map(|stretch| stretch.iter().copied().filter(is_exchange).skip(1)).collect()
}

/// Whether a subgroup does something together where the rest of its group may not be.
pub fn needs_reconvergence(function: &Function) -> bool {
    let uniformity = UniformityInfo::of(function, Scope::Group);
    let nest = LoopNest::of(function);
    let holders = nest.select(function, |summary| summary.inside.collectives);
    holders.into_iter().any(|inst| uniformity.diverges(inst))
}
