//! Signs, rounding and integer powers of floats.

use trilby_ir::builder::Val;
use trilby_ir::{Constant, Scalar};

use super::integer;
use super::real::{Real, scalar, two_to};

/// The bit that is the sign of a float of the size of `x`.
pub(super) fn sign_mask(x: Val<'_>) -> Val<'_> {
    let word = scalar(x).unsigned();
    x.builder().value(Constant::from_bits(word, 1 << (word.bits() - 1)))
}

/// The bits of `x` without its sign.
pub(super) fn magnitude(x: Val<'_>) -> Val<'_> {
    x.to_bits() & !sign_mask(x)
}

/// `-x` if the top bit of `word` is set, else `x`.
pub(super) fn flip_sign<'b>(x: Val<'b>, word: Val<'b>) -> Val<'b> {
    (x.to_bits() ^ (word & sign_mask(x))).bitcast(scalar(x))
}

pub(super) fn copysign<'b>(x: Val<'b>, sign: Val<'b>) -> Val<'b> {
    (magnitude(x) | (sign.to_bits() & sign_mask(x))).bitcast(scalar(x))
}

/// Unlike `min` and `max`, it keeps a NaN.
pub(super) fn clamp<'b>(x: Val<'b>, low: Val<'b>, high: Val<'b>) -> Val<'b> {
    let raised = x.lt(low).select(low, x);
    high.lt(raised).select(high, raised)
}

pub(super) fn round<'b>(real: Real<'b>, x: Val<'b>) -> Val<'b> {
    // A whole half would carry the number just below 0.5 up to 1.
    let almost_half = real.constant(0.5 - two_to(-2 - real.fraction_bits()));
    flip_sign((x.abs() + almost_half).floor(), x.to_bits())
}

pub(super) fn powi<'b>(base: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    let power = integer::power(base, exponent.abs().cast(Scalar::U32));
    base.builder().if_else(exponent.lt(0), || power.recip(), || power)
}

/// The multiplications that [`integer::power`] would make, of a float or an integer.
pub(super) fn constant_power(base: Val<'_>, exponent: i128) -> Val<'_> {
    let (mut square, mut left) = (base, exponent.unsigned_abs());
    let mut power = None;
    while left != 0 {
        if left & 1 == 1 {
            power = Some(power.map_or(square, |power| power * square));
        }
        left >>= 1;
        if left != 0 {
            square = square * square;
        }
    }
    let power = power.unwrap_or(base.like(Constant::int(scalar(base), 1)));
    if exponent < 0 { power.recip() } else { power }
}
