//! Unrolls a loop in which each work-item walks along a row of its own. The loads of
//! neighbouring iterations then lie together, so a gang can load a piece of each row and transpose those.
//!
//! ```text
//! for k in 0..n { sum += a[x][k]; }   ──►   for j in 0..n / 8 { sum += a[x][8 * j]; .. sum += a[x][8 * j + 7]; }
//!                                           for k in n - n % 8..n { sum += a[x][k]; }
//! ```

use trilby_ir::{Axis, BinaryOp, Function, Inst, LoopRange, Op, Substitution, rewrite};

use super::specialise::simplify;
use crate::analysis::uniformity::{Scope, Uniformity, UniformityInfo};
use crate::map::parts::Part;
use crate::transform::unroller::in_rounds;

const FACTOR: i128 = 8;
/// In a longer body the loads are a small part of the work.
const MAX_OPERATIONS: usize = 48;

/// There is no result if `core` has no such loop. Nor is there if it checks or prints anything, because
/// all versions of a kernel share the numbers of those instructions.
pub(super) fn unroll_row_loads(core: &Function) -> Option<Function> {
    if core.insts().any(|inst| matches!(inst.op, Op::Check(_) | Op::Print(_))) {
        return None;
    }
    let uniformity = UniformityInfo::of(core, Scope::Gang(Axis::X));
    let suits = |&inst: &Inst| walks_rows(core, &uniformity, inst);
    let chosen: Vec<Inst> = core.walk(core.body()).filter(suits).collect();
    let mut unrolled = (!chosen.is_empty()).then(|| core.clone())?;
    rewrite(&mut unrolled, |cursor, inst| {
        let counted = cursor.as_for(&cursor[inst]).filter(|_| chosen.contains(&inst))?;
        let (all, copies) = (Part::all(cursor, counted.range), &mut Substitution::default());
        let rounds = cursor.binary_int(BinaryOp::Shr, all.count, FACTOR.ilog2().into());
        let carried = in_rounds(cursor, &counted, rounds, FACTOR, copies);
        // The loop itself stays, for the iterations that are left over.
        let count = cursor.cast(all.count, cursor.scalar(counted.counter));
        let left = cursor.binary_int(BinaryOp::And, count, FACTOR - 1);
        let start = cursor.binary(BinaryOp::Sub, counted.range.end, left);
        cursor[inst].operands =
            LoopRange { start, ..counted.range }.bounds().into_iter().chain(carried).collect();
        None
    });
    simplify(&mut unrolled);
    Some(unrolled)
}

/// Whether `inst` is a short innermost loop that all lanes go round together, each loading from its own place.
fn walks_rows(core: &Function, uniformity: &UniformityInfo, inst: Inst) -> bool {
    let is_apart =
        |&index: &_| !matches!(uniformity.get(index), Uniformity::Uniform | Uniformity::Strided(1));
    core.as_for(&core[inst]).is_some_and(|counted| {
        let mut loads = core[counted.body].insts.iter().filter_map(|&inst| core[inst].as_load());
        !uniformity.diverges(inst)
            && !counted.may_stop_early(core)
            && counted.range.trip_count(core).is_none_or(|count| count >= FACTOR)
            && core.walk(counted.body).nth(MAX_OPERATIONS).is_none()
            && core.walk(counted.body).all(|inner| core.as_loop(&core[inner]).is_none())
            && loads.any(|load| load.indices.iter().any(is_apart))
    })
}
