//! Removes the accesses through a lens that shows nothing of its buffer.
//!
//! Only a work-item that has faulted can come to one. Its stand-in, index 0, is not in bounds there.

use rustc_hash::FxHashSet;
use trilby_ir::{Constant, Cursor, Function, Lens, Op, Type, Value, Values, rewrite};

use crate::analysis::usage::buffers;

/// `empty` has each buffer's position, and the lens.
pub(super) fn run(function: &mut Function, empty: &[(usize, Lens)]) {
    let buffers: Vec<Value> = buffers(function).collect();
    let empty: FxHashSet<_> =
        empty.iter().map(|&(position, lens)| (buffers[position], lens)).collect();
    rewrite(function, |cursor, inst| {
        cursor[inst].as_access().filter(|at| empty.contains(&(at.base, at.access.lens)))?;
        let types = cursor.types(&cursor[inst].results);
        Some(types.into_iter().map(|ty| zero(cursor, ty)).collect())
    });
}

/// The scalar or the vector of zeros.
pub(super) fn zero(cursor: &mut Cursor, ty: Type) -> Value {
    let lane = cursor.constant(Constant::zero(ty.lane().expect("the core moves lanes")));
    match ty {
        Type::Vector(_, lanes) => {
            cursor.value(Op::Construct(ty), &Values::from_elem(lane, lanes.into()))
        }
        _ => lane,
    }
}
