//! The policy that unrolls a loop in which each work-item walks along a row of its own. The loads of
//! neighbouring iterations then lie together, so a gang can load a piece of each row and transpose those.
//!
//! ```text
//! for k in 0..n { sum += a[x][k]; }   ──►   for j in 0..n / 8 { sum += a[x][8 * j]; .. sum += a[x][8 * j + 7]; }
//! ```

use trilby_ir::{Axis, Function, Op};

use super::specialise::simplify;
use crate::analysis::uniformity::{Scope, Uniformity, UniformityInfo};
use crate::transform::unroller::{Candidate, Unrolling, unroll};

const FACTOR: usize = 8;
/// In a longer body the loads are a small part of the work.
const MAX_OPERATIONS: usize = 48;

/// There is no result if `core` has no such loop whose length is a constant. Nor is there if it checks
/// or prints anything, because all versions of a kernel share the numbers of those instructions.
pub(super) fn unroll_row_loads(core: &Function) -> Option<Function> {
    if core.insts().any(|inst| matches!(inst.op, Op::Check(_) | Op::Print(_))) {
        return None;
    }
    let uniformity = UniformityInfo::of(core, Scope::Gang(Axis::X));
    let is_apart =
        |&index: &_| !matches!(uniformity.get(index), Uniformity::Uniform | Uniformity::Strided(1));
    let mut unrolled = core.clone();
    let has_changed = unroll(
        &mut unrolled,
        |&Candidate { function, counted, trip_count, size, is_innermost }| {
            let mut loads =
                function[counted.body].insts.iter().filter_map(|&inst| function[inst].as_load());
            let suits = is_innermost
                && trip_count >= FACTOR
                && size <= MAX_OPERATIONS
                && loads.any(|load| load.indices.iter().any(is_apart));
            suits.then_some(Unrolling::By(FACTOR))
        },
    );
    has_changed.then(|| {
        simplify(&mut unrolled);
        unrolled
    })
}
