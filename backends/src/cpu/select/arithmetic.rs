//! Arithmetic on packs, with what Cranelift cannot lower made from what it can.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value, types};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::{Known, Pack, Selector};

impl Selector<'_> {
    /// `op x`.
    pub(in crate::cpu) fn unary(&mut self, op: UnaryOp, ty: Scalar, x: &Pack) -> Pack {
        match op {
            UnaryOp::Not => self.map(x, |this, x| {
                this.operand_of(x, Opcode::Bnot, 0).unwrap_or_else(|| this.ins().bnot(x))
            }),
            UnaryOp::CountOnes => self.map(x, Self::count_ones),
            UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => self.assemble(ty, |this, lane| {
                let x = this.extract(x, lane);
                this.unary_scalar(op, ty, x)
            }),
            _ => self.map(x, |this, x| this.unary_scalar(op, ty, x)),
        }
    }

    /// Counts in each byte, and lets a product add the four up in the highest.
    fn count_ones(&mut self, x: Value) -> Value {
        let bytes = self.retype(x, types::I8X16);
        let counts = self.ins().popcnt(bytes);
        let (counts, ones) = (self.retype(counts, types::I32X4), self.repeated(0x0101_0101));
        let sums = self.ins().imul(counts, ones);
        self.shift_by(BinaryOp::Shr, Scalar::U32, sums, 24)
    }

    /// `a op b`. No divisor traps.
    pub(in crate::cpu) fn binary(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (&Pack, &Pack),
        known: Known,
    ) -> Pack {
        let (a, b) = &self.alike(ty, a, b);
        match (op, known) {
            _ if op.divides(ty) => self.divide(op, ty, (a, b), known),
            (BinaryOp::Mul, _) if ty.size() == 1 => self.zip(a, b, Self::multiply_bytes),
            (BinaryOp::Mul, Known::Constant(factor))
                if ty.is_int() && factor.bits().is_power_of_two() =>
            {
                let count = factor.bits().trailing_zeros();
                self.map(a, |this, a| this.shift_by(BinaryOp::Shl, ty, a, count))
            }
            (BinaryOp::Mul, Known::Constant(factor)) if ty.is_int() && ty.size() == 8 => {
                self.map(a, |this, a| this.multiply_long(a, factor))
            }
            (BinaryOp::Shl | BinaryOp::Shr, Known::Constant(count)) => {
                self.map(a, |this, a| this.shift_by(op, ty, a, count.bits() as u32 % ty.bits()))
            }
            (BinaryOp::Shl | BinaryOp::Shr, Known::Uniform(count)) => {
                let count = self.resize_scalar(count, false, types::I32);
                self.map(a, |this, a| this.binary_scalar(op, ty, (a, count), known))
            }
            (BinaryOp::Shl | BinaryOp::Shr, _) if ty.size() == 8 => self.lane_by_lane(op, ty, a, b),
            (BinaryOp::Shl | BinaryOp::Shr, _) => {
                self.zip(a, b, |this, a, counts| this.shift_each(op, ty, a, counts))
            }
            _ => self.zip(a, b, |this, a, b| this.binary_scalar(op, ty, (a, b), known)),
        }
    }

    pub(super) fn lane_by_lane(&mut self, op: BinaryOp, ty: Scalar, a: &Pack, b: &Pack) -> Pack {
        self.assemble(ty, |this, lane| {
            let operands = (this.extract(a, lane), this.extract(b, lane));
            this.binary_scalar(op, ty, operands, Known::Nothing)
        })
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

    /// Multiplies the even and the odd bytes apart, as 16-bit lanes.
    fn multiply_bytes(&mut self, a: Value, b: Value) -> Value {
        let (a, b) = (self.retype(a, types::I16X8), self.retype(b, types::I16X8));
        let low = self.repeated(0x00ff_u16);
        let even = self.ins().imul(a, b);
        let even = self.ins().band(even, low);
        let odd_a = self.shift_by(BinaryOp::Shr, Scalar::U16, a, 8);
        let odd_b = self.ins().band_not(b, low);
        let odd = self.ins().imul(odd_a, odd_b);
        let both = self.ins().bor(even, odd);
        self.retype(both, types::I8X16)
    }

    pub(super) fn shift_by(&mut self, op: BinaryOp, ty: Scalar, x: Value, count: u32) -> Value {
        let count = self.constant(count.into());
        self.binary_scalar(op, ty, (x, count), Known::Nothing)
    }

    /// Shifts each lane by its own count, one bit of the count at a time.
    fn shift_each(&mut self, op: BinaryOp, ty: Scalar, x: Value, counts: Value) -> Value {
        (0..ty.bits().ilog2()).fold(x, |x, bit| {
            let step = self.repeated(Constant::int(ty, 1 << bit));
            let has_step = self.ins().band(counts, step);
            let has_step = self.ins().icmp(IntCC::Equal, has_step, step);
            let shifted = self.shift_by(op, ty, x, 1 << bit);
            self.blend_register(has_step, shifted, x)
        })
    }

    /// `a op b`.
    pub(in crate::cpu) fn compare(
        &mut self,
        op: CompareOp,
        ty: Scalar,
        a: &Pack,
        b: &Pack,
    ) -> Pack {
        let (a, b) = self.alike(ty, a, b);
        self.zip(&a, &b, |this, a, b| this.compare_scalar(op, ty, a, b))
    }

    /// All lanes of integers, combined by `op`.
    pub(in crate::cpu) fn reduce(&mut self, op: BinaryOp, ty: Scalar, x: &Pack) -> Value {
        let lane = self.lane_of(x);
        let mut all =
            x[1..].iter().fold(x[0], |a, &b| self.binary_scalar(op, ty, (a, b), Known::Nothing));
        for distance in 0..self.lanes_per_register(lane).ilog2() {
            let other = self.shuffle(lane, all, all, |at| at ^ 1 << distance);
            all = self.binary_scalar(op, ty, (all, other), Known::Nothing);
        }
        self.ins().extractlane(all, 0)
    }

    /// `a * b + c`, with one rounding.
    pub(in crate::cpu) fn mul_add(&mut self, a: &Pack, b: &Pack, c: &Pack) -> Pack {
        (0..a.len()).map(|at| self.ins().fma(a[at], b[at], c[at])).collect()
    }
}
