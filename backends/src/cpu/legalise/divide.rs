//! Integer division. Processors have none on vectors, and a slow one on scalars that traps on
//! `MIN / -1`.
//!
//! Up to 32 bits, vectors are divided in a float with bits to spare. There nothing traps, and the
//! truncated quotient is exact.

use trilby_ir::BinaryOp::{Add, And, Div, Mul, Shr, Sub, Xor};
use trilby_ir::{BinaryOp, Constant, Scalar, UnaryOp};

use super::casts::whole_part;
use super::{Native, lane_by_lane};
use crate::cpu::graph::Value;
use crate::cpu::vir::{Builder, Known, Op};

/// `x / y` or `x % y`. A selector has them on unsigned scalars of 32 or 64 bits.
pub(super) fn divide(
    b: &mut Builder,
    native: &dyn Native,
    op: BinaryOp,
    ty: Scalar,
    [x, y]: [Value; 2],
) -> Value {
    let divisor = b.graph.constant(ty, y).map(Constant::as_int).filter(|&divisor| divisor > 0);
    let quotient = match divisor {
        Some(divisor) if divisor.count_ones() == 1 => halve(b, ty, x, divisor.ilog2()),
        _ if b.ty(x).is_vector() && ty.size() < 8 => in_floats(b, native, ty, [x, y]),
        _ if ty.size() < 4 => {
            let [x, y] = [x, y].map(|x| b.cast(ty, Scalar::I32, x));
            let quotient = b.binary(Div, Scalar::I32, x, y);
            b.cast(Scalar::I32, ty, quotient)
        }
        _ if ty.is_signed() => by_magnitudes(b, ty, [x, y], divisor),
        Some(divisor) => by_multiplying(b, ty, x, divisor as u64),
        None => {
            let nonzero = b.with(BinaryOp::Max, ty, y, 1);
            return lane_by_lane(b, Op::Binary(op, ty), &[x, nonzero], ty);
        }
    };
    if op == Div {
        return quotient;
    }
    let whole = b.combine(Mul, quotient, y);
    b.combine(Sub, x, whole)
}

/// `x / 2^count`. A negative `x` is raised first, so that the shift truncates.
fn halve(b: &mut Builder, ty: Scalar, mut x: Value, count: u32) -> Value {
    if ty.is_signed() {
        let sign = b.with(Shr, ty, x, ty.bits() - 1);
        let bias = b.with(And, ty, sign, (1_i128 << count) - 1);
        x = b.combine(Add, x, bias);
    }
    b.with(Shr, ty, x, count)
}

fn by_magnitudes(b: &mut Builder, ty: Scalar, [x, y]: [Value; 2], divisor: Option<i128>) -> Value {
    let (size, signs) = match divisor {
        Some(_) => (y, x),
        None => (b.unary(UnaryOp::Abs, ty, y), b.combine(Xor, x, y)),
    };
    let (magnitude, sign) = (b.unary(UnaryOp::Abs, ty, x), b.with(Shr, ty, signs, ty.bits() - 1));
    let quotient = b.binary(Div, ty.unsigned(), magnitude, size);
    let flipped = b.combine(Xor, quotient, sign);
    b.combine(Sub, flipped, sign)
}

/// The multiplication of Granlund and Montgomery, "Division by invariant integers", figure 4.1.
fn by_multiplying(b: &mut Builder, ty: Scalar, x: Value, divisor: u64) -> Value {
    let log = u64::BITS - (divisor - 1).leading_zeros();
    let factor = (((1 << log) - u128::from(divisor)) << ty.bits()) / u128::from(divisor) + 1;
    let factor = b.int(ty, factor as u64);
    let high = b.lanewise(Op::MulHigh, &[x, factor], ty);
    let rest = b.combine(Sub, x, high);
    let half = b.with(Shr, ty, rest, 1);
    let sum = b.combine(Add, half, high);
    b.with(Shr, ty, sum, log - 1)
}

fn in_floats(b: &mut Builder, native: &dyn Native, ty: Scalar, [x, y]: [Value; 2]) -> Value {
    let float = if ty.size() == 4 { Scalar::F64 } else { Scalar::F32 };
    let x = b.cast(ty, float, x);
    let quotient = if matches!(b.graph.known(ty, y), Known::Nothing) {
        let y = b.cast(ty, float, y);
        b.binary(Div, float, x, y)
    } else {
        // The excess outweighs the roundings, so that a whole quotient is reached. It is too
        // small to carry any other to the next whole number.
        let excess = 0.5_f64.powi(ty.bits() as i32 + 4);
        let (over_one, y) = (b.constant(Constant::float(float, 1.0 + excess)), b.extract(y, 0));
        let y = b.cast(ty, float, y);
        let reciprocal = b.binary(Div, float, over_one, y);
        b.combine(Mul, x, reciprocal)
    };
    // Only this type can wrap `i32::MIN / -1`.
    whole_part(b, native, float, if ty.size() == 4 { Scalar::U32 } else { ty }, quotient)
}
