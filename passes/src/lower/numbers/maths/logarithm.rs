//! Logarithms. The argument is `2^n * (1 + f)`, with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use trilby_ir::builder::Val;

use super::polynomials::{ATANH, LN};
use crate::lower::numbers::real::{Real, ordered_two_sum, two_to};

/// `ln(2)` as a sum. The first part is so short that its product with any exponent is exact.
pub(super) fn ln_2_parts(real: Real<'_>) -> (f64, f64) {
    real.pick((0.693145751953125, 1.4286068e-6), (0.693147180559663, 2.8235290563031577e-13))
}

/// `n` and `f`. If the logarithm is infinite or NaN, `n` is that.
fn split<'b>(real: Real<'b>, x: Val<'b>) -> (Val<'b>, Val<'b>) {
    // An integer in the low bits of this float is that much more.
    let holder = two_to(real.fraction_bits());
    let offset = holder + f64::from(real.bias());
    let unusual = || {
        let scaled = x * holder;
        let invalid = scaled.eq(0.0).select(f64::INFINITY, real.constant(f64::NAN));
        let subnormal = offset + f64::from(real.fraction_bits());
        [scaled, x.eq(f64::INFINITY).select(-x, scaled.gt(0.0).select(subnormal, invalid))]
    };
    let is_normal = x.ge(two_to(1 - real.bias())) & x.lt(f64::INFINITY);
    let [x, offset] = real.builder.if_else(is_normal, || [x, real.constant(offset)], unusual);

    // This carries into the exponent field from `sqrt(2)` on.
    let word = x.to_bits() + (real.bits_of(1.0) - real.bits_of(FRAC_1_SQRT_2));
    let n = (word >> real.fraction_bits() | real.bits_of(holder)).bitcast(real.ty) - offset;
    (n, (real.fraction(word) + real.bits_of(FRAC_1_SQRT_2)).bitcast(real.ty) - 1.0)
}

pub(in crate::lower::numbers) fn ln<'b>(real: Real<'b>, x: Val<'b>) -> Val<'b> {
    if real.mode.approximates(real.ty) {
        return x.log2() * LN_2;
    }
    let (n, f) = split(real, x);
    real.madd(n, LN_2, real.madd(f * f, LN.at(real, f), f))
}

pub(in crate::lower::numbers) fn log2<'b>(real: Real<'b>, x: Val<'b>) -> Val<'b> {
    let (n, f) = split(real, x);
    real.madd(f, LOG2_E, f * f * LN.at(real, f) * LOG2_E) + n
}

/// `ln(x)` as a sum, with about ten more bits than one float has.
///
/// With `s = f / (2 + f)`, `ln(1 + f)` is `2s + s^3 * (2/3 + ...)`. Each `_tail` is what the value
/// of the same name lacks.
pub(super) fn extended_ln<'b>(real: Real<'b>, x: Val<'b>) -> (Val<'b>, Val<'b>) {
    let (n, f) = split(real, x);
    let (divisor, divisor_tail) = ordered_two_sum(real.constant(2.0), f);
    let inverse = divisor.recip();
    let s = f * inverse;
    let s_tail = real.madd(-s, divisor_tail, real.residual(f, s, divisor)) * inverse;

    let (square, square_tail) = real.two_product(s, s);
    let (cube, cube_tail) = real.two_product(square, s);
    let cube_tail = real.madd(square_tail, s, cube_tail);
    let (series, series_tail) =
        ordered_two_sum(real.constant(2.0 / 3.0), square * ATANH.at(real, square));
    let series_tail = series_tail + real.pick(-two_to(-24), two_to(-53)) / 3.0;
    let (rest, rest_tail) = real.two_product(cube, series);
    let rest_tail = real.madd(cube, series_tail, real.madd(cube_tail, series, rest_tail));
    // The slope of the whole at `s` is `2 / (1 - s^2)`.
    let slope = real.madd(real.madd(square, 2.0, 2.0), square, 2.0);

    let (high, low) = ln_2_parts(real);
    let (sum, first_tail) = ordered_two_sum(n * high, s + s);
    let (sum, second_tail) = ordered_two_sum(sum, rest);
    (sum, real.madd(n, low, real.madd(s_tail, slope, rest_tail) + first_tail + second_tail))
}
