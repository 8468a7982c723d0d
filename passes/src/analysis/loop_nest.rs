//! How much each loop and branch holds, and of what.

use rustc_hash::FxHashMap;
use trilby_ir::{Function, Inst, Op, Region};

/// A loop that runs no more operations than this in all is *brief*: nothing need interrupt it.
const BRIEF: u64 = 1 << 16;
/// The most operations of a loop that a driver should unroll whole.
const UNROLLED: u64 = 1 << 10;
/// The most operations in one iteration of a loop that it should unroll in part.
const SIMPLE: u64 = 64;

/// What some code holds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    /// The operations that it runs, counting one iteration of each loop that is not brief.
    pub(crate) work: u64,
    pub(crate) checks: bool,
    pub(crate) barriers: bool,
    pub(crate) collectives: bool,
    pub(crate) atomics: bool,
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

/// One branch or loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    /// What both arms hold, or one iteration.
    pub(crate) inside: Contents,
    /// Whether it is a loop, and not a brief one.
    pub(crate) is_long: bool,
    /// Whether it is a loop that a GPU's driver should unroll whole.
    pub(crate) unrolls_whole: bool,
    /// Whether it is a simple loop of unknown length, which gains by being unrolled in part.
    pub(crate) unrolls_in_part: bool,
}

/// The branches and loops of a function whose loops have been normalised.
#[derive(Default)]
pub(crate) struct LoopNest {
    /// What the whole function holds.
    pub(crate) all: Contents,
    pub(crate) summaries: FxHashMap<Inst, Summary>,
}

impl LoopNest {
    pub(crate) fn of(function: &Function) -> LoopNest {
        let mut nest = LoopNest::default();
        nest.all = nest.region(function, function.body());
        nest
    }

    /// The branches and loops whose summaries pass `test`, in the order of the code.
    pub(crate) fn select(&self, function: &Function, test: impl Fn(&Summary) -> bool) -> Vec<Inst> {
        let insts = function.walk(function.body());
        insts.filter(|inst| self.summaries.get(inst).is_some_and(&test)).collect()
    }

    fn region(&mut self, function: &Function, region: Region) -> Contents {
        let insts = function[region].insts.iter();
        insts.map(|&inst| self.inst(function, inst)).fold(Contents::default(), Contents::and)
    }

    fn inst(&mut self, function: &Function, inst: Inst) -> Contents {
        let (data, regions) = (&function[inst], function[inst].op.regions());
        let own = Contents {
            work: 1,
            checks: matches!(data.op, Op::Check(_)),
            barriers: matches!(data.op, Op::Barrier),
            collectives: data.op.is_collective(),
            atomics: matches!(data.op, Op::Atomic(..)),
            loops: false,
        };
        if regions.is_empty() {
            return own;
        }
        let inside = regions.iter().fold(own, |all, &inner| all.and(self.region(function, inner)));
        if data.as_branch().is_some() {
            let summary =
                Summary { inside, is_long: false, unrolls_whole: false, unrolls_in_part: false };
            self.summaries.insert(inst, summary);
            return inside;
        }
        let counted = function.as_for(data);
        let trips = counted.as_ref().and_then(|counted| counted.range.trip_count(function));
        let work = trips.map(|trips| (trips as u64).saturating_mul(inside.work));
        let brief = work.filter(|&work| work <= BRIEF);
        // Some drivers take the hint to mean all iterations, however many, if they know the count.
        let is_whole = work.is_some_and(|work| work <= UNROLLED) && !inside.loops;
        let is_simple = inside.work <= SIMPLE
            && counted.is_some_and(|counted| !counted.may_stop_early(function))
            && !(inside.loops || inside.barriers || inside.collectives || inside.checks);
        let (is_long, unrolls_in_part) = (brief.is_none(), is_simple && trips.is_none());
        let summary = Summary { inside, is_long, unrolls_whole: is_whole, unrolls_in_part };
        self.summaries.insert(inst, summary);
        Contents { work: brief.unwrap_or(inside.work), loops: !is_whole, ..inside }
    }
}
