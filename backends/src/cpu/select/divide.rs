//! Integer division on packs, for which processors have no instruction.
//!
//! Up to 32 bits it is done in a float with bits to spare. There nothing traps, and the truncated
//! quotient is exact.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use trilby_ir::{BinaryOp, Constant, Scalar, UnaryOp};

use super::{Known, Pack, Selector};

impl Selector<'_> {
    /// `a / b` or `a % b`. A lane whose divisor is 0 is unspecified.
    pub(super) fn divide(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (&Pack, &Pack),
        known: Known,
    ) -> Pack {
        let quotient = match known {
            Known::Constant(divisor)
                if divisor.as_int() > 0 && divisor.bits().is_power_of_two() =>
            {
                let count = divisor.bits().trailing_zeros();
                self.map(a, |this, a| this.halve(ty, a, count))
            }
            _ if ty.size() == 8 => return self.divide_long(op, ty, (a, b), known),
            _ => self.quotient_in_floats(ty, (a, b), known),
        };
        if op == BinaryOp::Div {
            return quotient;
        }
        let whole = self.binary(BinaryOp::Mul, ty, (&quotient, b), known);
        self.binary(BinaryOp::Sub, ty, (a, &whole), Known::Nothing)
    }

    /// `x / divisor` or `x % divisor` on a scalar, where the divisor is above 1. This is the
    /// multiplication of Granlund and Montgomery, "Division by invariant integers", figure 4.1.
    pub(super) fn divide_by_constant(
        &mut self,
        op: BinaryOp,
        x: Value,
        divisor: Constant,
    ) -> Value {
        let (ty, bits) = (divisor.ty(), divisor.bits());
        let magnitude = self.unary_scalar(UnaryOp::Abs, ty, x);
        let log = u64::BITS - (bits - 1).leading_zeros();
        let mut quotient = if bits.is_power_of_two() {
            self.ins().ushr_imm_u(magnitude, i64::from(log))
        } else {
            let factor = (((1 << log) - u128::from(bits)) << ty.bits()) / u128::from(bits) + 1;
            let factor = self.constant(Constant::from_bits(ty, factor as u64));
            let high = self.ins().umulhi(magnitude, factor);
            let rest = self.ins().isub(magnitude, high);
            let half = self.ins().ushr_imm_u(rest, 1);
            let sum = self.ins().iadd(half, high);
            self.ins().ushr_imm_u(sum, i64::from(log - 1))
        };
        if ty.is_signed() {
            let sign = self.ins().sshr_imm_u(x, i64::from(ty.bits() - 1));
            let flipped = self.ins().bxor(quotient, sign);
            quotient = self.ins().isub(flipped, sign);
        }
        if op == BinaryOp::Div {
            return quotient;
        }
        let divisor = self.constant(divisor);
        let whole = self.ins().imul(quotient, divisor);
        self.ins().isub(x, whole)
    }

    /// `x / 2^count`. A negative `x` is raised first, so that the shift truncates.
    fn halve(&mut self, ty: Scalar, mut x: Value, count: u32) -> Value {
        if ty.is_signed() {
            let sign = self.shift_by(BinaryOp::Shr, ty, x, ty.bits() - 1);
            let bias = self.repeated(Constant::int(ty, (1 << count) - 1));
            let bias = self.ins().band(sign, bias);
            x = self.ins().iadd(x, bias);
        }
        self.shift_by(BinaryOp::Shr, ty, x, count)
    }

    fn divide_long(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (&Pack, &Pack),
        known: Known,
    ) -> Pack {
        let Some(divisor) = self.known_scalar(known) else {
            let zero = self.repeated(0_u64);
            let nonzero = self.map(b, |this, b| {
                let is_zero = this.ins().icmp(IntCC::Equal, b, zero);
                this.ins().isub(b, is_zero)
            });
            return self.lane_by_lane(op, ty, a, &nonzero);
        };
        self.assemble(ty, |this, lane| {
            let a = this.extract(a, lane);
            this.binary_scalar(op, ty, (a, divisor), known)
        })
    }

    fn known_scalar(&mut self, known: Known) -> Option<Value> {
        match known {
            Known::Nothing => None,
            Known::Uniform(value) => Some(value),
            Known::Constant(constant) => Some(self.constant(constant)),
        }
    }

    fn quotient_in_floats(&mut self, ty: Scalar, (a, b): (&Pack, &Pack), known: Known) -> Pack {
        let float = if ty.size() == 4 { Scalar::F64 } else { Scalar::F32 };
        let a = self.cast(ty, float, a);
        let quotient = if let Some(divisor) = self.known_scalar(known) {
            // The excess outweighs the roundings, so that a whole quotient is reached. It is too
            // small to carry any other to the next whole number.
            let excess = 0.5_f64.powi(ty.bits() as i32 + 4);
            let over_one = self.constant(Constant::float(float, 1.0 + excess));
            let divisor = self.cast_scalar(ty, float, divisor);
            let reciprocal = self.ins().fdiv(over_one, divisor);
            let reciprocal = self.splat(float, reciprocal);
            self.binary(BinaryOp::Mul, float, (&a, &reciprocal), Known::Nothing)
        } else {
            let b = self.cast(ty, float, b);
            self.binary(BinaryOp::Div, float, (&a, &b), Known::Nothing)
        };
        let words = self.truncate_small(float, &quotient);
        self.cast(Scalar::I32, ty, &words)
    }
}
