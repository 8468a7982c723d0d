//! Values that a driver's compiler must not see through.
//!
//! NVIDIA's compiler gets several rewrites wrong. Another spelling of the same operation is no cure,
//! as it is brought back to the usual one first. So these operations depend on a one that arrives
//! as an argument. Where that only touches a constant, it costs nothing in a loop.

use naga::{BinaryOperator as Binary, MathFunction as Math};

use super::builder::{Builder, Term, U32};

const I32: naga::Scalar = naga::Scalar::I32;

impl Builder {
    /// The integer `x` times one. No bit of it is known but its trailing zeros.
    pub(super) fn veil(&mut self, x: Term) -> Term {
        let variable = self.one.unwrap_or_else(|| self.variable(Some("veil"), I32));
        self.one = Some(variable);
        let one = self.load(variable);
        let one = self.resize(one, x.ty);
        self.binary(Binary::Multiply, x, one)
    }

    /// The integer `x` plus zero. That is cheaper than a veil, but two such sums can cancel.
    pub(super) fn blur(&mut self, x: Term) -> Term {
        let one = self.literal(x.ty, 1);
        let one = self.veil(one);
        let zero = self.binary_with(Binary::Subtract, one, 1);
        self.binary(Binary::Add, x, zero)
    }

    /// The integer `x`, of which every bit seems to be needed. Otherwise the low word of a long may
    /// be made by a narrower conversion, which saturates, and its last bit as in `mask`.
    pub(super) fn keep_whole(&mut self, x: Term) -> Term {
        let zero = self.word(0);
        let zero = self.blur(zero);
        self.binary(Binary::ShiftRight, x, zero)
    }

    /// `x - y` of integers. The driver must never see a negation: it drops the sign in
    /// `a.max(-b).max(c)`, and where it makes an `abs`, forgets that the least value stays negative.
    pub(super) fn difference(&mut self, x: Term, y: Term) -> Term {
        let x = self.blur(x);
        self.binary(Binary::Subtract, x, y)
    }

    /// `-x` of an integer.
    pub(super) fn opposite(&mut self, x: Term) -> Term {
        let zero = self.literal(x.ty, 0);
        self.difference(zero, x)
    }

    /// `!x` of an integer, which is one short of a negation.
    pub(super) fn complement(&mut self, x: Term) -> Term {
        let ones = self.literal(x.ty, u64::MAX >> (64 - 8 * x.ty.width));
        self.flip(x, ones)
    }

    /// `x ^ bits`, where `bits` is a constant. To a driver that knows the rest of `x`, or does not
    /// need it, any such constant may make a complement.
    pub(super) fn flip(&mut self, x: Term, bits: Term) -> Term {
        let bits = self.blur(bits);
        self.binary(Binary::ExclusiveOr, x, bits)
    }

    /// `abs` of an integer. The driver's own reads a stray register if it knows `x` to be 0 or -1.
    pub(super) fn magnitude(&mut self, x: Term) -> Term {
        let opposite = self.opposite(x);
        self.math(Math::Max, &[x, opposite])
    }

    /// `x & y`, where `y` may be the constant `mask`. If the driver sees that only the last bit of
    /// a long is left, it makes a boolean of it, which is true whatever the bit. It may know the
    /// other bits of `x`, so any mask that cuts the low word down towards that bit is hidden.
    pub(super) fn mask(&mut self, x: Term, y: Term, mask: Option<i128>) -> Term {
        let (x, y) = self.hide_mask(x, y, mask);
        self.binary(Binary::And, x, y)
    }

    /// `x | y`, where `y` may be the constant `ones`. Like a mask, it leaves only some bits of `x`.
    pub(super) fn fill(&mut self, x: Term, y: Term, ones: Option<i128>) -> Term {
        let (x, y) = self.hide_mask(x, y, ones.map(|ones| !ones));
        self.binary(Binary::InclusiveOr, x, y)
    }

    fn hide_mask(&mut self, x: Term, y: Term, kept: Option<i128>) -> (Term, Term) {
        match kept {
            _ if x.ty.width < 8 => (x, y),
            None => (self.blur(x), self.blur(y)),
            Some(kept) if kept & 1 == 1 && kept as u32 != u32::MAX => (x, self.blur(y)),
            Some(_) => (x, y),
        }
    }

    /// The signed word `x` as the long `to`. If the driver sees that, and finds a factor to be 2^31,
    /// it multiplies by -2^31.
    pub(super) fn widen_signed(&mut self, x: Term, to: naga::Scalar) -> Term {
        let signs = self.shift_by(Binary::ShiftRight, x, 31);
        let words = [x, signs].map(|word| self.bitcast(word, U32));
        self.join(&words, to)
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

    /// The driver counts the bits of a narrow number as if it had a sign.
    pub(super) fn count_ones(&mut self, x: Term) -> Term {
        let x = self.blur(x);
        self.math(Math::CountOneBits, &[x])
    }

    /// `x << count` or `x >> count`. A swap of two bytes that the driver recognises comes out wrong,
    /// and each has a right shift. So does a long that it puts together from words, or raises by
    /// 31 bits. It may see a word's left shifts, which build indices.
    pub(super) fn shift_by(&mut self, op: Binary, x: Term, count: u64) -> Term {
        if count == 0 || (op == Binary::ShiftLeft && x.ty.width < 8) {
            return self.binary_with(op, x, count);
        }
        let count = self.literal(U32, count);
        let count = self.veil(count);
        self.binary(op, x, count)
    }

    /// `x * y`, where `y` may be the constant `factor`. The driver makes a shift of a power of two,
    /// and negates it for a negative one.
    pub(super) fn product(&mut self, x: Term, y: Term, factor: Option<i128>) -> Term {
        let bits = factor.map_or(0, |factor| (factor as u64) << (64 - 8 * x.ty.width));
        let count = factor.map_or(0, i128::trailing_zeros).into();
        if bits.is_power_of_two() {
            self.shift_by(Binary::ShiftLeft, x, count)
        } else if bits.wrapping_neg().is_power_of_two() {
            let raised = self.shift_by(Binary::ShiftLeft, x, count);
            self.opposite(raised)
        } else {
            self.binary(Binary::Multiply, x, y)
        }
    }
}
