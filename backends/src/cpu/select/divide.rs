//! Integer division on packs, for which processors have no instruction.
//!
//! Up to 32 bits it is done in a float with bits to spare. There nothing traps, and the truncated
//! quotient is exact.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use trilby_ir::{BinaryOp, Constant, Scalar};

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
