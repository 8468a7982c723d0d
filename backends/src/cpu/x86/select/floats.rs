//! Arithmetic on floats, whether they are vectors or scalars.

use iced_x86::Mnemonic::{self, *};
use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::emitter::{Input, imm};
use super::{Pack, Selector};
use crate::cpu::graph::{InstData, Value};
use crate::cpu::vir::{Op, Type};

/// The multiply-adds: by whether the product and the addend are negated, then by type, and then in
/// the operand orders 231, 213 and 132.
pub(in crate::cpu::x86) const FUSED: [[[Mnemonic; 3]; 4]; 4] = [
    [
        [Vfmadd231ps, Vfmadd213ps, Vfmadd132ps],
        [Vfmadd231pd, Vfmadd213pd, Vfmadd132pd],
        [Vfmadd231ss, Vfmadd213ss, Vfmadd132ss],
        [Vfmadd231sd, Vfmadd213sd, Vfmadd132sd],
    ],
    [
        [Vfmsub231ps, Vfmsub213ps, Vfmsub132ps],
        [Vfmsub231pd, Vfmsub213pd, Vfmsub132pd],
        [Vfmsub231ss, Vfmsub213ss, Vfmsub132ss],
        [Vfmsub231sd, Vfmsub213sd, Vfmsub132sd],
    ],
    [
        [Vfnmadd231ps, Vfnmadd213ps, Vfnmadd132ps],
        [Vfnmadd231pd, Vfnmadd213pd, Vfnmadd132pd],
        [Vfnmadd231ss, Vfnmadd213ss, Vfnmadd132ss],
        [Vfnmadd231sd, Vfnmadd213sd, Vfnmadd132sd],
    ],
    [
        [Vfnmsub231ps, Vfnmsub213ps, Vfnmsub132ps],
        [Vfnmsub231pd, Vfnmsub213pd, Vfnmsub132pd],
        [Vfnmsub231ss, Vfnmsub213ss, Vfnmsub132ss],
        [Vfnmsub231sd, Vfnmsub213sd, Vfnmsub132sd],
    ],
];

/// The entry of `table` for vectors of `f32` or of `f64`, or for a scalar of either.
pub(super) fn by_type<T: Copy>(table: [T; 4], ty: Type) -> T {
    table[usize::from(ty.lane == Scalar::F64) + 2 * usize::from(!ty.is_vector())]
}

