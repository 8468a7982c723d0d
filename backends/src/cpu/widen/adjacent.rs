//! Accesses to the adjacent parts of consecutive elements, done as whole vectors.

use std::mem::take;

use rustc_hash::FxHashMap;
use trilby_ir::{Inst, InstData, Op, Value};
use trilby_passes::analysis::integers::Affine;

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::graph::Values;
use crate::cpu::vir::{Place, Pointer, Type};

/// The most parts of an element that are put together by shuffles.
const MAX_PARTS: i64 = 16;

/// The most operations that are done on vectors as they lie in memory.
const MAX_FLAT_OPERATIONS: u32 = 64;

/// A store by all lanes, which waits for those to the other parts of its elements.
pub(super) struct Part {
    pub(super) origin: Value,
    pub(super) index: Affine,
    /// The bytes that each step of the index moves by, and those that the first is from the origin.
    pub(super) scale: i64,
    pub(super) offset: i64,
    pub(super) place: Place,
    pub(super) vector: Wide,
}

#[derive(Default)]
pub(super) struct Adjacent {
    /// The stores that are waiting, in the order of memory.
    parts: Vec<Part>,
    /// Consecutive `float4`s and their like that have been loaded, in *flat* form: as they lay in memory.
    flat_loads: FxHashMap<Value, Values>,
    /// The members that the leader of each group of loads has loaded.
    pub(super) groups: FxHashMap<Inst, Vec<Wide>>,
}

impl Widener<'_> {
    pub(super) fn store_part(&mut self, part: Part) {
        let (ty, stride) =
            (self.builder.ty(part.vector), part.place.indices.is_none().then_some(part.place.step));
        let size = i64::from(ty.lane.size());
        let follows = |last: &Part| {
            let start = |part: &Part| part.index.constant * part.scale + part.offset;
            (last.origin, &last.index.terms, last.scale)
                == (part.origin, &part.index.terms, part.scale)
                && self.builder.ty(last.vector) == ty
                && start(last) + size == start(&part)
        };
        if !self.adjacent.parts.last().is_some_and(follows) {
            self.store_parts();
        }
        self.adjacent.parts.push(part);
        let count = self.adjacent.parts.len() as i64;
        if count == MAX_PARTS || stride.is_some_and(|stride| (count + 1) * size > stride.abs()) {
            self.store_parts();
        }
    }

    /// Has `widen` do `next`. The stores that are waiting come first, unless it cannot tell whether they have.
    pub(super) fn beside_parts(&mut self, next: &InstData, widen: impl FnOnce(&mut Self)) {
        let Some(origin) = self.adjacent.parts.first().map(|part| part.origin) else {
            return widen(self);
        };
        let (function, regions) = (self.function, next.op.regions());
        let is_blind = |inst: &InstData| {
            (!inst.op.has_effect() || matches!(inst.op, Op::Check(_)))
                && inst.base() != Some(origin)
        };
        let mut inside = regions.iter().flat_map(|&region| function.walk(region));
        // A store decides for itself.
        let may_wait = matches!(next.op, Op::Store(_))
            || (is_blind(next) && inside.all(|inst| is_blind(&function[inst])));
        if !may_wait {
            self.store_parts();
        }
        // The stores that wait are set aside, or the end of an inner region would emit them there.
        let outside = if regions.is_empty() { Vec::new() } else { take(&mut self.adjacent.parts) };
        widen(self);
        self.adjacent.parts.extend(outside);
    }

    pub(super) fn store_parts(&mut self) {
        let parts = take(&mut self.adjacent.parts);
        if let Some(first) = parts.first() {
            let members: Values = parts.iter().map(|part| part.vector).collect();
            self.builder.store_members(&members, first.place);
        }
    }

    /// Loads `value` in flat form too, in case that is all that it is needed in.
    pub(super) fn load_flat(&mut self, value: Value, first: Pointer) {
        let ty = Type::new(self.function.scalar(value), self.gang.lanes);
        let chunks = 0..self.function.ty(value).lane_count();
        let flat = chunks.map(|at| self.builder.load(ty, first.plus(at * ty.bytes()))).collect();
        self.adjacent.flat_loads.insert(value, flat);
    }

    /// Stores `value` if each member is computed alike from flat loads, so that nothing needs to be
    /// shuffled. Gives whether it is.
    pub(super) fn store_flat(&mut self, value: Value, first: Pointer) -> bool {
        let made = self.function.producer(value).filter(|inst| matches!(inst.op, Op::Construct(_)));
        // A barrier may stand between the operations.
        let mut budget = if self.plan.cooperates { 0 } else { MAX_FLAT_OPERATIONS };
        let Some(flat) = made.and_then(|made| self.flat(&made.operands, &mut budget)) else {
            return false;
        };
        for (chunk, at) in flat.into_iter().zip(0..) {
            self.builder.store(chunk, first.plus(at * self.builder.ty(chunk).bytes()));
        }
        true
    }

    fn flat(&mut self, members: &[Value], budget: &mut u32) -> Option<Values> {
        *budget = budget.checked_sub(1)?;
        let (function, ty) = (self.function, self.function.scalar(members[0]));
        if members.iter().all(|&member| member == members[0]) {
            let lanes = Some(self.get(members[0])).filter(Lanes::is_uniform)?;
            return Some(Values::from_elem(self.vector(&lanes), members.len()));
        }
        let insts: Vec<&InstData> =
            members.iter().map(|&member| function.producer(member)).collect::<Option<_>>()?;
        let (op, operands) = (&insts[0].op, &insts[0].operands);
        if let Op::Extract(_) = op {
            let is_in_order = insts
                .iter()
                .zip(0..)
                .all(|(inst, at)| inst.op == Op::Extract(at) && inst.operands == *operands);
            let is_whole = function.ty(operands[0]).member_count() as usize == members.len();
            let flat = self.adjacent.flat_loads.get(&operands[0]);
            return flat.filter(|_| is_in_order && is_whole).cloned();
        }
        let is_lanewise = ty.is_float() && matches!(op, Op::Unary(_) | Op::Binary(_) | Op::MulAdd);
        (is_lanewise && insts.iter().all(|inst| inst.op == *op)).then_some(())?;
        let column = |at: usize| {
            self.flat(&insts.iter().map(|inst| inst.operands[at]).collect::<Vec<_>>(), budget)
        };
        let columns: Vec<Values> = (0..operands.len()).map(column).collect::<Option<_>>()?;
        let chunk = |at: usize| {
            self.arithmetic(insts[0], &columns.iter().map(|flat| flat[at]).collect::<Values>())
        };
        Some((0..members.len()).map(chunk).collect())
    }
}
