//! Arithmetic: once for the gang where the result has a stride, and else on packs.

use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;
use trilby_ir::{BinaryOp, CompareOp, Constant, Inst, InstData, Op, Scalar};
use trilby_passes::analysis::integers::Affine;

use super::Widener;
use super::lanes::Lanes;
use crate::cpu::select::Pack;

/// The largest constant that is kept apart from an index.
const MAX_OFFSET: i64 = 1 << 20;

impl Widener<'_> {
    pub(super) fn operation(&mut self, inst: Inst) -> Lanes {
        let data = &self.function[inst];
        let operands: SmallVec<[Lanes; 4]> =
            data.operands.iter().map(|&value| self.get(value)).collect();
        let result = data.results[0];
        match data.op {
            Op::Construct(_) => return Lanes::Vector(operands.into_vec()),
            Op::Extract(member) => return operands[0].members()[member as usize].clone(),
            Op::Unspecified(ref ty) => {
                let zero = Lanes::Constant(Constant::zero(self.function.scalar(result)));
                return Lanes::of_members(vec![zero; ty.lane_count() as usize]);
            }
            _ => {}
        }
        let Some(stride) = self.uniformity.get(result).stride() else {
            return Lanes::Varying(self.on_packs(data, &operands));
        };
        if self.uniformity.is_guarded(inst)
            && let Some(first) = self.guard(data, &operands)
        {
            return self.shaped_as(result, first);
        }
        self.with_offset(data, stride).unwrap_or_else(|| {
            let first = self.on_first_lane(data, &operands);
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
        let mut sum = None;
        for (base, factor) in bases {
            sum = Some(match (sum, factor) {
                (Some(sum), -1) => self.select.ins().isub(sum, base),
                (None, -1) => self.select.ins().ineg(base),
                (None, _) => self.select.times(base, factor),
                (Some(sum), _) => {
                    let term = self.select.times(base, factor);
                    self.select.ins().iadd(sum, term)
                }
            });
        }
        Some(Lanes::Affine { base: sum?, offset: offset as i32, stride })
    }

    fn on_first_lane(&mut self, data: &InstData, operands: &[Lanes]) -> ir::Value {
        let ty = self.function.scalar(data.operands[0]);
        let x: SmallVec<[ir::Value; 3]> =
            operands.iter().map(|operand| self.first(operand)).collect();
        match data.op {
            Op::Unary(op) => self.select.unary_scalar(op, ty, x[0]),
            Op::Binary(op) => {
                let known = self.known(&operands[1]);
                self.select.binary_scalar(op, ty, (x[0], x[1]), known)
            }
            Op::Compare(op) => self.select.compare_scalar(op, ty, x[0], x[1]),
            Op::MulAdd => self.select.ins().fma(x[0], x[1], x[2]),
            Op::Cast(to) => self.select.cast_scalar(ty, to, x[0]),
            Op::Bitcast(to) => self.select.bitcast_scalar(to, x[0]),
            Op::Select => self.select.choose(x[0], x[1], x[2]),
            ref op => unreachable!("the core has no {op:?}"),
        }
    }

    fn on_packs(&mut self, data: &InstData, operands: &[Lanes]) -> Pack {
        let types = data.operands.iter().map(|&value| self.function.scalar(value));
        let types: SmallVec<[Scalar; 3]> = types.collect();
        if let Op::Binary(op) = data.op {
            return self.binary_packs(op, types[0], &operands[0], &operands[1]);
        }
        let x: SmallVec<[Pack; 3]> =
            types.iter().zip(operands).map(|(&ty, x)| self.pack(ty, x)).collect();
        match data.op {
            Op::Unary(op) => self.select.unary(op, types[0], &x[0]),
            Op::Compare(op) => self.select.compare(op, types[0], &x[0], &x[1]),
            Op::MulAdd => self.select.mul_add(&x[0], &x[1], &x[2]),
            Op::Cast(to) => self.select.cast(types[0], to, &x[0]),
            Op::Bitcast(to) => self.select.bitcast(to, &x[0]),
            Op::Select => self.select.blend(types[1], &x[0], &x[1], &x[2]),
            ref op => unreachable!("the core has no {op:?}"),
        }
    }

    fn binary_packs(&mut self, op: BinaryOp, ty: Scalar, a: &Lanes, b: &Lanes) -> Pack {
        let (a, b) = if op.commutes(ty) && a.is_uniform() { (b, a) } else { (a, b) };
        let (known, a, b) = (self.known(b), self.pack(ty, a), self.pack(ty, b));
        self.select.binary(op, ty, (&a, &b), known)
    }

    /// `a op b`, which is uniform if both are, and else varying.
    pub(super) fn binary(&mut self, op: BinaryOp, ty: Scalar, a: &Lanes, b: &Lanes) -> Lanes {
        if !(a.is_uniform() && b.is_uniform()) {
            return Lanes::Varying(self.binary_packs(op, ty, a, b));
        }
        let (operands, known) = ((self.first(a), self.first(b)), self.known(b));
        Lanes::uniform(self.select.binary_scalar(op, ty, operands, known))
    }

    /// `a op b`, which is uniform if both are, and else varying.
    pub(super) fn compare(&mut self, op: CompareOp, ty: Scalar, a: &Lanes, b: &Lanes) -> Lanes {
        if a.is_uniform() && b.is_uniform() {
            let (a, b) = (self.first(a), self.first(b));
            return Lanes::uniform(self.select.compare_scalar(op, ty, a, b));
        }
        let (a, b) = (self.pack(ty, a), self.pack(ty, b));
        Lanes::Varying(self.select.compare(op, ty, &a, &b))
    }

    /// `x as to`, which keeps a stride where the integer does not grow.
    pub(super) fn cast(&mut self, from: Scalar, to: Scalar, x: &Lanes) -> Lanes {
        match x.stride() {
            _ if from == to => x.clone(),
            Some(stride)
                if stride == 0 || (to.is_int() && (4..=from.size()).contains(&to.size())) =>
            {
                let first = self.first(x);
                Lanes::Affine { base: self.select.cast_scalar(from, to, first), offset: 0, stride }
            }
            _ => {
                let x = self.pack(from, x);
                Lanes::Varying(self.select.cast(from, to, &x))
            }
        }
    }
}