impl Selector<'_> {
    pub(super) fn on_floats(&mut self, data: &InstData<Op>) -> Pack {
        let (ty, x) = (self.source.ty(data.results[0]), &data.args[..]);
        let table = match data.op {
            Op::Unary(op, _) => return self.unary_float(op, ty, x[0]),
            Op::MulAdd => return self.mul_add(ty, [x[0], x[1], x[2]]),
            Op::Binary(BinaryOp::Add, _) => [Vaddps, Vaddpd, Vaddss, Vaddsd],
            Op::Binary(BinaryOp::Sub, _) => [Vsubps, Vsubpd, Vsubss, Vsubsd],
            Op::Binary(BinaryOp::Mul, _) => [Vmulps, Vmulpd, Vmulss, Vmulsd],
            Op::Binary(BinaryOp::Div, _) => [Vdivps, Vdivpd, Vdivss, Vdivsd],
            _ => unreachable!("the operation is not on floats"),
        };
        self.pairwise(by_type(table, ty), x[0], x[1])
    }

    /// One instruction for each pair of registers.
    pub(super) fn pairwise(&mut self, mnemonic: Mnemonic, a: Value, b: Value) -> Pack {
        let (a, b) = (self.pack(a), self.pack(b));
        self.out.zip(&a, &b, |out, a, b| out.binary(mnemonic, a, b))
    }

    fn unary_float(&mut self, op: UnaryOp, ty: Type, x: Value) -> Pack {
        // The immediate of a rounding has its direction, and 8 for no exception.
        let round = match self.out.features.avx512 {
            true => [Vrndscaleps, Vrndscalepd, Vrndscaless, Vrndscalesd],
            false => [Vroundps, Vroundpd, Vroundss, Vroundsd],
        };
        let (x, size, sign) = (self.pack(x), ty.lane.size(), 1 << (ty.lane.bits() - 1));
        let (table, immediate) = match (op, self.out.features.avx512) {
            (UnaryOp::Neg, _) => {
                return self.out.map(&x, |out, x| out.logic_with(Vpxor, size, x, sign));
            }
            (UnaryOp::Abs, _) => {
                return self.out.map(&x, |out, x| out.logic_with(Vpand, size, x, sign - 1));
            }
            (UnaryOp::Floor, _) => (round, Some(9)),
            (UnaryOp::Ceil, _) => (round, Some(10)),
            (UnaryOp::Trunc, _) => (round, Some(11)),
            (UnaryOp::Sqrt, _) => ([Vsqrtps, Vsqrtpd, Vsqrtss, Vsqrtsd], None),
            (UnaryOp::RecipEstimate, true) => ([Vrcp14ps, Vrcp14pd, Vrcp14ss, Vrcp14sd], None),
            (UnaryOp::RsqrtEstimate, true) => {
                ([Vrsqrt14ps, Vrsqrt14pd, Vrsqrt14ss, Vrsqrt14sd], None)
            }
            (UnaryOp::RecipEstimate, false) => ([Vrcpps, INVALID, Vrcpss, INVALID], None),
            (UnaryOp::RsqrtEstimate, false) => ([Vrsqrtps, INVALID, Vrsqrtss, INVALID], None),
            _ => unreachable!("the core has no `{op}` on floats"),
        };
        self.out.map(&x, |out, x| {
            // A scalar instruction takes its other lanes from one more operand.
            let sources = std::iter::repeat_n(x.into(), if ty.is_vector() { 1 } else { 2 });
            let inputs: Vec<Input> = sources.chain(immediate.map(imm)).collect();
            out.op(by_type(table, ty), x.bytes, &inputs)
        })
    }

    fn mul_add(&mut self, ty: Type, operands: [Value; 3]) -> Pack {
        let [(a, negates_a), (b, negates_b), (c, negates_c)] = operands.map(|x| {
            let opposite = self.source.opposite(x);
            (self.pack(opposite.unwrap_or(x)), opposite.is_some())
        });
        let signs = 2 * usize::from(negates_a != negates_b) + usize::from(negates_c);
        let mnemonic = by_type(FUSED[signs], ty)[0];
        (0..a.len())
            .map(|at| self.out.tied(mnemonic, c[at], &[a[at].into(), b[at].into()]))
            .collect()
    }

    /// `if a < b { a } else { b }` is just what x86 calls a minimum, with NaN and zeros too.
    pub(super) fn float_extreme(&mut self, condition: Value, a: Value, b: Value) -> Option<Pack> {
        let (Op::Compare(op, Scalar::F32 | Scalar::F64), &[left, right]) =
            self.source.source(condition)?
        else {
            return None;
        };
        let lane = self.source.ty(a).lane;
        let is_same = |x: Value, y: Value| {
            let [x_is, y_is] = [x, y].map(|x| self.source.constant(lane, x));
            x == y || (x_is.is_some() && x_is == y_is && self.source.ty(x) == self.source.ty(y))
        };
        let op = match () {
            _ if is_same(left, a) && is_same(right, b) => op,
            _ if is_same(left, b) && is_same(right, a) => op.swapped(),
            _ => return None,
        };
        let table = match op {
            CompareOp::Lt => [Vminps, Vminpd, Vminss, Vminsd],
            CompareOp::Gt => [Vmaxps, Vmaxpd, Vmaxss, Vmaxsd],
            _ => return None,
        };
        Some(self.pairwise(by_type(table, self.source.ty(a)), a, b))
    }
}
