//! `as`. PTX saturates a float that becomes an integer, and rounds any conversion once.

use trilby_ir::{Constant, Scalar, Value};

use super::printer::Printer;
use super::writer::Class::{Half, Word};
use super::writer::{Class, Operand, Register, Writer, suffix};

impl Printer<'_> {
    pub(super) fn cast(&mut self, x: Value, to: Scalar) -> Register {
        let (from, x) = (self.source.scalar(x), self.register(x));
        let (class, source, target) = (Class::of(to), suffix(from), suffix(to));
        let instruction = match (from, to) {
            _ if from == to => return x,
            _ if from.is_small_float() => return self.widen(x, from),
            _ if to.is_small_float() => return self.narrow(x, to),
            (Scalar::Bool, _) => {
                let [one, zero] = [1, 0].map(|value| Operand::Constant(Constant::int(to, value)));
                format!("selp.{target} {one}, {zero}, {x}")
            }
            (Scalar::F32, Scalar::F64) => format!("cvt.f64.f32 {x}"),
            _ if to.is_float() => format!("cvt.rn.{target}.{source} {x}"),
            _ if from.is_float() => format!("cvt.rzi.{target}.{source} {x}"),
            _ if to.bits() < from.bits().min(32) => {
                format!("and.b32 {x}, {}", to.unsigned().range().1)
            }
            _ if x.class == class => return x,
            // The sign of the source decides how it is extended. But the assembler goes by that of the
            // target if a left shift follows, so the two are spelt alike.
            _ => format!("cvt.{}{}.{source} {x}", &source[..1], &target[1..]),
        };
        self.compute(class, instruction)
    }
}

impl Writer {
    /// The `f32` with the value of a small float.
    fn widen(&mut self, x: Register, from: Scalar) -> Register {
        let word = match from {
            Scalar::BF16 => return self.compute(Word, format!("shl.b32 {x}, 16")),
            Scalar::F16 => x,
            _ => {
                let pair = self.compute(Half, format!("cvt.u16.u32 {x}"));
                self.compute(Word, format!("cvt.rn.f16x2.{} {pair}", pair_of(from)))
            }
        };
        let half = self.compute(Half, format!("cvt.u16.u32 {word}"));
        self.compute(Word, format!("cvt.f32.f16 {half}"))
    }

    /// The small float that is nearest to an `f32`.
    fn narrow(&mut self, x: Register, to: Scalar) -> Register {
        let instruction = match to {
            Scalar::F16 | Scalar::BF16 => format!("cvt.rn.{to}.f32 {x}"),
            _ => {
                let upper = self.constant(0f32.into());
                format!("cvt.rn.satfinite.{}.f32 {upper}, {x}", pair_of(to))
            }
        };
        let half = self.compute(Half, instruction);
        self.compute(Word, format!("cvt.u32.u16 {half}"))
    }
}

/// PTX converts 8-bit floats only two at a time.
fn pair_of(ty: Scalar) -> &'static str {
    if ty == Scalar::F8E4M3 { "e4m3x2" } else { "e5m2x2" }
}
