//! Loads and stores: between the lanes of a value and the cells of memory.

use naga::{AtomicFunction, BinaryOperator as Binary, Expression, Statement};
use trilby_ir::{InstData, Lens, Scalar};

use super::builder::{Builder, Term, Terms, U32, held};
use super::emitter::Emitter;
use super::places::{Cell, Slot};

impl Builder {
    /// The `ty` that is lane number `lane` of `words`.
    pub(super) fn unpack(&mut self, words: &[Term], ty: Scalar, lane: u32) -> Term {
        let start = lane * ty.size();
        let words = &words[start as usize / 4..][..ty.size().div_ceil(4) as usize];
        if ty.size() >= 4 {
            return self.join(words, held(ty));
        }
        let low = self.binary_with(Binary::ShiftRight, words[0], (start % 4 * 8).into());
        let lane = self.low_bits(low, ty);
        if ty == Scalar::Bool {
            return self.binary_with(Binary::NotEqual, lane, 0);
        }
        self.parts.insert(lane.expr, (words[0].expr, start % 4));
        lane
    }

    /// The words that hold `lanes` of type `ty`.
    pub(super) fn pack(&mut self, lanes: &[Term], ty: Scalar) -> Terms {
        let per_word = lanes.chunks(4usize.div_ceil(ty.size() as usize));
        if let Some(words) = per_word.map(|lanes| self.unpacked_from(lanes, ty)).collect() {
            return words;
        }
        let mut words = Terms::new();
        for (&lane, start) in lanes.iter().zip((0..).step_by(ty.size() as usize)) {
            let bits = self.split(lane);
            match words.last_mut().filter(|_| start % 4 != 0) {
                None => words.extend(bits),
                Some(word) => {
                    let raised = self.binary_with(Binary::ShiftLeft, bits[0], start % 4 * 8);
                    *word = self.binary(Binary::InclusiveOr, *word, raised);
                }
            }
        }
        words
    }

    /// The word that `lanes` came from, if they are all of it in order.
    fn unpacked_from(&self, lanes: &[Term], ty: Scalar) -> Option<Term> {
        let &(expr, _) = self.parts.get(&lanes[0].expr)?;
        let wanted = (0..4).step_by(ty.size() as usize).map(|byte| Some((expr, byte)));
        let found = lanes.iter().map(|lane| self.parts.get(&lane.expr).copied());
        (ty.is_small_float() && found.eq(wanted)).then_some(Term { expr, ty: U32 })
    }

    /// naga has no volatile load. This barrier only stands in: it tells `patch` to make one of
    /// the load that follows.
    fn mark_volatile(&mut self) {
        self.push(Statement::MemoryBarrier(naga::Barrier::WORK_GROUP));
    }

    pub(super) fn load_cell(&mut self, slot: Slot) -> Terms {
        let expr = self.append(Expression::Load { pointer: slot.pointer });
        match slot.cell.scalar() {
            Some(ty) => self.split(Term { expr, ty }),
            None => self.decompose(expr, slot.cell.size() / 4),
        }
    }

    pub(super) fn store_cell(&mut self, slot: Slot, words: &[Term]) {
        let value = match slot.cell.scalar() {
            Some(ty) if ty.width < 4 => self.convert(words[0], ty).expr,
            Some(ty) => self.join(words, ty).expr,
            None => self.compose(words),
        };
        self.push(Statement::Store { pointer: slot.pointer, value });
    }

    /// Replaces some `bytes` of a word, and leaves their neighbours alone.
    fn store_part(&mut self, slot: Slot, shift: Term, word: Term, bytes: u32) {
        let mask = self.word(u32::MAX >> (32 - 8 * bytes));
        let bits = self.binary(Binary::And, word, mask);
        let zeros = self.binary(Binary::ExclusiveOr, bits, mask);
        let [set, cleared] = [bits, zeros].map(|bits| self.binary(Binary::ShiftLeft, bits, shift));
        let (pointer, kept) = (Term { expr: slot.pointer, ty: U32 }, self.not(cleared));
        if let Cell::Atomic(_) = slot.cell {
            self.atomic(AtomicFunction::And, pointer, kept);
            self.atomic(AtomicFunction::InclusiveOr, pointer, set);
        } else {
            let old = self.load(pointer);
            let rest = self.binary(Binary::And, old, kept);
            let new = self.binary(Binary::InclusiveOr, rest, set);
            self.store(pointer, new);
        }
    }
}

impl Emitter<'_> {
    pub(super) fn read(&mut self, data: &InstData) -> Terms {
        let (slots, result) = (self.locate(data), data.results[0]);
        let per_slot = self.source.ty(result).lane_count() / slots.len() as u32;
        let (ty, mut lanes) = (self.source.scalar(result), Terms::new());
        for slot in slots {
            if self.raced.contains(&result) {
                self.mark_volatile();
            }
            let mut words = self.load_cell(slot);
            if let Some(shift) = slot.shift {
                words[0] = self.binary(Binary::ShiftRight, words[0], shift);
            }
            lanes.extend((0..per_slot).map(|lane| self.unpack(&words, ty, lane)));
        }
        lanes
    }

    pub(super) fn write(&mut self, data: &InstData) {
        let parts = data.as_access().expect("the operation is an access");

        let (slots, value) = (self.locate(data), parts.stored.expect("a store has a value"));
        let (ty, lanes) = (self.source.scalar(value), self.lanes(value));
        for (&slot, lanes) in slots.iter().zip(lanes.chunks(lanes.len() / slots.len())) {
            if let (Some(shift), Lens::Bit) = (slot.shift, parts.access.lens) {
                return self.store_bit(slot, shift, lanes[0]);
            }
            let words = self.pack(lanes, ty);
            match slot.shift {
                Some(shift) => {
                    self.store_part(slot, shift, words[0], ty.size() * lanes.len() as u32)
                }
                None => self.store_cell(slot, &words),
            }
        }
    }

    fn store_bit(&mut self, slot: Slot, shift: Term, value: Term) {
        let (pointer, one) = (Term { expr: slot.pointer, ty: U32 }, self.word(1));
        let bit = self.binary(Binary::ShiftLeft, one, shift);
        self.either(value, |this, set| {
            let (function, operand) = match set {
                true => (AtomicFunction::InclusiveOr, bit),
                false => (AtomicFunction::And, this.not(bit)),
            };
            this.atomic(function, pointer, operand);
        });
    }
}
