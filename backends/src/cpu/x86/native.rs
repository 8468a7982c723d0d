//! Which operations of the vector IR this selector has instructions for.

use trilby_ir::{AtomicOp, BinaryOp, Scalar, UnaryOp};

use super::Features;
use crate::cpu::graph::{Graph, InstData};
use crate::cpu::legalise::Native;
use crate::cpu::vir::{Known, Op, Place, Type};

impl Features {
    /// Whether one instruction can reach a register of `ty`s at the indices of `place`.
    pub(super) fn has_indexed(self, graph: &Graph<Op>, place: Place, ty: Type) -> bool {
        place.indices.is_some_and(|indices| graph.ty(indices).lane == Scalar::I32)
            && ty.lane.size() >= 4
            && matches!(place.step, 1 | 2 | 4 | 8)
    }

    fn has_masked(self, graph: &Graph<Op>, inst: &InstData<Op>, place: Place) -> bool {
        let members = inst.access().map_or(&[][..], |(_, stored)| stored);
        let (is_load, members) = (members.is_empty(), [members, &inst.results].concat());
        let ty = graph.ty(members[0]);
        match place.indices {
            None => {
                let size = ty.lane.size();
                members.len() == 1 && place.step == size.into() && (self.avx512 || size >= 4)
            }
            Some(_) if is_load => {
                self.fast_gathers && members.len() < 3 && self.has_indexed(graph, place, ty)
            }
            // Members that went one after another would not keep the order of the lanes.
            Some(_) => self.avx512 && members.len() == 1 && self.has_indexed(graph, place, ty),
        }
    }
}

impl Native for Features {
    fn has(&self, graph: &Graph<Op>, inst: &InstData<Op>) -> bool {
        let known = |ty| graph.known(ty, inst.args[1]);
        match inst.op {
            _ if let Some((place, _)) = inst.access() => {
                place.mask.is_none() || self.has_masked(graph, inst, place)
            }
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr, ty @ (Scalar::I16 | Scalar::U16))
                if !matches!(known(ty), Known::Nothing) =>
            {
                true
            }
            Op::Binary(op, ty)
                if op.divides(ty) && matches!(known(ty), Known::Constant(by) if by.as_bool()) =>
            {
                false
            }
            op => inst.args.first().is_none_or(|&first| self.has_on(op, graph.ty(first))),
        }
    }

    fn has_on(&self, op: Op, first: Type) -> bool {
        use {BinaryOp::*, UnaryOp::*};
        let (is_vector, size) = (first.is_vector(), first.lane.size());
        match op {
            Op::Binary(op, ty) if op.divides(ty) => !is_vector && ty.is_unsigned() && size >= 4,
            Op::Binary(Min | Max, ty) if ty.is_float() => false,
            Op::Unary(Abs, ty) if ty.is_int() && !is_vector => false,
            Op::Atomic(AtomicOp::Add, ty, _) => ty.is_int(),
            Op::Atomic(op, ..) => matches!(op, AtomicOp::Swap | AtomicOp::CompareExchange),
            Op::Cast(from, to) if from.is_float() && to.is_int() => false,
            Op::Cast(from, to) if from.is_int() && to.is_float() => {
                (is_vector && self.avx512 && size >= 4)
                    || from == Scalar::I32
                    || (!is_vector && from == Scalar::I64)
            }
            _ if !is_vector => true,
            Op::Shuffle => {
                let limit = self.vectors().table_bytes[size.ilog2() as usize];
                first.bytes() <= 2 * limit
            }
            Op::MulHigh => size == 4,
            Op::Binary(Mul | Shl | Shr, _) if size == 1 => false,
            Op::Binary(Shl | Shr, _) if size == 2 => self.avx512,
            Op::Binary(Shr, Scalar::I64) | Op::Unary(LeadingZeros, _) => self.avx512,
            Op::Binary(Min | Max, _) | Op::Unary(Abs, Scalar::I64) if size == 8 => self.avx512,
            Op::Unary(CountOnes, _) => self.vbmi,
            Op::Unary(TrailingZeros, _) => false,
            _ => true,
        }
    }

    fn page_bytes(&self) -> Option<u32> {
        Some(4096)
    }
}
