//! Axis interchange, which is loop interchange on the range: swaps two axes, so that other
//! work-items become neighbours along x.
//!
//! ```text
//! for k in kc.x..n { .. v[kc.y] .. }   ──►   for k in kc.y..n { .. v[kc.x] .. }
//! ```

use trilby_ir::{Axis, Builtin, Function, Op};

use super::coarsen::needs_identity;

/// A function that does the same as `core`, over a range whose x and `axis` are swapped.
///
/// There is no result if `core` does not use that axis, or where coarsening
/// has none.
pub(super) fn interchange_axes(core: &Function, axis: Axis) -> Option<Function> {
    let uses_axis = core.insts().any(|inst| inst.op == Op::Context(Builtin::Item, axis));
    if !uses_axis || needs_identity(core) {
        return None;
    }
    let mut interchanged = core.clone();
    for inst in core.walk(core.body()) {
        match &mut interchanged[inst].op {
            Op::Context(_, asked @ Axis::X) => *asked = axis,
            Op::Context(_, asked) if *asked == axis => *asked = Axis::X,
            _ => {}
        }
    }
    Some(interchanged)
}
