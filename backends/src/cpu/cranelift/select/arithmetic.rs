//! Arithmetic on packs.

use cranelift_codegen::ir::{InstBuilder, Opcode, Value, types};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::{Pack, Selector};

impl Selector<'_> {
    /// `op x`.
    pub(super) fn unary(&mut self, op: UnaryOp, ty: Scalar, x: &Pack) -> Pack {
        match op {
            UnaryOp::Not => self.map(x, |this, x| {
                this.operand_of(x, Opcode::Bnot, 0).unwrap_or_else(|| this.ins().bnot(x))
            }),
            UnaryOp::CountOnes => self.map(x, Self::count_ones),
            _ => self.map(x, |this, x| this.unary_scalar(op, ty, x)),
        }
    }

    /// Counts in each byte, and lets a product add the four up in the highest.
    fn count_ones(&mut self, x: Value) -> Value {
        let bytes = self.retype(x, types::I8X16);
        let counts = self.ins().popcnt(bytes);
        let (counts, ones) = (self.retype(counts, types::I32X4), self.repeated(0x0101_0101));
        let sums = self.ins().imul(counts, ones);
        self.ins().ushr_imm_u(sums, 24)
    }

    /// `a op b`, where that is no shift. `factor` is each lane of `b`, if that is a constant.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (&Pack, &Pack),
        factor: Option<Constant>,
    ) -> Pack {
        let (a, b) = &self.alike(ty, a, b);
        match factor {
            Some(factor) if op == BinaryOp::Mul && ty.is_int() && ty.size() == 8 => {
                self.map(a, |this, a| this.multiply_long(a, factor))
            }
            _ => self.zip(a, b, |this, a, b| this.binary_scalar(op, ty, a, b)),
        }
    }

    /// Where both factors are 32-bit numbers, one instruction takes the place of seven.
    fn multiply_long(&mut self, a: Value, factor: Constant) -> Value {
        let factor = match u32::try_from(factor.bits()).map(|word| self.repeated(word)) {
            Ok(words) if self.operand_of(a, Opcode::UwidenLow, 0).is_some() => {
                self.ins().uwiden_low(words)
            }
            Ok(words) if self.operand_of(a, Opcode::UwidenHigh, 0).is_some() => {
                self.ins().uwiden_high(words)
            }
            _ => self.repeated(factor),
        };
        self.ins().imul(a, factor)
    }

    /// `a op b`.
    pub(super) fn compare(&mut self, op: CompareOp, ty: Scalar, a: &Pack, b: &Pack) -> Pack {
        let (a, b) = self.alike(ty, a, b);
        self.zip(&a, &b, |this, a, b| this.compare_scalar(op, ty, a, b))
    }

    /// All lanes of integers, combined by `op`.
    pub(super) fn reduce(&mut self, op: BinaryOp, ty: Scalar, x: &Pack) -> Value {
        let lane = self.lane_of(x);
        let mut all = x[1..].iter().fold(x[0], |a, &b| self.binary_scalar(op, ty, a, b));
        for distance in 0..self.lanes_per_register(lane).ilog2() {
            let other = self.shuffle(lane, all, all, |at| at ^ 1 << distance);
            all = self.binary_scalar(op, ty, all, other);
        }
        self.ins().extractlane(all, 0)
    }

    /// `a * b + c`, with one rounding.
    pub(super) fn mul_add(&mut self, a: &Pack, b: &Pack, c: &Pack) -> Pack {
        (0..a.len()).map(|at| self.ins().fma(a[at], b[at], c[at])).collect()
    }
}
