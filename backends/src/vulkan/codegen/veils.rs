//! Values that a driver's compiler must not see through.
//!
//! NVIDIA's compiler gets several rewrites wrong, most of them into narrower types. Another spelling
//! of the same operation is no cure, as it is brought back to the usual one first. So a *veil*
//! multiplies by a one that arrives as an argument. Unlike two sums, two products never cancel.
//! A veil on a constant costs nothing in a loop.

use naga::{BinaryOperator as Binary, MathFunction as Math};

use super::builder::{Builder, Term, U32};

const I32: naga::Scalar = naga::Scalar::I32;

impl Builder {
    /// The integer `x`, of which no bit is known but its trailing zeros.
    pub(super) fn veil(&mut self, x: Term) -> Term {
        let variable = self.one.unwrap_or_else(|| self.variable(Some("veil"), I32));
        self.one = Some(variable);
        let one = self.load(variable);
        let one = self.resize(one, x.ty);
        self.binary(Binary::Multiply, x, one)
    }

    /// The integer `x`, of which every bit seems to be needed. Otherwise the low word of a long may
    /// be made by a narrower conversion, which saturates, and its last bit as in `mask`.
    pub(super) fn keep_whole(&mut self, x: Term) -> Term {
        let one = self.word(1);
        let one = self.veil(one);
        let zero = self.binary_with(Binary::Subtract, one, 1);
        self.binary(Binary::ShiftRight, x, zero)
    }

    /// `x & y`, where `y` may be the constant `mask`. If the driver sees that only the last bit of
    /// a long is needed, it makes a boolean of it, which is true whatever the bit.
    pub(super) fn mask(&mut self, x: Term, y: Term, mask: Option<i128>) -> Term {
        let lone = x.ty.width == 8 && mask.is_some_and(|mask| mask as u32 == 1);
        let y = if lone { self.veil(y) } else { y };
        self.binary(Binary::And, x, y)
    }

    /// The low `bits` of `x`, with their sign. If the driver sees that, it computes in the narrow
    /// type, and then mistakes the negation of the least value.
    pub(super) fn extend_sign(&mut self, x: Term, bits: u32) -> Term {
        let sign = self.literal(x.ty, 1 << (bits - 1));
        let sign = self.veil(sign);
        let low = self.binary_with(Binary::And, x, (1 << bits) - 1);
        let biased = self.binary(Binary::ExclusiveOr, low, sign);
        self.binary(Binary::Subtract, biased, sign)
    }

    /// `abs` of an integer. The driver forgets that the least value stays negative.
    pub(super) fn magnitude(&mut self, x: Term) -> Term {
        let x = self.keep_whole(x);
        let magnitude = self.math(Math::Abs, &[x]);
        self.veil(magnitude)
    }

    /// The driver counts the bits of a narrow number as if it had a sign.
    pub(super) fn count_ones(&mut self, x: Term) -> Term {
        let x = self.keep_whole(x);
        let x = self.veil(x);
        self.math(Math::CountOneBits, &[x])
    }

    /// `x << count`. A swap of two bytes that the driver recognises comes out wrong. So does a long
    /// that it puts together from words, or raises by 31 bits. Shifts in a row add up to those.
    pub(super) fn raise(&mut self, x: Term, count: u64) -> Term {
        let count = self.literal(U32, count);
        let count = self.veil(count);
        self.binary(Binary::ShiftLeft, x, count)
    }

    /// `x * y`, where `y` may be the constant `factor`. The driver makes a shift of a power of two.
    /// Indices need that, so a word is veiled only if it moves by whole bytes.
    pub(super) fn product(&mut self, x: Term, y: Term, factor: Option<i128>) -> Term {
        let bits = factor.map_or(0, |factor| (factor as u64) << (64 - 8 * x.ty.width));
        let count = factor.map_or(0, i128::trailing_zeros).into();
        let exposed = x.ty.width == 8 || matches!(count, 8 | 16 | 24);
        if exposed && bits.is_power_of_two() {
            self.raise(x, count)
        } else if exposed && bits.wrapping_neg().is_power_of_two() {
            let (zero, raised) = (self.literal(x.ty, 0), self.raise(x, count));
            self.binary(Binary::Subtract, zero, raised)
        } else {
            self.binary(Binary::Multiply, x, y)
        }
    }
}
