//! Loop unrolling. A *policy* says which loops are unrolled, and how far.
//!
//! ```text
//!                              whole             by 2
//! for i in 0..5 { f(i); }  ──► f(0); f(1); ..    for j in 0..2 { f(2 * j); f(2 * j + 1); }
//!                              f(4);             f(4);
//! ```
//!
//! Only a loop with a constant trip count is unrolled, so no copy needs a test. One that may stop early
//! can only be [peeled](super::peel).
//! A `#[parallel]` loop is left for the launch to map.

use trilby_ir::{BinaryOp, Cursor, ForLoop, Function, Inst, Region, Substitution, Value, Values};

use super::peel::peel;

/// A loop that could be unrolled. Those inside it have had their chance.
pub(crate) struct Candidate<'a> {
    pub(crate) function: &'a Function,
    pub(crate) counted: &'a ForLoop,
    pub(crate) trip_count: usize,
    /// The operations in its body.
    pub(crate) size: usize,
    /// Whether its body holds no loop.
    pub(crate) is_innermost: bool,
}

/// How far to unroll a loop.
pub(crate) enum Unrolling {
    /// No loop is left.
    Whole,
    /// This many iterations become one, and those that are left over follow the loop.
    By(usize),
}

/// Unrolls the loops that `policy` chooses, inner ones first, and says whether there were any.
/// What it leaves is for `fold` to simplify.
pub(crate) fn unroll(
    function: &mut Function,
    mut policy: impl FnMut(&Candidate) -> Option<Unrolling>,
) -> bool {
    unroll_or_peel(function, |it| (!it.counted.may_stop_early(it.function)).then(|| policy(it))?)
}

/// The same, where `policy` is also offered the loops that may stop early. It takes those whole or not at all.
pub(super) fn unroll_or_peel(
    function: &mut Function,
    policy: impl FnMut(&Candidate) -> Option<Unrolling>,
) -> bool {
    let (body, (replaced, copies)) = (function.body(), Default::default());
    let mut unroller = Unroller { policy, replaced, copies, has_unrolled: false };
    unroller.region(&mut Cursor::new(function), body);
    unroller.has_unrolled
}

struct Unroller<P> {
    policy: P,
    replaced: Substitution,
    copies: Substitution,
    has_unrolled: bool,
}

/// A summary of some code, which saves walking it again for each loop round it.
#[derive(Clone, Copy, Default)]
struct Summary {
    size: usize,
    has_loop: bool,
}

impl Summary {
    fn and(self, other: Summary) -> Summary {
        Summary { size: self.size + other.size, has_loop: self.has_loop || other.has_loop }
    }
}

impl<P: FnMut(&Candidate) -> Option<Unrolling>> Unroller<P> {
    fn region(&mut self, cursor: &mut Cursor, region: Region) -> Summary {
        cursor.within(region, |cursor| {
            let insts = cursor.take_insts().into_iter();
            let summary =
                insts.map(|inst| self.inst(cursor, inst)).fold(Summary::default(), Summary::and);
            self.replaced.apply(&mut cursor[region].yields);
            summary
        })
    }

    fn inst(&mut self, cursor: &mut Cursor, inst: Inst) -> Summary {
        self.replaced.apply(&mut cursor[inst].operands);
        let regions = cursor[inst].op.regions().into_iter();
        let inside =
            regions.map(|inner| self.region(cursor, inner)).fold(Summary::default(), Summary::and);
        self.try_unroll(cursor, inst, inside).unwrap_or_else(|| {
            cursor.keep(inst);
            let has_loop = cursor[inst].op.is_loop();
            inside.and(Summary { size: 1, has_loop })
        })
    }

    /// Appends `inst` unrolled, if it is a loop that the policy chooses.
    fn try_unroll(&mut self, cursor: &mut Cursor, inst: Inst, body: Summary) -> Option<Summary> {
        let counted = &cursor.as_for(&cursor[inst])?;
        (!counted.range.count.parallel).then_some(())?;
        let trip_count = usize::try_from(counted.range.trip_count(cursor)?).ok()?;
        let (size, is_innermost) = (body.size, !body.has_loop);
        let candidate = Candidate { function: cursor, counted, trip_count, size, is_innermost };
        let unrolling = (self.policy)(&candidate)?;
        self.has_unrolled = true;

        cursor.span = cursor[inst].span;
        if counted.may_stop_early(cursor) {
            let results = peel(cursor, counted, trip_count);
            self.replaced.replace(cursor, &counted.carried.results, &results);
            return Some(Summary { size: trip_count * (size + 2), ..body });
        }
        let ty = cursor.scalar(counted.counter);
        let (mut carried, mut rest) = (counted.carried.entry.clone(), 0..trip_count);
        let mut summary = Summary::default();
        if let Unrolling::By(factor) = unrolling {
            // An unsigned type as wide as the counter can count any half of its numbers.
            let rounds = (trip_count / factor) as i128;
            let ty = if rounds <= ty.range().1 { ty } else { ty.unsigned() };
            let rounds = cursor.int(ty, rounds);
            carried = in_rounds(cursor, counted, rounds, factor as i128, &mut self.copies);
            rest.start = trip_count / factor * factor;
            summary = Summary { size: 1 + factor * size, has_loop: true };
        }
        summary = summary.and(Summary { size: rest.len() * size, ..body });
        for number in rest {
            let number = cursor.int(ty, number as i128);
            carried = iteration(cursor, counted, number, &carried, &mut self.copies);
        }
        self.replaced.replace(cursor, &counted.carried.results, &carried);
        Some(summary)
    }
}

/// Appends a loop that runs the first iterations of `counted`, in so many `rounds` of `factor` each. Gives the
/// carried values that it leaves. `copies` is scratch space.
pub(crate) fn in_rounds(
    cursor: &mut Cursor,
    counted: &ForLoop,
    rounds: Value,
    factor: i128,
    copies: &mut Substitution,
) -> Values {
    let zero = cursor.int(cursor.scalar(rounds), 0);
    cursor.repeat(zero, rounds, &counted.carried.entry, |cursor, round, carried| {
        let first = cursor.binary_int(BinaryOp::Mul, round, factor);
        (0..factor).fold(carried.into(), |carried, within| {
            let number = cursor.binary_int(BinaryOp::Add, first, within);
            iteration(cursor, counted, number, &carried, copies)
        })
    })
}

/// Appends iteration `number`, and gives the carried values that it leaves.
fn iteration(
    cursor: &mut Cursor,
    counted: &ForLoop,
    number: Value,
    carried: &[Value],
    copies: &mut Substitution,
) -> Values {
    let counter = counted.range.counter(cursor, number);
    cursor.duplicate_iteration(counted, counter, carried, copies).next
}
