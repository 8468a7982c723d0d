//! Decides which loops to unroll, and how each ends after a fault.
//!
//! A work-item runs on after a fault, with wrong values that could keep a loop going for ever. It
//! may leave most loops alone. But the group must stay in step in a loop that holds a barrier, and
//! in one whose results decide which barriers are reached. Those loops *steer* the group.
//! Likewise, a subgroup stays in step round what it does together.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Function, Inst, Op, Region};

use super::steering;

/// A loop that runs no more operations than this is left to finish after a fault.
const BRIEF: u64 = 1 << 16;
/// The most operations that a wholly unrolled loop may have.
const UNROLLED: u64 = 1 << 10;
/// The most operations in one turn of a loop that is unrolled in part.
const SIMPLE: u64 = 64;

/// How a loop ends after a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escape {
    /// As it would have.
    None,
    /// It is counted and holds no check, so a faulted work-item does not start it.
    Skip,
    /// A faulted work-item leaves it.
    Alone,
    /// Likewise; and others look for that fault, as they may be waiting for its work.
    Watch,
    /// A subgroup leaves it when any of its lanes has faulted, or has seen a fault if it watches.
    InSubgroups { watches: bool },
    /// The group votes to leave it.
    Together,
}

/// What a region holds.
#[derive(Clone, Copy, Default)]
struct Contents {
    /// The operations that it runs, counting one turn of each loop that is not brief.
    work: u64,
    checks: bool,
    barriers: bool,
    collectives: bool,
    atomics: bool,
    /// Whether a loop remains after unrolling.
    loops: bool,
}

impl Contents {
    fn and(self, other: Contents) -> Contents {
        Contents {
            work: self.work.saturating_add(other.work),
            checks: self.checks || other.checks,
            barriers: self.barriers || other.barriers,
            collectives: self.collectives || other.collectives,
            atomics: self.atomics || other.atomics,
            loops: self.loops || other.loops,
        }
    }
}

struct Loop {
    counted: bool,
    brief: bool,
    unroll: bool,
    checks: bool,
}

#[derive(Default)]
pub(super) struct Loops {
    /// Whether the kernel has any.
    pub(super) checks: bool,
    /// Whether the kernel has any.
    pub(super) barriers: bool,
    atomics: bool,
    loops: FxHashMap<Inst, Loop>,
    /// The loops and branches that steer.
    steering: FxHashSet<Inst>,
    /// Those that steer a subgroup.
    steering_subgroups: FxHashSet<Inst>,
}

impl Loops {
    pub(super) fn of(function: &Function) -> Loops {
        let mut loops = Loops::default();
        let all = loops.region(function, function.body());
        (loops.checks, loops.barriers, loops.atomics) = (all.checks, all.barriers, all.atomics);
        if all.checks {
            loops.steering = steering::spread(function, &loops.steering);
            loops.steering_subgroups = steering::spread(function, &loops.steering_subgroups);
        }
        loops
    }

    pub(super) fn unrolls(&self, inst: Inst) -> bool {
        self.loops[&inst].unroll
    }

    pub(super) fn escape(&self, inst: Inst) -> Escape {
        let watches = !self.loops[&inst].counted && (self.barriers || self.atomics);
        match self.loops[&inst] {
            Loop { brief, .. } if brief || !self.checks => Escape::None,
            _ if self.steering.contains(&inst) => Escape::Together,
            _ if self.steering_subgroups.contains(&inst) => Escape::InSubgroups { watches },
            Loop { counted: true, checks: false, .. } => Escape::Skip,
            _ if watches => Escape::Watch,
            _ => Escape::Alone,
        }
    }

    /// Whether any loop ends by a vote.
    pub(super) fn votes(&self) -> bool {
        self.loops.keys().any(|&inst| self.escape(inst) == Escape::Together)
    }

    fn region(&mut self, function: &Function, region: Region) -> Contents {
        let insts = function[region].insts.iter();
        insts.map(|&inst| self.inst(function, inst)).fold(Contents::default(), Contents::and)
    }

    fn inst(&mut self, function: &Function, inst: Inst) -> Contents {
        let op = &function[inst].op;
        let mut contents = Contents {
            work: 1,
            checks: matches!(op, Op::Check(_)),
            barriers: matches!(op, Op::Barrier),
            collectives: op.is_collective(),
            atomics: matches!(op, Op::Atomic(..)),
            loops: false,
        };
        for region in op.regions() {
            contents = contents.and(self.region(function, region));
            if contents.barriers {
                self.steering.insert(inst);
            }
            if contents.collectives {
                self.steering_subgroups.insert(inst);
            }
        }
        if matches!(op, Op::For { .. } | Op::While { .. }) {
            contents = self.note_loop(function, inst, contents);
        }
        contents
    }

    fn note_loop(&mut self, function: &Function, inst: Inst, turn: Contents) -> Contents {
        let data = &function[inst];
        let (counted, stops) = match data.op {
            Op::For { body, .. } => (true, function.as_int(function[body].yields[0]) != Some(0)),
            _ => (false, true),
        };
        let bound = |position| counted.then(|| function.as_int(data.operands[position])).flatten();
        let turns = bound(0).zip(bound(1)).map(|(start, end)| (end - start).max(0) as u64);
        let work = turns.map(|turns| turns.saturating_mul(turn.work));
        let brief = work.filter(|&work| work <= BRIEF);
        // Some drivers take the hint to mean all turns, however many, whenever they know the count.
        let whole = work.is_some_and(|work| work <= UNROLLED) && !turn.loops;
        let simple = turn.work <= SIMPLE
            && !(stops || turn.loops || turn.barriers || turn.collectives || turn.checks);
        let unroll = whole || (simple && turns.is_none());
        let entry = Loop { counted, brief: brief.is_some(), unroll, checks: turn.checks };
        self.loops.insert(inst, entry);
        Contents { work: brief.unwrap_or(turn.work), loops: !whole, ..turn }
    }
}
