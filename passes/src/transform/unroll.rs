//! Writes out short loops with constant bounds. Their counters become constants, so offsets fold
//! and the private arrays that they index can be promoted.

use rustc_hash::FxHashSet;
use trilby_ir::{Cursor, Function, Inst, Op, Region, Substitution, Type};

use super::tidy;

/// The most turns, and operations in all turns, of a loop that is written out.
const SHORT: (usize, usize) = (16, 400);
/// The same for a loop that indexes a private array, which has more to gain.
const SHORT_WITH_ARRAY: (usize, usize) = (64, 2000);
/// The same in a kernel with fragments, which finishes each number of a large block of sums.
const BESIDE_FRAGMENTS: (usize, usize) = (64, 8000);
/// The same for a loop that indexes fragments, which cannot stay in memory.
const WITH_FRAGMENTS: (usize, usize) = (256, BUDGET_WITH_FRAGMENTS);
/// Operations that one kernel may gain.
const BUDGET: usize = 20_000;
const BUDGET_WITH_FRAGMENTS: usize = 200_000;
/// An inner loop's bounds may become constant only once the outer one is written out.
const ROUNDS: usize = 3;

pub(crate) fn run(function: &mut Function) {
    let has_fragments = function.insts().any(|inst| inst.op.is_on_fragments());
    let (mut budget, with_array) = match has_fragments {
        true => (BUDGET_WITH_FRAGMENTS, BESIDE_FRAGMENTS),
        false => (BUDGET, SHORT_WITH_ARRAY),
    };
    for _ in 0..ROUNDS {
        let mut unroller = Unroller { budget, with_array, ..Unroller::default() };
        let body = function.body();
        unroller.region(&mut Cursor::new(function), body);
        if unroller.budget == budget {
            return;
        }
        budget = unroller.budget;
        tidy(function);
    }
}

#[derive(Default)]
struct Unroller {
    budget: usize,
    /// The limits of a loop that indexes a private array.
    with_array: (usize, usize),
    replaced: Substitution,
    copies: Substitution,
}

impl Unroller {
    /// Inner loops go first. Gives the size that the region is left with.
    fn region(&mut self, cursor: &mut Cursor, region: Region) -> usize {
        cursor.within(region, |cursor| {
            let mut size = 0;
            for inst in cursor.take_insts() {
                self.replaced.apply(&mut cursor[inst].operands);
                let inner = 1 + cursor[inst]
                    .op
                    .regions()
                    .into_iter()
                    .map(|inner| self.region(cursor, inner))
                    .sum::<usize>();
                size += self.write_out(cursor, inst, inner).unwrap_or_else(|| {
                    cursor.keep(inst);
                    inner
                });
            }
            self.replaced.apply(&mut cursor[region].yields);
            size
        })
    }

    /// Writes out `inst` if it is a short loop, and gives its new size.
    fn write_out(&mut self, cursor: &mut Cursor, inst: Inst, size: usize) -> Option<usize> {
        let counted = cursor.as_for(&cursor[inst])?;
        let body = counted.body;
        let turns = usize::try_from(counted.range.trip_count(cursor)?).ok()?;
        let total = turns.checked_mul(size)?;
        let within =
            |(most_turns, most_operations)| turns <= most_turns && total <= most_operations;
        let is_short = within(SHORT)
            || (within(self.with_array) && indexes_private(cursor, body, |_| true))
            || (within(WITH_FRAGMENTS) && indexes_private(cursor, body, Type::holds_fragments));
        let runs_through = cursor.as_int(cursor[body].yields[0]) == Some(0);
        self.budget = self.budget.checked_sub(total).filter(|_| is_short && runs_through)?;

        let data = cursor[inst].clone();
        cursor.span = data.span;
        let mut carried = counted.carried.entry.clone();
        for turn in 0..turns {
            let turn = cursor.constant(turn as i32);
            let counter = counted.range.counter(cursor, turn);
            carried =
                cursor.duplicate_iteration(&counted, counter, &carried, &mut self.copies).next;
        }
        self.replaced.replace(cursor, &data.results, &carried);
        Some(total)
    }
}

/// Whether an index into a private array whose type `is_wanted` comes from the counter of `body`.
fn indexes_private(function: &Function, body: Region, is_wanted: fn(&Type) -> bool) -> bool {
    let mut derived = FxHashSet::from_iter([function[body].params[0]]);
    function.walk(body).map(|inst| &function[inst]).any(|inst| {
        let Some(access) = inst.op.access() else {
            if inst.operands.iter().any(|operand| derived.contains(operand)) {
                derived.extend(inst.results.iter().copied());
            }
            return false;
        };
        let is_private = function
            .producer(inst.operands[0])
            .is_some_and(|origin| matches!(&origin.op, Op::Private(ty) if is_wanted(ty)));
        is_private
            && inst.operands[1..=access.index_count()].iter().any(|index| derived.contains(index))
    })
}
