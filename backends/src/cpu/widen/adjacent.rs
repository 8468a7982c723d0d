//! Stores to the adjacent parts of consecutive elements, done as whole registers.

use cranelift_codegen::ir;
use rustc_hash::FxHashMap;
use trilby_ir::{InstData, Op, Scalar, Value};

use super::Widener;
use super::lanes::Lanes;
use crate::cpu::select::{Known, Pack, Pointer};

/// The most parts of an element that are put together by shuffles.
const MAX_PARTS: i64 = 4;

/// The most operations that are done on vectors as they lie in memory.
const MAX_FLAT_OPERATIONS: u32 = 64;

/// A store by all lanes, which waits for those to the other parts of its elements.
pub(super) struct Part {
    /// What the stores to one element have in common: the origin, the base of the index, the
    /// bytes from one lane to the next, and the type.
    pub(super) key: (Value, ir::Value, i64, Scalar),
    pub(super) first: Pointer,
    pub(super) pack: Pack,
}

#[derive(Default)]
pub(super) struct Adjacent {
    /// The stores that are waiting, in the order of memory.
    parts: Vec<Part>,
    /// Consecutive vectors that have been loaded, as they lay in memory.
    flat_loads: FxHashMap<Value, Pack>,
}

impl Adjacent {
    /// Notes that `flat` holds the vector `loaded` of all lanes, in the order of memory.
    pub(super) fn note_flat_load(&mut self, loaded: Value, flat: Pack) {
        self.flat_loads.insert(loaded, flat);
    }
}

impl Widener<'_> {
    pub(super) fn store_part(&mut self, part: Part) {
        let (_, _, stride, ty) = part.key;
        let size = i64::from(ty.size());
        let follows =
            |last: &Part| last.key == part.key && last.first.offset + size == part.first.offset;
        if !self.adjacent.parts.last().is_some_and(follows) {
            self.store_parts();
        }
        self.adjacent.parts.push(part);
        if self.adjacent.parts.len() as i64 * size == stride
            || !(size..=MAX_PARTS * size).contains(&stride)
        {
            self.store_parts();
        }
    }

    /// Does the stores that are waiting, unless `next` cannot tell whether they are done.
    pub(super) fn store_parts_before(&mut self, next: &InstData) {
        let Some(part) = self.adjacent.parts.first() else { return };
        let may_wait = match next.op {
            Op::Load(_) => next.base() != Some(part.key.0),
            // A store decides for itself.
            Op::Store(_) | Op::Check(_) => true,
            ref op => op.is_pure(),
        };
        if !may_wait {
            self.store_parts();
        }
    }

    pub(super) fn store_parts(&mut self) {
        let parts = std::mem::take(&mut self.adjacent.parts);
        if let Some(Part { key: (_, _, stride, _), first, .. }) = parts.first() {
            let packs: Vec<Pack> = parts.iter().map(|part| part.pack.clone()).collect();
            self.select.store_strided(&packs, *first, *stride);
        }
    }

    /// The vector `value` of all lanes in the order of memory, if each member is computed alike
    /// from vectors that were loaded in that order. Then nothing needs to be shuffled.
    pub(super) fn flat_vector(&mut self, value: Value) -> Option<Pack> {
        let members =
            self.function.producer(value).filter(|inst| matches!(inst.op, Op::Construct(_)))?;
        // A barrier may stand between the operations.
        let mut budget = if self.plan.cooperates { 0 } else { MAX_FLAT_OPERATIONS };
        self.flat(&members.operands, &mut budget)
    }

    fn flat(&mut self, members: &[Value], budget: &mut u32) -> Option<Pack> {
        *budget = budget.checked_sub(1)?;
        let (function, ty) = (self.function, self.function.scalar(members[0]));
        if members.iter().all(|&member| member == members[0]) {
            let lanes = Some(self.get(members[0])).filter(Lanes::is_uniform)?;
            return Some(self.pack(ty, &lanes).repeat(members.len()).into());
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
            return self
                .adjacent
                .flat_loads
                .get(&operands[0])
                .filter(|_| is_in_order && is_whole)
                .cloned();
        }
        let is_lanewise = ty.is_float() && matches!(op, Op::Unary(_) | Op::Binary(_) | Op::MulAdd);
        (is_lanewise && insts.iter().all(|inst| inst.op == *op)).then_some(())?;
        let column = |at: usize| {
            self.flat(&insts.iter().map(|inst| inst.operands[at]).collect::<Vec<_>>(), budget)
        };
        let x: Vec<Pack> = (0..operands.len()).map(column).collect::<Option<_>>()?;
        Some(match *op {
            Op::Unary(op) => self.select.unary(op, ty, &x[0]),
            Op::Binary(op) => self.select.binary(op, ty, (&x[0], &x[1]), Known::Nothing),
            _ => self.select.mul_add(&x[0], &x[1], &x[2]),
        })
    }
}
