//! Loads and stores of single bits. Those of consecutive lanes move as one word.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use trilby_ir::{Access, AtomicOp, BinaryOp, CompareOp, Lens, Scalar, Value};

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::select::{ADDRESS, Pointer, scalar_type};

impl Widener<'_> {
    pub(super) fn load_bit(&mut self, origin: Value, index: Value, result: Value) -> Lanes {
        let index = self.get(index);
        if index.stride() == Some(1) && self.active.is_none() {
            let bits = self.load_bits(self.frame.start(origin), &index);
            return Lanes::Varying(self.select.mask_of(bits));
        }
        let place = self.place(origin, &Access::indexed(Lens::Byte, 1), result);
        let position = self.binary(BinaryOp::Shr, Scalar::I32, &index, &Lanes::Constant(3.into()));
        let byte = self.load_from(place, &[position]);
        // The count of a shift wraps at 8.
        let count = self.cast(Scalar::I32, Scalar::U8, &index);
        let bit = self.binary(BinaryOp::Shl, Scalar::U8, &Lanes::Constant(1_u8.into()), &count);
        let set = self.binary(BinaryOp::And, Scalar::U8, &byte, &bit);
        self.compare(CompareOp::Eq, Scalar::U8, &set, &bit)
    }

    /// The bits at the consecutive `index`. They fill some bytes, and may reach into one more.
    fn load_bits(&mut self, bytes: Pointer, index: &Lanes) -> ir::Value {
        let (first, last, _) = self.extent(Scalar::I32, index);
        let [start, end] = [first, last].map(|bit| self.select.ins().ushr_imm_u(bit, 3));
        let whole = [Scalar::U8, Scalar::U16, Scalar::U32][self.lanes.div_ceil(8).ilog2() as usize];
        let [low, high] = [(whole, start), (Scalar::U8, end)].map(|(ty, position)| {
            let at = self.indexed(bytes, position, 1);
            let loaded = self.select.load(scalar_type(ty), at);
            self.select.resize_scalar(loaded, false, types::I64)
        });
        let distance = self.select.ins().isub(end, start);
        let distance = self.select.times(distance, 8);
        let high = self.select.ins().ishl(high, distance);
        let (word, skipped) =
            (self.select.ins().bor(low, high), self.select.ins().band_imm_u(first, 7));
        let word = self.select.ins().ushr(word, skipped);
        self.select.ins().ireduce(types::I32, word)
    }

    pub(super) fn store_bit(&mut self, origin: Value, index: Value, value: Value) {
        let (bytes, lanes) = (self.frame.start(origin), self.get(index));
        if lanes.stride() == Some(1) {
            let values = self.pack(Scalar::Bool, &self.get(value));
            let (touched, values) = (self.active_bits(), self.select.bits(&values));
            let first = self.first(&lanes);
            return self.store_bits(bytes, first, touched, values);
        }
        self.each_lane(&self.inputs(&[index, value]), &[], |this, _, scalars| {
            let (index, value) = (this.first(&scalars[0]), this.first(&scalars[1]));
            let touched = this.select.constant(1.into());
            this.store_bits(bytes, index, touched, value);
            Registers::new()
        });
    }

    /// Gives bit `first + n` of memory bit `n` of `values`, for each bit `n` of `touched`.
    fn store_bits(
        &mut self,
        bytes: Pointer,
        first: ir::Value,
        touched: ir::Value,
        values: ir::Value,
    ) {
        // The first lane may be idle, and its index below 0.
        let first = self.select.resize_scalar(first, true, ADDRESS);
        let (byte, bit) =
            (self.select.ins().sshr_imm_u(first, 3), self.select.ins().band_imm_u(first, 7));
        let [touched, values] = [touched, values].map(|bits| {
            let bits = self.select.resize_scalar(bits, false, types::I64);
            self.select.ins().ishl(bits, bit)
        });
        let address = self.select.ins().iadd(bytes.base, byte);
        self.do_while([address, touched, values], |this, [address, touched, values]| {
            let [own, wanted] =
                [touched, values].map(|bits| this.select.ins().ireduce(types::I8, bits));
            this.when(own, |this| {
                this.store_in_byte(Pointer { base: address, ..bytes }, own, wanted)
            });
            let address = this.select.ins().iadd_imm_u(address, 1);
            let [touched, values] =
                [touched, values].map(|bits| this.select.ins().ushr_imm_u(bits, 8));
            (touched, [address, touched, values])
        });
    }

    /// Other threads may be changing the bits that are not in `own`.
    fn store_in_byte(&mut self, at: Pointer, own: ir::Value, wanted: ir::Value) {
        let is_shared = self.select.ins().icmp_imm_s(IntCC::NotEqual, own, -1);
        self.fork(is_shared, |this, is_shared| {
            if !is_shared {
                this.select.store(wanted, at);
                return Vec::new();
            }
            let old = this.select.load(types::I8, at);
            let wrong = this.select.ins().bxor(old, wanted);
            let wrong = this.select.ins().band(wrong, own);
            let (set, clear) =
                (this.select.ins().band(wrong, wanted), this.select.ins().band(wrong, old));
            let keep = this.select.ins().bnot(clear);
            for (needed, op, operand) in [(set, AtomicOp::Or, set), (clear, AtomicOp::And, keep)] {
                this.when(needed, |this| _ = this.update(op, Scalar::U8, at, &[operand]));
            }
            Vec::new()
        });
    }
}
