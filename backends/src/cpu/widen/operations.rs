//! Arithmetic: once for the gang where the result has a stride, and else on vectors.

use smallvec::SmallVec;
use trilby_ir::{BinaryOp, Inst, InstData, Op, Scalar};
use trilby_passes::analysis::integers::Affine;

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::graph::Values;
use crate::cpu::vir::{self, Type};

/// The largest constant that is kept apart from an index.
const MAX_OFFSET: i64 = 1 << 20;

impl Widener<'_> {
    pub(super) fn operation(&mut self, inst: Inst) -> Lanes {
        let data = &self.function[inst];
        let (operands, result) = (self.get_all(&data.operands), data.results[0]);
        match data.op {
            Op::Construct(_) => return Lanes::Members(operands),
            Op::Extract(member) => return operands[0].members()[member as usize].clone(),
            Op::Unspecified(ref ty) => {
                let zero = self.builder.zero(Type::scalar(self.function.scalar(result)));
                return Lanes::of_members(vec![Lanes::uniform(zero); ty.lane_count() as usize]);
            }
            _ => {}
        }
        let Some(stride) = self.uniformity.get(result).stride() else {
            let vectors: Values = operands.iter().map(|operand| self.vector(operand)).collect();
            return Lanes::Varying(self.arithmetic(data, &vectors));
        };
        if self.uniformity.is_guarded(inst)
            && let Some(first) = self.guard(data, &operands)
        {
            return self.shaped_as(result, first);
        }
        self.with_offset(data, stride).unwrap_or_else(|| {
            let firsts: Values = operands.iter().map(|operand| self.first(operand)).collect();
            let first = self.arithmetic(data, &firsts);
            self.shaped_as(result, first)
        })
    }

    /// An `i32` that is affine in its operands, with its constant part still apart.
    fn with_offset(&mut self, data: &InstData, stride: i32) -> Option<Lanes> {
        (self.function.scalar(data.results[0]) == Scalar::I32).then_some(())?;
        let Affine { mut terms, constant: mut offset } = Affine::of_operation(self.function, data)?;
        // What is subtracted comes last, so that it need not be negated.
        terms.sort_by_key(|&(value, factor)| (factor < 0, value != data.operands[0]));
        let mut bases = SmallVec::<[_; 2]>::new();
        for (value, factor) in terms {
            let Lanes::Affine { base, offset: own, .. } = self.get(value) else { return None };
            offset += factor * i64::from(own);
            bases.push((base, factor));
        }
        (offset.abs() <= MAX_OFFSET).then_some(())?;
        let mut base = self.builder.constant(0);
        for (term, factor) in bases {
            let (op, factor) =
                if factor < 0 { (BinaryOp::Sub, -factor) } else { (BinaryOp::Add, factor) };
            let term = self.builder.with(BinaryOp::Mul, Scalar::I32, term, factor);
            base = self.builder.combine(op, base, term);
        }
        Some(Lanes::Affine { base, offset: offset as i32, stride })
    }

    /// The operation of `data` on `x`, which stand for its operands.
    pub(super) fn arithmetic(&mut self, data: &InstData, x: &[Wide]) -> Wide {
        let (ty, builder) = (self.function.scalar(data.operands[0]), &mut self.builder);
        match data.op {
            Op::Unary(op) => builder.unary(op, ty, x[0]),
            Op::Binary(op) => builder.binary(op, ty, x[0], x[1]),
            Op::Compare(op) => builder.compare(op, ty, x[0], x[1]),
            Op::MulAdd => builder.lanewise(vir::Op::MulAdd, x, ty),
            Op::Cast(to) => builder.cast(ty, to, x[0]),
            Op::Bitcast(to) => builder.bitcast(to, x[0]),
            Op::Select => builder.select(x[0], x[1], x[2]),
            ref op => unreachable!("the core has no {op:?}"),
        }
    }
}
