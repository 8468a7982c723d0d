//! `a * b + c` with one rounding, where no instruction does it for all operands.
//!
//! A sum that is *rounded to odd* has its last bit set whenever it is inexact. Rounding it again,
//! two or more bits higher, is then the same as rounding the exact sum (Boldo and Melquiond,
//! "Emulation of a FMA and correctly-rounded sums").

use trilby_ir::Scalar;
use trilby_ir::builder::Val;

use super::float::{flip_sign, magnitude};
use super::mode::Mode;
use super::real::{Real, scalar, two_sum, two_to};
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

/// On `f32`, where the device's instruction takes subnormal operands and results as 0.
///
/// That changes nothing if `|c|` is above both `2^-78` and `2^-100 (|a| + |b|)`:
///
/// - A subnormal factor gives a product below `2^-26 |c|`, which rounding drops anyway.
/// - A product that cancels half of `c` is above `2^-79`, and has 48 bits. So both terms are
///   multiples of `2^-126`, and their sum is 0 or normal.
///
/// The test does not wait for the result, and lets a NaN pass.
pub(super) fn guarded<'b>(real: Real<'b>, [a, b, c]: [Val<'b>; 3]) -> Val<'b> {
    let builder = real.builder;
    let bound = (a.abs() + b.abs()).mul_add_ftz(two_to(-100), two_to(-78));
    let quick = a.mul_add_ftz(b, c);
    // Sums start at 0, so that case is quick. A product that underflows then keeps its sign, which adding +0 would lose.
    let product = || (a.eq(0.0) | b.eq(0.0)).select(a * b + c, a * b);
    let exact = || {
        if !real.mode.target.wide_types {
            return emulated(real, [a, b, c], real.fraction_bits());
        }
        // The product is exact in `f64`, and this is a fifth of the code.
        let [a, b, c] = [a, b, c].map(|x| x.cast(Scalar::F64));
        odd_sum(a * b, c).cast(Scalar::F32)
    };
    builder.if_else(c.abs().le(bound), || builder.if_else(c.eq(0.0), product, exact), || quick)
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
