//! Casts to and from the small floats. No step of one meets a subnormal that matters.

use trilby_ir::builder::Val;
use trilby_ir::small_float::Format;
use trilby_ir::{BinaryOp, Op, Scalar, UnaryOp};

use super::float::{flip_sign, magnitude};
use super::mode::Mode;
use super::real::{Real, scalar, two_to};

/// Whether `op` on small floats is `op` on `f32`, rounded. For `+ - * /` and `sqrt` the two
/// roundings equal one, because `f32` has more than twice the precision.
pub(super) fn rounds_from_f32(op: &Op) -> bool {
    !matches!(
        op,
        Op::Unary(UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Rsqrt)
            | Op::Binary(BinaryOp::Copysign | BinaryOp::Powi)
            | Op::MulAdd
    )
}

/// `x as to`, where at least one of the types is a small float.
pub(super) fn cast(mode: Mode, x: Val<'_>, to: Scalar) -> Val<'_> {
    match (scalar(x), to) {
        (Scalar::F32 | Scalar::F64, _) => narrow(Real::of(x, mode), x, to),
        // Only `bf16` has values that are subnormal in `f32`.
        (_, Scalar::F32) | (Scalar::BF16, Scalar::F64) => {
            widen(Real { ty: to, ..Real::of(x, mode) }, x)
        }
        // And only `bf16` reaches the integers that `f32` would round.
        (from, Scalar::BF16) if from.bits() > 16 => round_to_odd(x).cast(to),
        _ => x.cast(Scalar::F32).cast(to),
    }
}

/// A small float's format, as it lies within a wider one.
struct Layout {
    format: Format,
    /// How many more fraction bits the wider has.
    extra_bits: i32,
    /// The difference of the biases, in the wider exponent field.
    rebias: u64,
    /// The distance between subnormals.
    unit: f64,
    /// How far apart the sign bits are.
    sign_shift: u32,
}

impl Layout {
    fn of(small: Scalar, real: Real<'_>) -> Layout {
        let format = Format::of(small).expect("the cast is of a small float");
        Layout {
            format,
            extra_bits: real.fraction_bits() - format.fraction_bits as i32,
            rebias: ((real.bias() - format.bias()) as u64) << real.fraction_bits(),
            unit: format.decode(1),
            sign_shift: real.ty.bits() - small.bits(),
        }
    }
}

fn widen<'b>(real: Real<'b>, x: Val<'b>) -> Val<'b> {
    let Layout { format, extra_bits, rebias, unit, sign_shift } = Layout::of(scalar(x), real);
    let word = x.to_bits().cast(real.ty.unsigned());
    if rebias == 0 {
        return (word << extra_bits).bitcast(real.ty);
    }
    let code = word & i32::from(format.sign() - 1);
    let (shifted, index) = (code << extra_bits, code.cast(Scalar::I32));
    let special = match format.infinity {
        Some(_) => shifted | real.bits_of(f64::INFINITY),
        None => real.bits_of(f64::NAN),
    };
    let normal = index.gt(i32::from(format.max)).select(special, shifted + real.word(rebias));
    let is_subnormal = index.lt(1 << format.fraction_bits);
    let value = is_subnormal.select(index.cast(real.ty) * unit, normal.bitcast(real.ty));
    flip_sign(value, word << sign_shift)
}

fn narrow<'b>(real: Real<'b>, x: Val<'b>, to: Scalar) -> Val<'b> {
    let Layout { format, extra_bits, rebias, unit, sign_shift } = Layout::of(to, real);
    let word = magnitude(x);
    // Ties go to even, and a carry out of the fraction lands in the exponent field.
    let offset = real.word(((1u64 << (extra_bits - 1)) - 1).wrapping_sub(rebias));
    let mut code = (word + offset + ((word >> extra_bits) & 1)) >> extra_bits;
    if rebias != 0 {
        // Beside a number whose last bit is worth one unit, addition rounds to whole units.
        let beside = unit * two_to(real.fraction_bits());
        let units = (x.abs() + beside).to_bits() - real.bits_of(beside);
        code = x.abs().lt(two_to(1 - format.bias())).select(units, code);
    }
    let code = code.cast(Scalar::U32).min(u32::from(format.overflow));
    let sign = (x.to_bits() >> sign_shift).cast(Scalar::U32) & u32::from(format.sign());
    (x.is_nan().select(u32::from(format.nan), code) | sign).cast(to.unsigned()).bitcast(to)
}

/// An integer as an `f32` whose last bit is set if any were dropped.
fn round_to_odd(x: Val<'_>) -> Val<'_> {
    let ty = scalar(x);
    let size = if ty.is_signed() { x.abs().cast(ty.unsigned()) } else { x };
    let dropped = (ty.bits() as i32 - 24 - size.leading_zeros().cast(Scalar::I32)).max(0);
    let mask = (size.like(1) << dropped) - 1;
    let odd = ((size | ((size & mask) + mask)) & !mask).cast(Scalar::F32);
    if ty.is_signed() { x.lt(0).select(-odd, odd) } else { odd }
}

/// `x as f16 as f32`, without leaving `f32`.
pub(super) fn round_to_half<'b>(real: Real<'b>, x: Val<'b>) -> Val<'b> {
    let Layout { format, extra_bits, .. } = Layout::of(Scalar::F16, real);
    let binade = x.to_bits() & real.bits_of(f64::INFINITY);
    let [least, greatest] =
        [1 - format.bias(), format.bias()].map(|exponent| real.bits_of(two_to(exponent)));
    let beside = binade.max(least).min(greatest).bitcast(real.ty) * two_to(extra_bits);
    let rounded = x.abs() + beside - beside;
    flip_sign(rounded.gt(format.decode(format.max)).select(f64::INFINITY, rounded), x.to_bits())
}
