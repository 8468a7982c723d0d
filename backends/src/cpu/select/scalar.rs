//! Operations on one value. Those that a vector takes in the same way are here too.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Type, Value, types};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::{Known, Selector, scalar_type};

impl Selector<'_> {
    pub(in crate::cpu) fn constant(&mut self, constant: Constant) -> Value {
        match constant.ty() {
            Scalar::F32 => self.ins().f32const(Ieee32::with_bits(constant.bits() as u32)),
            Scalar::F64 => self.ins().f64const(Ieee64::with_bits(constant.bits())),
            ty => self.ins().iconst(scalar_type(ty), constant.bits() as i64),
        }
    }

    /// `op x`, on a scalar. Any but a count of bits or the `!` of a `bool` also takes a register.
    pub(in crate::cpu) fn unary_scalar(&mut self, op: UnaryOp, ty: Scalar, x: Value) -> Value {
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

    /// `a op b`, on scalars whose divisor is not 0. Any but an integer division also takes
    /// registers, with one scalar for a shift's count.
    pub(in crate::cpu) fn binary_scalar(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (Value, Value),
        known: Known,
    ) -> Value {
        let (float, signed) = (ty.is_float(), ty.is_signed());
        match op {
            BinaryOp::Add if float => self.ins().fadd(a, b),
            BinaryOp::Sub if float => self.ins().fsub(a, b),
            BinaryOp::Mul if float => self.ins().fmul(a, b),
            BinaryOp::Div if float => self.ins().fdiv(a, b),
            BinaryOp::Min | BinaryOp::Max if float => self.float_extreme(op, (a, b), known),
            BinaryOp::Add => self.ins().iadd(a, b),
            BinaryOp::Sub => self.ins().isub(a, b),
            BinaryOp::Mul => match known {
                Known::Constant(factor) if !self.type_of(a).is_vector() => {
                    self.times(a, factor.cast(ty.signed()).as_int() as i64)
                }
                _ => self.ins().imul(a, b),
            },
            BinaryOp::Div | BinaryOp::Rem
                if let Known::Constant(divisor) = known
                    && divisor.as_int() > 1 =>
            {
                self.divide_by_constant(op, a, divisor)
            }
            BinaryOp::Div if signed => self.signed_quotient(a, b),
            BinaryOp::Div => self.ins().udiv(a, b),
            BinaryOp::Rem if signed => self.ins().srem(a, b),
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
    pub(in crate::cpu) fn times(&mut self, x: Value, factor: i64) -> Value {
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

    /// The `bool` of which `condition` is the opposite, if it was made so.
    pub(in crate::cpu) fn negated(&self, condition: Value) -> Option<Value> {
        let dfg = &self.builder.func.dfg;
        let one = dfg.value_def(self.operand_of(condition, Opcode::Bxor, 1)?).inst()?;
        let is_one =
            matches!(dfg.insts[one], InstructionData::UnaryImm { imm, .. } if imm.bits() == 1);
        self.operand_of(condition, Opcode::Bxor, 0)
            .filter(|_| is_one && self.type_of(condition) == types::I8)
    }

    /// `MIN / -1` would trap.
    fn signed_quotient(&mut self, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let negates = self.ins().icmp_imm_s(IntCC::Equal, b, -1);
        let one = self.ins().iconst(ty, 1);
        let divisor = self.ins().select(negates, one, b);
        let (quotient, negated) = (self.ins().sdiv(a, divisor), self.ins().ineg(a));
        self.ins().select(negates, negated, quotient)
    }

    fn float_extreme(&mut self, op: BinaryOp, (a, b): (Value, Value), known: Known) -> Value {
        let beats = |this: &mut Self, test, winner, loser| match op {
            BinaryOp::Min => this.ins().fcmp(test, winner, loser),
            _ => this.ins().fcmp(test, loser, winner),
        };
        if let Known::Constant(bound) = known
            && !bound.as_float().is_nan()
        {
            // Only zeros are equal and yet differ.
            let is_zero = bound.as_float() == 0.0;
            let test = if is_zero { FloatCC::LessThanOrEqual } else { FloatCC::LessThan };
            let keeps = beats(self, test, a, b);
            return self.choose(keeps, a, b);
        }
        let replaces = beats(self, FloatCC::LessThan, b, a);
        let extreme = self.choose(replaces, b, a);
        let is_nan = self.ins().fcmp(FloatCC::Unordered, a, a);
        self.choose(is_nan, b, extreme)
    }

    /// `a` if `condition`, else `b`, on scalars or registers.
    pub(in crate::cpu) fn choose(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if self.type_of(condition).is_vector() {
            self.blend_register(condition, a, b)
        } else if let Some(opposite) = self.negated(condition) {
            self.choose(opposite, b, a)
        } else {
            self.ins().select(condition, a, b)
        }
    }

    /// `a op b`, on scalars or registers.
    pub(in crate::cpu) fn compare_scalar(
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
    pub(in crate::cpu) fn cast_scalar(&mut self, from: Scalar, to: Scalar, x: Value) -> Value {
        let target = scalar_type(to);
        match (from.is_float(), to.is_float()) {
            _ if from == to => x,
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

    /// The bits of `x` as a `to`.
    pub(in crate::cpu) fn bitcast_scalar(&mut self, to: Scalar, x: Value) -> Value {
        self.retype(x, scalar_type(to))
    }

    /// An integer, extended or cut.
    pub(in crate::cpu) fn resize_scalar(&mut self, x: Value, signed: bool, to: Type) -> Value {
        match self.type_of(x).bytes() {
            from if from == to.bytes() => x,
            from if from > to.bytes() => self.ins().ireduce(to, x),
            _ if signed => self.ins().sextend(to, x),
            _ => self.ins().uextend(to, x),
        }
    }
}
