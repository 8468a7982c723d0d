//! Operations on one value. Those that a vector takes in the same way are here too.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::{Selector, scalar_type};

impl Selector<'_> {
    pub(super) fn constant(&mut self, constant: Constant) -> Value {
        match constant.ty() {
            Scalar::F32 => self.ins().f32const(Ieee32::with_bits(constant.bits() as u32)),
            Scalar::F64 => self.ins().f64const(Ieee64::with_bits(constant.bits())),
            ty => self.ins().iconst(scalar_type(ty), constant.bits() as i64),
        }
    }

    /// `op x`, on a scalar. Any but a count of bits or the `!` of a `bool` also takes a register.
    pub(super) fn unary_scalar(&mut self, op: UnaryOp, ty: Scalar, x: Value) -> Value {
        let ins = self.ins();
        match op {
            UnaryOp::Neg if ty.is_int() => ins.ineg(x),
            UnaryOp::Abs if ty.is_unsigned() => x,
            UnaryOp::Abs if ty.is_int() => ins.iabs(x),
            UnaryOp::Not if ty == Scalar::Bool => ins.bxor_imm_u(x, 1),
            UnaryOp::Not => ins.bnot(x),
            UnaryOp::Neg => ins.fneg(x),
            UnaryOp::Abs => ins.fabs(x),
            UnaryOp::Floor => ins.floor(x),
            UnaryOp::Ceil => ins.ceil(x),
            UnaryOp::Trunc => ins.trunc(x),
            UnaryOp::Sqrt => ins.sqrt(x),
            UnaryOp::CountOnes => ins.popcnt(x),
            UnaryOp::LeadingZeros => ins.clz(x),
            UnaryOp::TrailingZeros => ins.ctz(x),
            _ => unreachable!("the core has no `{op}`"),
        }
    }

    /// `a op b`, on scalars. Any but an integer division also takes registers, with one scalar for a
    /// shift's count.
    pub(super) fn binary_scalar(&mut self, op: BinaryOp, ty: Scalar, a: Value, b: Value) -> Value {
        let (float, signed) = (ty.is_float(), ty.is_signed());
        match op {
            BinaryOp::Add if float => self.ins().fadd(a, b),
            BinaryOp::Sub if float => self.ins().fsub(a, b),
            BinaryOp::Mul if float => self.ins().fmul(a, b),
            BinaryOp::Div if float => self.ins().fdiv(a, b),
            BinaryOp::Add => self.ins().iadd(a, b),
            BinaryOp::Sub => self.ins().isub(a, b),
            BinaryOp::Mul => self.ins().imul(a, b),
            BinaryOp::Div => self.ins().udiv(a, b),
            BinaryOp::Rem => self.ins().urem(a, b),
            BinaryOp::Min if signed => self.ins().smin(a, b),
            BinaryOp::Min => self.ins().umin(a, b),
            BinaryOp::Max if signed => self.ins().smax(a, b),
            BinaryOp::Max => self.ins().umax(a, b),
            BinaryOp::And => self.ins().band(a, b),
            BinaryOp::Or => self.ins().bor(a, b),
            BinaryOp::Xor => self.ins().bxor(a, b),
            BinaryOp::Shl => self.ins().ishl(a, b),
            BinaryOp::Shr if signed => self.ins().sshr(a, b),
            BinaryOp::Shr => self.ins().ushr(a, b),
            _ => unreachable!("the core has no `{op}`"),
        }
    }

    /// `x * factor`, on an integer.
    pub(super) fn times(&mut self, x: Value, factor: i64) -> Value {
        match factor {
            1 => x,
            2.. if factor.count_ones() == 1 => self.ins().ishl_imm_u(x, i64::from(factor.ilog2())),
            3 | 5 | 9 => {
                let most = self.times(x, factor - 1);
                self.ins().iadd(x, most)
            }
            _ => self.ins().imul_imm_s(x, factor),
        }
    }

    /// `a op b`, on scalars or registers.
    pub(super) fn compare_scalar(
        &mut self,
        op: CompareOp,
        ty: Scalar,
        a: Value,
        b: Value,
    ) -> Value {
        let (float, int) = match op {
            CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
            CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            CompareOp::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            CompareOp::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        match ty {
            _ if ty.is_float() => self.ins().fcmp(float, a, b),
            _ if ty.is_signed() => self.ins().icmp(int, a, b),
            _ => self.ins().icmp(int.unsigned(), a, b),
        }
    }

    /// `x as to`.
    pub(super) fn cast_scalar(&mut self, from: Scalar, to: Scalar, x: Value) -> Value {
        let target = scalar_type(to);
        match (from.is_float(), to.is_float()) {
            (false, false) => self.resize_scalar(x, from.is_signed(), target),
            (false, true) if from.is_signed() => self.ins().fcvt_from_sint(target, x),
            (false, true) => self.ins().fcvt_from_uint(target, x),
            (true, true) if to == Scalar::F64 => self.ins().fpromote(target, x),
            (true, true) => self.ins().fdemote(target, x),
            (true, false) if to.size() < 4 => {
                let wide = self.ins().fcvt_to_sint_sat(types::I32, x);
                let [low, high] = [to.range().0, to.range().1]
                    .map(|limit| self.constant(Constant::int(Scalar::I32, limit)));
                let raised = self.ins().smax(wide, low);
                let clamped = self.ins().smin(raised, high);
                self.ins().ireduce(target, clamped)
            }
            (true, false) if to.is_signed() => self.ins().fcvt_to_sint_sat(target, x),
            (true, false) => self.ins().fcvt_to_uint_sat(target, x),
        }
    }

    /// An integer, extended or cut.
    pub(super) fn resize_scalar(&mut self, x: Value, signed: bool, to: Type) -> Value {
        match self.type_of(x).bytes() {
            from if from == to.bytes() => x,
            from if from > to.bytes() => self.ins().ireduce(to, x),
            _ if signed => self.ins().sextend(to, x),
            _ => self.ins().uextend(to, x),
        }
    }
}
