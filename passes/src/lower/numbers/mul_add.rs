//! `a * b + c` with one rounding, where no instruction does it.
//!
//! A sum that is *rounded to odd* has its last bit set whenever it is inexact. Rounding it again,
//! two or more bits higher, is then the same as rounding the exact sum (Boldo and Melquiond,
//! "Emulation of a FMA and correctly-rounded sums").

use trilby_ir::Scalar;
use trilby_ir::builder::Val;

use super::float::{flip_sign, magnitude};
use super::mode::Mode;
use super::real::{Real, scalar, two_sum};
use super::unpacked::{Unpacked, is_ordinary, pack};

/// `word` plus 1 if `error` points away from 0 at `sum`, and minus 1 if it points towards it.
fn nudge<'b>(word: Val<'b>, sum: Val<'b>, error: Val<'b>) -> Val<'b> {
    let outwards = flip_sign(error, sum.to_bits());
    outwards.gt(0.0).select(word + 1, outwards.lt(0.0).select(word - 1, word))
}

fn odd_sum<'b>(a: Val<'b>, b: Val<'b>) -> Val<'b> {
    let (sum, error) = two_sum(a, b);
    let word = sum.to_bits();
    (word & 1).eq(0).select(nudge(word, sum, error), word).bitcast(scalar(a))
}

/// On `f16` or `bf16`, whose products are exact in `f32`.
pub(super) fn small(mode: Mode, operands: [Val<'_>; 3]) -> Val<'_> {
    let (ty, [a, b, c]) = (scalar(operands[0]), operands.map(|x| x.cast(Scalar::F32)));
    let (real, product) = (Real::of(a, mode), a * b);
    if ty == Scalar::F16 {
        return odd_sum(product, c).cast(ty);
    }
    // A product of `bf16`s can leave the range of `f32`.
    let in_range = real.is_moderate(product) | a.eq(0.0) | b.eq(0.0);
    real.builder.if_else(in_range, || odd_sum(product, c), || emulated(real, [a, b, c], 7)).cast(ty)
}

/// Rounds to `kept` bits of fraction. It works on mantissas, which cannot underflow or overflow.
pub(super) fn emulated<'b>(real: Real<'b>, operands: [Val<'b>; 3], kept: i32) -> Val<'b> {
    let [a, b, c] = operands;
    let [x, y, z] = operands.map(|operand| Unpacked::of(real, operand));
    let precision = real.fraction_bits() + 1;
    let (scale, far_above) = (x.exponent + y.exponent, precision + 4);
    let gap = z.exponent - scale;
    // Far below the product, an addend only breaks ties.
    let addend = z.mantissa(real) * real.power_of_two(gap.max(-2 * precision - 4).min(far_above));

    let factor = flip_sign(x.mantissa(real), a.to_bits() ^ b.to_bits());
    let (product, product_error) = real.two_product(factor, y.mantissa(real));
    let (sum, sum_error) = two_sum(addend.copysign(c), product);
    let (sum, error) = two_sum(sum, odd_sum(sum_error, product_error));
    let Unpacked { significand, exponent } = Unpacked::of(real, sum);
    let word = pack(real, nudge(significand << 2, sum, error), exponent + scale, kept);
    let rounded = sum.eq(0.0).select(sum, word.bitcast(real.ty).copysign(sum));

    let result = (gap.ge(far_above) | !c.is_finite()).select(c, rounded);
    let result = magnitude(c).eq(0).select(a * b, result);
    (is_ordinary(real, magnitude(a)) & is_ordinary(real, magnitude(b))).select(result, a * b + c)
}
