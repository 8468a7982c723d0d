//! `as`, among `bool`, the integers, `f32` and `f64`.

use naga::{BinaryOperator as Binary, MathFunction as Math};
use trilby_ir::{Constant, Scalar};

use super::builder::{Builder, Term, U32, held};

impl Builder {
    pub(super) fn cast(&mut self, x: Term, from: Scalar, to: Scalar) -> Term {
        match (from, to) {
            _ if from == to => x,
            (Scalar::I64 | Scalar::U64, Scalar::F32) => self.long_to_single(x, from),
            (Scalar::I64 | Scalar::U64, Scalar::F64) => self.long_to_double(x, from),
            _ if from == Scalar::Bool || to.is_float() => self.convert(x, held(to)),
            _ if from.is_float() => self.saturate(x, from, to),
            _ if from.is_signed() && from.bits() < 64 && to.bits() == 64 => {
                self.widen_signed(x, held(to))
            }
            _ => {
                let mut resized = self.resize(x, held(to));
                if from.bits() == 64 && to.bits() < 64 {
                    resized = self.keep_whole(resized);
                }
                let fits = to.range().0 <= from.range().0 && from.range().1 <= to.range().1;
                if fits { resized } else { self.wrap(resized, to) }
            }
        }
    }

    /// An integer as another. It is extended by its own sign, where naga would use that of `to`.
    pub(super) fn resize(&mut self, x: Term, to: naga::Scalar) -> Term {
        let sized = self.convert(x, naga::Scalar { width: to.width, ..x.ty });
        self.bitcast(sized, to)
    }

    /// naga's conversion stops at the last float below the greatest integer, and ignores NaN.
    fn saturate(&mut self, x: Term, from: Scalar, to: Scalar) -> Term {
        let (least, greatest) = to.range();
        let mut result = self.convert(x, held(to));
        if to.bits() == 64 {
            result = self.keep_whole(result);
        }
        if to.bits() < 32 {
            let least = self.constant(Constant::int(to, least));
            result = self.math(Math::Max, &[result, least]);
        }
        let beyond = Constant::int(from, greatest + 1).bits();
        let overflows = self.binary_with(Binary::GreaterEqual, x, beyond);
        let greatest = self.constant(Constant::int(to, greatest));
        result = self.select(overflows, greatest, result);
        let is_number = self.binary(Binary::Equal, x, x);
        let zero = self.constant(Constant::zero(to));
        self.select(is_number, result, zero)
    }

    /// Both halves convert exactly, so only their sum rounds.
    fn long_to_double(&mut self, x: Term, from: Scalar) -> Term {
        let words = self.split(x);
        let high = self.bitcast(words[1], naga::Scalar { width: 4, ..held(from) });
        let [low, high] = [words[0], high].map(|word| self.convert(word, naga::Scalar::F64));
        let high = self.binary_with(Binary::Multiply, high, 4_294_967_296f64.to_bits());
        self.binary(Binary::Add, high, low)
    }

    /// A driver may go by way of `f64`, and round twice. This converts the leading 32 bits, of
    /// which the last also stands for all that follow.
    fn long_to_single(&mut self, x: Term, from: Scalar) -> Term {
        let magnitude = if from.is_signed() { self.magnitude(x) } else { x };
        let magnitude = self.bitcast(magnitude, naga::Scalar::U64);
        let high = self.split(magnitude)[1];
        let (width, zeros) = (self.word(32), self.math(Math::CountLeadingZeros, &[high]));
        let dropped = self.binary(Binary::Subtract, width, zeros);
        let leading = self.binary(Binary::ShiftRight, magnitude, dropped);
        let restored = self.binary(Binary::ShiftLeft, leading, dropped);
        let inexact = self.binary(Binary::NotEqual, restored, magnitude);
        let [leading, sticky] = [leading, inexact].map(|term| self.convert(term, U32));
        let leading = self.binary(Binary::InclusiveOr, leading, sticky);
        let rounded = self.convert(leading, naga::Scalar::F32);

        let exponent = self.binary_with(Binary::Add, dropped, 127);
        let mut scale = self.binary_with(Binary::ShiftLeft, exponent, 23);
        if from.is_signed() {
            let high = self.split(x)[1];
            let sign = self.binary_with(Binary::And, high, 1 << 31);
            scale = self.binary(Binary::InclusiveOr, scale, sign);
        }
        let scale = self.bitcast(scale, naga::Scalar::F32);
        self.binary(Binary::Multiply, rounded, scale)
    }
}
