//! The uniformity of one operation's result, from that of its operands.

use trilby_ir::{BinaryOp, Check, Function, InstData, Op, Scalar, Value};

use super::lattice::Uniformity::{self, Strided, Uniform, Varying};
use crate::analysis::integers::Affine;

/// A constant divisor below this starts a new row in too many gangs to be worth a guard.
const SHORTEST_ROW: i128 = 256;

/// What always holds. For a `For`, it is the uniformity of the number of iterations that its bounds allow.
pub(super) fn certain(function: &Function, inst: &InstData, operands: &[Uniformity]) -> Uniformity {
    if operands.iter().all(|&operand| operand == Uniform) {
        return Uniform;
    }
    stride(function, inst, operands).map_or(Varying, Uniformity::of_stride)
}

fn stride(function: &Function, inst: &InstData, operands: &[Uniformity]) -> Option<i128> {
    let of = |position: usize| operands[position].stride().map(i128::from);
    if let Some(form) = Affine::of_operation(function, inst) {
        let factor = |operand: &Value| {
            form.terms.iter().find(|term| term.0 == *operand).map_or(0, |term| term.1)
        };
        // A value that is both operands is one term.
        let is_first =
            |&position: &usize| !inst.operands[..position].contains(&inst.operands[position]);
        let positions = (0..operands.len()).filter(is_first);
        return positions.map(|at| Some(i128::from(factor(&inst.operands[at])) * of(at)?)).sum();
    }
    match inst.op {
        Op::Select if operands[0] == Uniform && operands[1] == operands[2] => of(1),
        Op::Check(Check::Divisor | Check::Step) => of(0),
        Op::Check(Check::Index(_)) => of(0),
        Op::Cast(to) if has_strides(to) => {
            // Widening shows where a value has wrapped, which an id never does.
            let from = inst.operands[0];
            let is_id = function
                .producer(from)
                .is_some_and(|id| matches!(id.op, Op::Context(..) | Op::Lane));
            of(0).filter(|_| is_id || to.size() <= function.scalar(from).size())
        }
        _ => None,
    }
}

/// What holds in a gang that is clear of borders, where nothing is [`certain`].
pub(super) fn assumed(function: &Function, inst: &InstData, operands: &[Uniformity]) -> Uniformity {
    let constant = || function.as_int(inst.operands[1]);
    let is_long = |row: i128| row >= SHORTEST_ROW;
    match (&inst.op, operands) {
        (Op::Compare(_), [Strided(_), Uniform] | [Uniform, Strided(_)]) => Uniform,
        (Op::For { .. }, [start @ Strided(_), end, Uniform]) if start == end => Uniform,
        (&Op::Cast(to), &[from @ Strided(_)]) if has_strides(to) => from,
        (Op::Select, &[Uniform, Strided(a), Strided(b)]) => Strided(a.max(b)),
        (
            Op::Select,
            &[Uniform, id @ Strided(_), Uniform] | &[Uniform, Uniform, id @ Strided(_)],
        )
        | (
            Op::Binary(BinaryOp::Min | BinaryOp::Max),
            &[id @ Strided(_), Uniform] | &[Uniform, id @ Strided(_)],
        ) => id,
        (&Op::Binary(op), &[id @ Strided(1..), Uniform]) => match op {
            BinaryOp::Div if constant().is_none_or(is_long) => Uniform,
            BinaryOp::Rem if constant().is_none_or(is_long) => id,
            BinaryOp::Shr if shift_count(function, inst).is_some_and(|n| is_long(1 << n)) => {
                Uniform
            }
            BinaryOp::And if constant().is_some_and(|m| m & (m + 1) == 0 && is_long(m + 1)) => id,
            _ => Varying,
        },
        _ => Varying,
    }
}

fn has_strides(ty: Scalar) -> bool {
    ty.is_int() && ty.size() >= 4
}

fn shift_count(function: &Function, inst: &InstData) -> Option<u32> {
    let count = function.as_constant(inst.operands[1])?;
    Some(count.bits() as u32 % function.scalar(inst.operands[0]).bits())
}
