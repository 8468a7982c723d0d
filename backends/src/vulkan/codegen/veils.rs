//! Values that a driver's compiler must not see through.
//!
//! NVIDIA's compiler gets several rewrites wrong, most of them into narrower types. Another spelling
//! of the same operation is no cure, as it is brought back to the usual one first. So a *veil* mixes
//! in a zero that arrives as an argument. On a constant, that costs nothing in a loop.

use naga::{BinaryOperator as Binary, MathFunction as Math};

use super::builder::{Builder, Term, U32};

impl Builder {
    fn unknown_zero(&mut self) -> Term {
        let variable = self.zero.unwrap_or_else(|| self.variable(Some("veil"), U32));
        self.zero = Some(variable);
        self.load(variable)
    }

    /// The integer `x`, of which no bit is known.
    pub(super) fn veil(&mut self, x: Term) -> Term {
        let zero = self.unknown_zero();
        let signed = self.bitcast(zero, naga::Scalar::I32);
        let zero = self.resize(signed, x.ty);
        self.binary(Binary::ExclusiveOr, x, zero)
    }

    /// The long `x`, of which every bit seems to be needed. Otherwise its low word may be made by a
    /// narrower conversion, which saturates.
    pub(super) fn keep_whole(&mut self, x: Term) -> Term {
        let zero = self.unknown_zero();
        self.binary(Binary::ShiftRight, x, zero)
    }

    /// The low `bits` of `x`, with their sign. If the driver sees that, it computes in the narrow
    /// type, and then mistakes the negation of the least value, or counts the sign's copies.
    pub(super) fn extend_sign(&mut self, x: Term, bits: u32) -> Term {
        let sign = self.literal(x.ty, 1 << (bits - 1));
        let sign = self.veil(sign);
        let low = self.binary_with(Binary::And, x, (1 << bits) - 1);
        let biased = self.binary(Binary::ExclusiveOr, low, sign);
        self.binary(Binary::Subtract, biased, sign)
    }

    /// `abs` of an integer. The driver forgets that the least value stays negative.
    pub(super) fn magnitude(&mut self, x: Term) -> Term {
        let magnitude = self.math(Math::Abs, &[x]);
        self.veil(magnitude)
    }

    /// `x << count`. Every swap of two bytes moves one up by whole bytes, and a swap that the
    /// driver recognises comes out wrong.
    pub(super) fn raise(&mut self, x: Term, count: u64) -> Term {
        if !matches!(count, 8 | 16 | 24) {
            return self.binary_with(Binary::ShiftLeft, x, count);
        }
        let count = self.literal(U32, count);
        let count = self.veil(count);
        self.binary(Binary::ShiftLeft, x, count)
    }
}
