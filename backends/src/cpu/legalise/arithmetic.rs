//! Arithmetic that some processors lack on some types.

use trilby_ir::BinaryOp::{And, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::{Native, lane_by_lane};
use crate::cpu::graph::Value;
use crate::cpu::plan::LANES;
use crate::cpu::vir::{Builder, Known, Op, Type};

pub(super) fn unary(b: &mut Builder, op: UnaryOp, ty: Scalar, x: Value) -> Value {
    match op {
        UnaryOp::Abs => {
            let (negated, is_negative) =
                (b.unary(UnaryOp::Neg, ty, x), b.test(CompareOp::Lt, ty, x, 0));
            b.select(is_negative, negated, x)
        }
        UnaryOp::LeadingZeros => {
            let smeared = [1, 2, 4, 8, 16].into_iter().fold(x, |x, count| {
                let shifted = b.with(Shr, ty, x, count);
                b.combine(Or, x, shifted)
            });
            let zeros = b.not(smeared);
            b.unary(UnaryOp::CountOnes, ty, zeros)
        }
        UnaryOp::TrailingZeros => {
            let (below, clear) = (b.with(Sub, ty, x, 1), b.not(x));
            let zeros = b.combine(And, below, clear);
            b.unary(UnaryOp::CountOnes, ty, zeros)
        }
        _ => unreachable!("every selector has `{op}`"),
    }
}

pub(super) fn binary(
    b: &mut Builder,
    native: &dyn Native,
    op: BinaryOp,
    ty: Scalar,
    [x, y]: [Value; 2],
) -> Value {
    match op {
        Min | Max if ty.is_float() => float_extreme(b, op, ty, [x, y]),
        Min | Max => {
            let keeps = b.compare(if op == Min { CompareOp::Lt } else { CompareOp::Gt }, ty, x, y);
            b.select(keeps, x, y)
        }
        Mul => multiply_bytes(b, x, y),
        Shl | Shr if matches!(b.graph.known(ty, y), Known::Nothing) && ty.size() < 8 => {
            shift_each(b, native, op, ty, [x, y])
        }
        Shr if ty.is_signed() => {
            // The sign bit, wherever it has gone, is spread upwards by a subtraction.
            let sign = b.int(ty, ty.range().0);
            let [shifted, sign] = [x, sign].map(|x| b.binary(Shr, ty.unsigned(), x, y));
            let flipped = b.combine(Xor, shifted, sign);
            b.combine(Sub, flipped, sign)
        }
        Shl | Shr if ty.size() == 1 => shift_bytes(b, op, x, y),
        _ => lane_by_lane(b, Op::Binary(op, ty), &[x, y], ty),
    }
}

/// Joins the halves of `x`, which pass through memory, and then the last few lanes one by one.
pub(super) fn reduce(b: &mut Builder, op: BinaryOp, ty: Scalar, mut x: Value) -> Value {
    while b.ty(x).lanes > *LANES.start() {
        let (half, slot) = (Type::new(ty, b.ty(x).lanes / 2), b.scratch(b.ty(x).bytes()));
        b.store(x, slot);
        let [low, high] = [0, half.bytes()].map(|offset| b.load(half, slot.plus(offset)));
        x = b.binary(op, ty, low, high);
    }
    let first = b.extract(x, 0);
    (1..b.ty(x).lanes).fold(first, |all, lane| {
        let next = b.extract(x, lane);
        b.binary(op, ty, all, next)
    })
}

/// A selector finds its own minimum or maximum in a strict comparison that picks one of its operands.
fn float_extreme(b: &mut Builder, op: BinaryOp, ty: Scalar, [x, y]: [Value; 2]) -> Value {
    let (beats, ties) =
        if op == Min { (CompareOp::Lt, CompareOp::Le) } else { (CompareOp::Gt, CompareOp::Ge) };
    if let Some(bound) = b.graph.constant(ty, y).map(Constant::as_float).filter(|it| !it.is_nan()) {
        // Only zeros are equal and yet differ.
        let keeps = b.compare(if bound == 0.0 { ties } else { beats }, ty, x, y);
        return b.select(keeps, x, y);
    }
    let (replaces, is_number) = (b.compare(beats, ty, y, x), b.compare(CompareOp::Eq, ty, x, x));
    let extreme = b.select(replaces, y, x);
    b.select(is_number, extreme, y)
}

/// Multiplies the even and the odd bytes apart, as 16-bit lanes.
fn multiply_bytes(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = Scalar::U16;
    let (x, y) = (b.bitcast(ty, x), b.bitcast(ty, y));
    let even = b.combine(Mul, x, y);
    let (even, odd_x, odd_y) =
        (b.with(And, ty, even, 0x00ff), b.with(Shr, ty, x, 8), b.with(And, ty, y, 0xff00));
    let odd = b.combine(Mul, odd_x, odd_y);
    let both = b.combine(Or, even, odd);
    b.bitcast(Scalar::U8, both)
}

/// Shifts pairs of bytes by a uniform count, and drops the bits that have crossed between them.
fn shift_bytes(b: &mut Builder, op: BinaryOp, x: Value, counts: Value) -> Value {
    let (count, ones) = (b.extract(counts, 0), b.constant(u8::MAX));
    let (own_bits, count) =
        (b.binary(op, Scalar::U8, ones, count), b.with(And, Scalar::U8, count, 7));
    let (pairs, count) = (b.bitcast(Scalar::U16, x), b.cast(Scalar::U8, Scalar::U16, count));
    let shifted = b.binary(op, Scalar::U16, pairs, count);
    let bytes = b.bitcast(Scalar::U8, shifted);
    b.combine(And, bytes, own_bits)
}

/// Shifts each lane by its own count: in wider lanes that can, or else one bit of the count at a time.
fn shift_each(
    b: &mut Builder,
    native: &dyn Native,
    op: BinaryOp,
    ty: Scalar,
    [x, counts]: [Value; 2],
) -> Value {
    let signed_alike = |wide: Scalar| if ty.is_signed() { wide.signed() } else { wide };
    let mut wider = [Scalar::U16, Scalar::U32].into_iter().map(signed_alike);
    if let Some(wide) = wider
        .find(|&wide| wide.size() > ty.size() && native.has(Op::Binary(op, wide), b.ty(x).of(wide)))
    {
        let counts = b.with(And, ty, counts, ty.bits() - 1);
        let [x, counts] = [x, counts].map(|x| b.cast(ty, wide, x));
        let shifted = b.binary(op, wide, x, counts);
        return b.cast(wide, ty, shifted);
    }
    (0..ty.bits().ilog2()).fold(x, |x, bit| {
        let step = b.with(And, ty, counts, 1 << bit);
        let (stays, shifted) = (b.test(CompareOp::Eq, ty, step, 0), b.with(op, ty, x, 1 << bit));
        b.select(stays, x, shifted)
    })
}
