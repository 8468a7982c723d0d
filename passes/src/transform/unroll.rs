//! Full unrolling of short loops with constant bounds. Their counters become constants, so offsets
//! fold and the private arrays that they index can be promoted.
//!
//! ```text
//! for i in 0..3 { sum += w[i] * v[x + i]; }   ──►   sum += w[0] * v[x + 0];
//!                                                   sum += w[1] * v[x + 1];
//!                                                   sum += w[2] * v[x + 2];
//! ```
//!
//! This is the policy; [`unroller`](super::unroller) does the work.

use rustc_hash::FxHashSet;
use trilby_ir::{Function, Op, Type};

use super::tidy;
use super::unroller::{Candidate, Unrolling, unroll};

/// The most iterations, and operations in all of them, of a loop that is unrolled.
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
/// An inner loop's bounds may become constant only once the outer one is unrolled.
const ROUNDS: usize = 3;

pub(crate) fn run(function: &mut Function) {
    let has_fragments = function.insts().any(|inst| inst.op.is_on_fragments());
    let (mut budget, with_array) = match has_fragments {
        true => (BUDGET_WITH_FRAGMENTS, BESIDE_FRAGMENTS),
        false => (BUDGET, SHORT_WITH_ARRAY),
    };
    let mut policy = |candidate: &Candidate| {
        // Each iteration also computes its counter, so even an empty one counts.
        let total = candidate.trip_count.checked_mul(candidate.size + 1)?;
        let within =
            |(iterations, operations)| candidate.trip_count <= iterations && total <= operations;
        let is_short = within(SHORT)
            || (within(with_array) && indexes_private(candidate, |_| true))
            || (within(WITH_FRAGMENTS) && indexes_private(candidate, Type::holds_fragments));
        budget = budget.checked_sub(total).filter(|_| is_short)?;
        Some(Unrolling::Whole)
    };
    for _ in 0..ROUNDS {
        if !unroll(function, &mut policy) {
            return;
        }
        tidy(function);
    }
}

/// Whether an index into a private array whose type `is_wanted` comes from the loop's counter.
fn indexes_private(candidate: &Candidate, is_wanted: fn(&Type) -> bool) -> bool {
    let Candidate { function, counted, .. } = candidate;
    let mut derived = FxHashSet::from_iter([counted.counter]);
    function.walk(counted.body).map(|inst| &function[inst]).any(|inst| {
        let Some(access) = inst.as_access() else {
            if inst.operands.iter().any(|operand| derived.contains(operand)) {
                derived.extend(inst.results.iter().copied());
            }
            return false;
        };
        let is_private = function
            .producer(access.base)
            .is_some_and(|origin| matches!(&origin.op, Op::Private(ty) if is_wanted(ty)));
        is_private && access.indices.iter().any(|index| derived.contains(index))
    })
}
