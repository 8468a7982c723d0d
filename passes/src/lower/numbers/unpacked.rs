//! Floats as integers, for the slow paths that must be right at every exponent.

use trilby_ir::Scalar;
use trilby_ir::builder::Val;

use super::float::magnitude;
use super::real::Real;

/// The magnitude of a finite number other than 0.
#[derive(Clone, Copy)]
pub(super) struct Unpacked<'b> {
    /// A word whose leading one stands just above the fraction field.
    pub(super) significand: Val<'b>,
    /// The `i32` exponent of that one.
    pub(super) exponent: Val<'b>,
}

impl<'b> Unpacked<'b> {
    pub(super) fn of(real: Real<'b>, x: Val<'b>) -> Unpacked<'b> {
        let word = magnitude(x);
        let field = (word >> real.fraction_bits()).cast(Scalar::I32);
        let shift = normalising_shift(real, word).max(0);
        Unpacked {
            significand: real.fraction(word << shift) | real.word(1 << real.fraction_bits()),
            exponent: field.max(1) - shift - real.bias(),
        }
    }

    /// The significand as a float from 1 to 2.
    pub(super) fn mantissa(self, real: Real<'b>) -> Val<'b> {
        (real.fraction(self.significand) | real.bits_of(1.0)).bitcast(real.ty)
    }
}

/// How far the leading one of `word` is below that of a significand.
pub(super) fn normalising_shift<'b>(real: Real<'b>, word: Val<'b>) -> Val<'b> {
    word.leading_zeros().cast(Scalar::I32) - real.exponent_bits()
}

/// Whether `word` is that of a finite number above 0.
pub(super) fn is_ordinary<'b>(real: Real<'b>, word: Val<'b>) -> Val<'b> {
    (word - 1).lt(real.bits_of(f64::INFINITY) - 1)
}

/// The word of the nearest float that uses `kept` bits of its fraction field, ties to even.
///
/// `extended` is a significand with two more bits, of which the last is set if any beyond it are.
pub(super) fn pack<'b>(real: Real<'b>, extended: Val<'b>, exponent: Val<'b>, kept: i32) -> Val<'b> {
    let (fraction_bits, one) = (real.fraction_bits(), real.word(1));
    // Subnormals share the scale of the first binade.
    let binade = exponent + (real.bias() - 1);
    let dropped = ((-binade).max(0) + (fraction_bits + 2 - kept)).min(fraction_bits + 4);
    let below_half = (one << (dropped - 1)) - 1;
    let rounded = (extended + below_half + ((extended >> dropped) & 1)) >> dropped;
    // The leading one, and any carry, land in the exponent field.
    let field = binade.max(0).min(2 * real.bias()).cast(real.ty.unsigned()) << fraction_bits;
    (field + (rounded << (fraction_bits - kept))).min(real.bits_of(f64::INFINITY))
}
