//! Loads and stores of single bits. Those of consecutive lanes move as one word.

use trilby_ir::BinaryOp::{Add, And, Or, Shl, Shr, Sub, Xor};
use trilby_ir::{Access, AtomicOp, CompareOp, Lens, Scalar, Value};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::graph::Values;
use crate::cpu::vir::{Build, Op, Pointer, Type};

const WORD: Scalar = Scalar::U64;

impl Widener<'_> {
    pub(super) fn load_bit(&mut self, origin: Value, index: Value, result: Value) -> Lanes {
        let index = self.get(index);
        if index.stride() == Some(1) && self.gang.active.is_none() {
            let bits = self.load_bits(self.frame.start(origin), &index);
            let mask = Type::new(Scalar::Bool, self.gang.lanes);
            return Lanes::Varying(self.builder.value(Op::Mask, &[bits], mask));
        }
        let bytes = self.addressing(origin, &Access::indexed(Lens::Byte, 1), result);
        let index = self.operand(&index);
        let position = self.builder.with(Shr, Scalar::I32, index, 3);
        let byte = self.load_from(bytes, &[self.of_operand(position)])[0];
        let builder = &mut self.builder;
        // The count of a shift wraps at 8.
        let (one, count) = (builder.constant(1_u8), builder.cast(Scalar::I32, Scalar::U8, index));
        let bit = builder.combine(Shl, one, count);
        let set = builder.combine(And, byte, bit);
        let is_set = builder.compare(CompareOp::Eq, Scalar::U8, set, bit);
        self.of_operand(is_set)
    }

    /// The bits at the consecutive `index`. They fill some bytes, and may reach into one more.
    fn load_bits(&mut self, bytes: Pointer, index: &Lanes) -> Wide {
        let (first, last, _) = self.extent(Scalar::I32, index);
        let (builder, size) = (&mut self.builder, self.gang.lanes.div_ceil(8));
        let whole = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][size.ilog2() as usize];
        let [low, high] = [(whole, first), (Scalar::U8, last)].map(|(ty, bit)| {
            let position = builder.with(Shr, Scalar::U32, bit, 3);
            let at = builder.indexed(bytes, (Scalar::U32, position), 1);
            let loaded = builder.load(Type::scalar(ty), at);
            builder.cast(ty, WORD, loaded)
        });
        let first = builder.cast(Scalar::U32, WORD, first);
        let skipped = builder.with(And, WORD, first, 7);
        // If no more is reached, this lands past the lanes. Two shifts can drop all 64 bits.
        let (top, high) = (builder.int(WORD, 8 * size - 1), builder.with(Shl, WORD, high, 1));
        let distance = builder.combine(Sub, top, skipped);
        let (low, high) =
            (builder.binary(Shr, WORD, low, skipped), builder.combine(Shl, high, distance));
        builder.combine(Or, low, high)
    }

    pub(super) fn store_bit(&mut self, origin: Value, index: Value, value: Value) {
        let (bytes, lanes, active) = (self.frame.start(origin), self.get(index), self.active());
        let inputs = self.operands(&[index, value]);
        if lanes.stride() == Some(1) {
            let values = self.builder.splat(inputs[1], self.gang.lanes);
            let (first, bits) =
                (self.first(&lanes), [active, values].map(|x| self.builder.bits(x)));
            return self.store_bits(bytes, first, bits);
        }
        self.each_lane(active, &inputs, &[], |this, _, scalars| {
            let bits = [this.builder.constant(1_u64), this.builder.bits(scalars[1])];
            this.store_bits(bytes, scalars[0], bits);
            Values::new()
        });
    }

    /// Gives bit `first + n` of memory bit `n` of `values`, for each bit `n` of `touched`.
    fn store_bits(&mut self, bytes: Pointer, first: Wide, [touched, values]: [Wide; 2]) {
        let builder = &mut self.builder;
        // The first lane may be idle, and its index below 0.
        let first = builder.cast(Scalar::I32, Scalar::I64, first);
        let (byte, skipped) =
            (builder.with(Shr, Scalar::I64, first, 3), builder.with(And, WORD, first, 7));
        let start = builder.combine(Add, bytes.base, byte);
        self.do_while(
            [start, skipped, touched, values],
            |this, [base, skipped, touched, values]| {
                let builder = &mut this.builder;
                let [own, wanted] = [touched, values].map(|bits| {
                    let bits = builder.combine(Shl, bits, skipped);
                    builder.cast(WORD, Scalar::U8, bits)
                });
                let is_touched = builder.test(CompareOp::Ne, Scalar::U8, own, 0);
                this.when(is_touched, |this| {
                    this.store_in_byte(Pointer { base, ..bytes }, own, wanted)
                });
                let builder = &mut this.builder;
                let (none, all) = (builder.int(WORD, 0), builder.int(WORD, 8));
                let (next, done) =
                    (builder.with(Add, WORD, base, 1), builder.combine(Sub, all, skipped));
                let [touched, values] =
                    [touched, values].map(|bits| builder.binary(Shr, WORD, bits, done));
                (builder.test(CompareOp::Ne, WORD, touched, 0), [next, none, touched, values])
            },
        );
    }

    /// Other threads may be changing the bits that are not in `own`.
    fn store_in_byte(&mut self, at: Pointer, own: Wide, wanted: Wide) {
        let is_shared = self.builder.test(CompareOp::Ne, Scalar::U8, own, u8::MAX);
        self.fork(is_shared, |this, is_shared| {
            let builder = &mut this.builder;
            if !is_shared {
                builder.store(wanted, at);
                return Vec::new();
            }
            let old = builder.load(Type::scalar(Scalar::U8), at);
            let wrong = builder.combine(Xor, old, wanted);
            let wrong = builder.combine(And, wrong, own);
            let (set, clear) =
                (builder.combine(And, wrong, wanted), builder.combine(And, wrong, old));
            let keep = builder.not(clear);
            for (bits, op, operand) in [(set, AtomicOp::Or, set), (clear, AtomicOp::And, keep)] {
                let is_needed = this.builder.test(CompareOp::Ne, Scalar::U8, bits, 0);
                this.when(is_needed, |this| _ = this.update(op, Scalar::U8, at, &[operand]));
            }
            Vec::new()
        });
    }
}
