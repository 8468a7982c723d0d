//! Comparisons, which make masks, and blends, which use them.

use iced_x86::Mnemonic::*;
use trilby_ir::{BinaryOp, CompareOp, Scalar};

use super::emitter::{Emitter, Input, Reg, by_size, class, imm};
use super::floats::by_type;
use super::masks::{EQUAL, Mask, all_bits};
use super::{Pack, Selector};
use crate::cpu::graph::Value;
use crate::cpu::vir::Op;
use crate::cpu::x86::inst::{Class, Constraint, Draft, Step};

/// The bit of a comparison's immediate that negates it.
const NEGATED: u8 = 4;

impl Selector<'_> {
    /// `a op b` or its negation, in the lanes of `within` if there is that. Only AVX-512 takes one.
    pub(super) fn compare(
        &mut self,
        op: CompareOp,
        ty: Scalar,
        operands: [Value; 2],
        is_negated: bool,
        within: Option<Value>,
    ) -> Mask {
        let (whole, size) = (self.source.ty(operands[0]), ty.size());
        let tested = self.tested_bits(op, ty, operands);
        let (shape, [a, b]) = (self.shape(whole), tested.unwrap_or(operands).map(|x| self.pack(x)));
        let mnemonic = match ty {
            _ if tested.is_some() => match (op == CompareOp::Ne) != is_negated {
                true => by_size([Vptestmb, Vptestmw, Vptestmd, Vptestmq], size),
                false => by_size([Vptestnmb, Vptestnmw, Vptestnmd, Vptestnmq], size),
            },
            _ if ty.is_float() => by_type([Vcmpps, Vcmppd, Vcmpss, Vcmpsd], whole),
            _ if !self.out.features.avx512 => {
                let mask = self.out.compare_integers(op, ty, &a, &b);
                return Mask { shape, is_inverted: mask.1 != is_negated, parts: mask.0 };
            }
            _ if ty.is_signed() => by_size([Vpcmpb, Vpcmpw, Vpcmpd, Vpcmpq], size),
            _ => by_size([Vpcmpub, Vpcmpuw, Vpcmpud, Vpcmpuq], size),
        };
        let predicate = match op {
            CompareOp::Eq => 0,
            CompareOp::Lt => 1,
            CompareOp::Le => 2,
            CompareOp::Ne => NEGATED,
            // Unlike the negations of the others, these fail on NaN.
            CompareOp::Ge if ty.is_float() => 13,
            CompareOp::Gt if ty.is_float() => 14,
            CompareOp::Ge => 1 | NEGATED,
            CompareOp::Gt => 2 | NEGATED,
        } ^ if is_negated { NEGATED } else { 0 };
        let avx512 = self.out.features.avx512;
        let within = within.map(|mask| self.set_lanes(mask, size)).or_else(|| {
            let has_spare_lanes = avx512 && whole.is_vector() && shape.filled() < shape.bytes;
            has_spare_lanes.then(|| [self.out.constant_mask(all_bits(shape.lanes))][..].into())
        });
        let part = |at: usize| {
            let inputs =
                &[a[at].into(), b[at].into(), imm(predicate)][..3 - usize::from(tested.is_some())];
            if !avx512 {
                return self.out.op(mnemonic, shape.bytes, inputs);
            }
            let mask = within.as_ref().map(|parts| (parts[at].register, false));
            self.out.one(
                Draft::pure([Step { mask, ..Emitter::step(mnemonic, 8, inputs) }]),
                Class::Mask,
                8,
            )
        };
        Mask { parts: (0..shape.count).map(part).collect(), shape, is_inverted: false }
    }

    /// If the comparison is `a & b == 0` or its negation, which AVX-512 does in one, those two.
    fn tested_bits(
        &self,
        op: CompareOp,
        ty: Scalar,
        [left, right]: [Value; 2],
    ) -> Option<[Value; 2]> {
        let (Op::Binary(BinaryOp::And, _), &[a, b]) = self.absorbable(left)? else { return None };
        let is_zero = self.source.constant(ty, right)?.bits() == 0;
        (is_zero && self.out.features.avx512 && matches!(op, CompareOp::Eq | CompareOp::Ne))
            .then_some([a, b])
    }

    /// `mask & within` as one comparison, if AVX-512 can do that and nothing else needs `mask`.
    pub(super) fn compared(&mut self, mask: Value, within: Option<Value>) -> Option<Mask> {
        (self.out.features.avx512 && (within.is_none() || self.absorbable(mask).is_some()))
            .then_some(())?;
        let opposite = self.source.negated(mask);
        let (Op::Compare(op, ty), &[a, b]) = self.absorbable(opposite.unwrap_or(mask))? else {
            return None;
        };
        let is_ready = |mask| {
            self.masks[mask].as_ref().is_none_or(|it| it.shape.size == ty.size() && !it.is_inverted)
        };
        within
            .is_none_or(is_ready)
            .then(|| self.compare(op, ty, [a, b], opposite.is_some(), within))
    }

    /// `a` where `condition` holds, and `b` elsewhere, on vectors or on floats.
    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Pack {
        if let Some(extreme) = self.float_extreme(condition, a, b) {
            return extreme;
        }
        let ty = self.source.ty(a);
        let mask = self.mask(condition, ty.lane.size());
        let (set, clear) = if mask.is_inverted { (b, a) } else { (a, b) };
        let [on_set, on_clear] = [set, clear].map(|x| {
            let is_zero = self.source.constant(ty.lane, x).is_some_and(|it| it.bits() == 0);
            (!is_zero).then(|| self.pack(x))
        });
        let mask = Mask { is_inverted: false, ..mask };
        let masked = on_set.as_ref().filter(|_| self.takes_mask(set)).and_then(|pack| {
            let each = |at: usize| {
                self.out.masked(pack[at], mask.parts[at], on_clear.as_ref().map(|it| it[at]))
            };
            (0..pack.len()).map(each).collect()
        });
        masked.unwrap_or_else(|| self.out.blend(&mask, on_set.as_ref(), on_clear.as_ref()))
    }

    /// Whether the last instruction for `x` works on lanes of its size, and could do a blend as well.
    fn takes_mask(&self, x: Value) -> bool {
        use BinaryOp::*;
        let fits = match self.absorbable(x) {
            Some((Op::Binary(And | Or | Xor, ty), _)) => ty.size() >= 4,
            Some((Op::Binary(op, _), _)) => matches!(op, Add | Sub | Mul | Min | Max | Shl | Shr),
            _ => false,
        };
        fits && self.out.features.avx512 && self.source.ty(x).is_vector()
    }
}

