//! Keeps a driver's compiler from assuming forward progress.
//!
//! Compilers for GPUs delete a loop that has no effects, as if every loop ended. They also replace a
//! result by what the exit test says of it. So each loop that is not known to end counts its
//! iterations, and a store that never happens seems to depend on the count:
//!
//! ```text
//! while n != 1 {            while n != 1 {
//!     n = f(n);      ──►        (n, count) = (f(n), count + 1);
//! }                         }
//!                           if count & (__one - 1) != 0 { out.set(0, 0); }
//! ```

use trilby_ir::{BinaryOp, CompareOp, Cursor, Function, InstData, Op, Type, Value, Values};

use super::empty::zero;
use super::hidden::{Hidden, HiddenParams};
use crate::analysis::termination::may_not_end;

/// A kernel that writes nothing has no result that could be wrong.
pub(super) fn is_needed(function: &Function) -> bool {
    function.insts().any(|inst| may_vanish(function, inst)) && any_write(function).is_some()
}

pub(super) fn run(function: &mut Function, hidden: &mut HiddenParams) {
    let Some(write) = any_write(function).cloned() else { return };
    let one = hidden.get(function, Hidden::One);
    let loops =
        function.walk(function.body()).filter(|&inst| may_vanish(function, &function[inst]));
    let counts: rustc_hash::FxHashMap<_, _> = (loops.collect::<Vec<_>>().into_iter())
        .map(|inst| {
            let mut cursor = Cursor::new(function);
            cursor.span = cursor[inst].span;
            let start = cursor.constant(0);
            (
                inst,
                cursor
                    .carry(inst, start, |cursor, count| cursor.binary_int(BinaryOp::Add, count, 1)),
            )
        })
        .collect();
    let regions: Vec<_> = function.regions().collect();
    let mut cursor = Cursor::new(function);
    for region in regions {
        cursor.within(region, |cursor| {
            for inst in cursor.take_insts() {
                cursor.keep(inst);
                if let Some(&count) = counts.get(&inst) {
                    cursor.span = cursor[inst].span;
                    observe(cursor, count, one, &write);
                }
            }
        });
    }
}

fn may_vanish(function: &Function, inst: &InstData) -> bool {
    let mut own = inst.op.regions().into_iter().flat_map(|region| &function[region].insts);
    may_not_end(function, inst)
        && !own.any(|&inst| matches!(function[inst].op, Op::Atomic(..) | Op::Barrier))
}

fn any_write(function: &Function) -> Option<&InstData> {
    function.insts().find(|inst| {
        inst.op.writes()
            && inst.base().is_some_and(|base| matches!(function.ty(base), Type::Buffer(..)))
    })
}

/// Writes a zero where `write` would with indices of 0, under a test of `count` that is never true.
fn observe(cursor: &mut Cursor, count: Value, one: Value, write: &InstData) {
    let none = cursor.binary_int(BinaryOp::Sub, one, 1);
    let bits = cursor.binary(BinaryOp::And, count, none);
    let never = cursor.compare_int(CompareOp::Ne, bits, 0);
    cursor.branch(never, |cursor, is_taken| {
        if is_taken {
            let at = write.as_access().expect("a write is an access");
            let ty = at.access.target(cursor.ty(at.base)).expect("the access fits its base");
            let (indices, value) = (vec![cursor.constant(0); at.indices.len()], zero(cursor, ty));
            cursor.store(at.access.clone(), at.base, &indices, value);
        }
        Values::new()
    });
}
