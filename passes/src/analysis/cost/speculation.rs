//! Speculation: which operations may run where they were not asked for, and roughly what they cost.

use trilby_ir::{BinaryOp, Function, InstData, Op, UnaryOp};

/// The cost of `inst` in simple operations, if running it is harmless whatever its operands are.
pub(crate) fn speculation(function: &Function, inst: &InstData) -> Option<u32> {
    use UnaryOp::{Abs, Ceil, Floor, IsFinite, IsNan, Neg, Not, Trunc};
    const DEAR: u32 = 16;
    match inst.op {
        Op::Binary(op) if op.divides(function.scalar(inst.operands[0])) => {
            // The check of a divisor may have been proved from the very branch that it stands in.
            function.as_int(inst.operands[1]).filter(|&divisor| divisor != 0).map(|_| 4)
        }
        Op::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Pow | BinaryOp::Powi) => Some(DEAR),
        Op::Binary(op) => Some(if op.is_transcendental() { DEAR } else { 1 }),
        Op::Unary(op) => {
            Some(if matches!(op, Neg | Not | Abs | Floor | Ceil | Trunc | IsNan | IsFinite) {
                1
            } else {
                DEAR
            })
        }
        Op::Reduce(_) | Op::Compare(_) | Op::MulAdd | Op::MulAddFtz | Op::Select | Op::Cast(_) => {
            Some(1)
        }
        Op::Bitcast(_) | Op::Extract(_) | Op::Context(..) | Op::Length(..) => Some(0),
        Op::Lane | Op::Subgroup | Op::Unspecified(_) => Some(0),
        _ => None,
    }
}