impl Emitter {
    /// AVX2's, which has only `==` and a signed `>`. Gives the parts, and whether they are inverted.
    fn compare_integers(&mut self, op: CompareOp, ty: Scalar, a: &Pack, b: &Pack) -> (Pack, bool) {
        use CompareOp::*;
        let size = ty.size();
        let parts = match op {
            Eq | Ne => self.zip(a, b, |out, a, b| out.binary(by_size(EQUAL, size), a, b)),
            Lt | Ge => return self.compare_integers(op.swapped(), ty, b, a),
            _ if ty.is_unsigned() && size < 8 => {
                let least =
                    self.zip(a, b, |out, a, b| out.binary(out.simple(BinaryOp::Min, ty), a, b));
                return self.compare_integers(if op == Le { Eq } else { Ne }, ty, a, &least);
            }
            _ => self.zip(a, b, |out, a, b| {
                let [a, b] = [a, b]
                    .map(|x| if ty.is_signed() { x } else { out.logic_with(Vpxor, 8, x, 1 << 63) });
                out.binary(by_size([Vpcmpgtb, Vpcmpgtw, Vpcmpgtd, Vpcmpgtq], size), a, b)
            }),
        };
        (parts, matches!(op, Ne | Le))
    }

    /// The instruction that gives `x` again, but under `mask`. The other lanes are those of `rest`,
    /// or else 0.
    fn masked(&mut self, x: Reg, mask: Reg, rest: Option<Reg>) -> Option<Reg> {
        let mut draft = self.producer(x).filter(|draft| draft.constraints.is_empty())?;
        draft.steps[0].mask = Some((mask.register, rest.is_none()));
        draft.constraints.extend(rest.map(|rest| Constraint::Tied(rest.register)));
        Some(self.one(draft, class(x.bytes), x.bytes))
    }

    /// `a` where `mask` is set, and `b` elsewhere. `None` stands for zeros.
    pub(super) fn blend(&mut self, mask: &Mask, a: Option<&Pack>, b: Option<&Pack>) -> Pack {
        let (a, b) = if mask.is_inverted { (b, a) } else { (a, b) };
        let (size, bytes, avx512) = (mask.shape.size, mask.shape.bytes, self.features.avx512);
        let part = |at: usize| {
            let (mask, [a, b]) =
                (mask.parts[at], [a, b].map(|pack| pack.map(|pack| pack[at].sized(bytes))));
            let mut or_zeros = |x: Option<Reg>| -> Input {
                x.unwrap_or_else(|| self.literal(4, bytes, |_| 0)).into()
            };
            let mut step = match (a, b) {
                (Some(a), None) if avx512 => Emitter::step(by_size(MOVE, size), bytes, &[a.into()]),
                (Some(a), None) => Emitter::step(Vpand, bytes, &[mask.into(), a.into()]),
                (None, Some(b)) if !avx512 => {
                    Emitter::step(Vpandn, bytes, &[mask.into(), b.into()])
                }
                _ if avx512 => {
                    let mnemonic = by_size([Vpblendmb, Vpblendmw, Vpblendmd, Vpblendmq], size);
                    Emitter::step(mnemonic, bytes, &[or_zeros(b), or_zeros(a)])
                }
                _ => {
                    let mnemonic = by_size([Vpblendvb, Vpblendvb, Vblendvps, Vblendvpd], size);
                    Emitter::step(mnemonic, bytes, &[or_zeros(b), or_zeros(a), mask.into()])
                }
            };
            step.mask = avx512.then_some((mask.register, a.is_some() && b.is_none()));
            self.one(Draft::pure([step]), class(bytes), bytes)
        };
        (0..mask.parts.len()).map(part).collect()
    }
}

/// AVX-512's moves, whose masks are for lanes of each size.
pub(super) const MOVE: [iced_x86::Mnemonic; 4] = [Vmovdqu8, Vmovdqu16, Vmovdqu32, Vmovdqu64];
