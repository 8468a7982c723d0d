//! Atomics, and stores of single bits, which need them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, types};
use smallvec::smallvec;
use trilby_ir::{Access, AtomicOp, BinaryOp, Constant, InstData, Scalar, Value};

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::select::{ADDRESS, Pointer, scalar_type};

impl Widener<'_> {
    /// Where all lanes update one place and none wants the old value, one update does for all.
    pub(super) fn atomic(&mut self, data: &InstData, op: AtomicOp, access: &Access) -> Lanes {
        let (result, ty) = (data.results[0], self.function.scalar(data.results[0]));
        let (place, inputs) =
            (self.place(data.operands[0], access, result), self.inputs(&data.operands[1..]));
        let (indices, values) = inputs.split_at(access.index_count());
        if let Some((combine, identity)) = reduction(op, ty)
            && self.lanes > 1
            && !self.used.contains(&result)
            && data.operands[..=indices.len()]
                .iter()
                .all(|&operand| self.variances.is_uniform(operand))
        {
            let mut values = self.pack(ty, &values[0].1);
            if let Some(active) = self.active {
                let (mask, identity) =
                    (self.select.mask_of(active), self.select.splat_constant(identity));
                values = self.select.blend(ty, &mask, &values, &identity);
            }
            let (combined, lane) =
                (self.select.reduce(combine, ty, &values), self.select.constant(0.into()));
            let at = self.address_in(
                &place,
                &indices.iter().map(|index| index.1.clone()).collect::<Vec<_>>(),
                lane,
            );
            return Lanes::uniform(self.update(op, ty, at, &[combined]));
        }
        Lanes::of_members(self.each_lane(&inputs, &[ty], |this, lane, scalars| {
            let (indices, values) = scalars.split_at(access.index_count());
            let at = this.address_in(&place, indices, lane);
            let values: Registers = values.iter().map(|value| this.first(value)).collect();
            smallvec![this.update(op, ty, at, &values)]
        }))
    }

    /// Gives what the place held.
    fn update(&mut self, op: AtomicOp, ty: Scalar, at: Pointer, values: &[ir::Value]) -> ir::Value {
        let address = self.select.address(at);
        let op = match op {
            AtomicOp::Add if ty.is_float() => return self.add_float(at, values[0]),
            AtomicOp::CompareExchange => {
                return self.select.ins().atomic_cas(at.flags, address, values[0], values[1]);
            }
            AtomicOp::Add => AtomicRmwOp::Add,
            AtomicOp::Min if ty.is_signed() => AtomicRmwOp::Smin,
            AtomicOp::Min => AtomicRmwOp::Umin,
            AtomicOp::Max if ty.is_signed() => AtomicRmwOp::Smax,
            AtomicOp::Max => AtomicRmwOp::Umax,
            AtomicOp::And => AtomicRmwOp::And,
            AtomicOp::Or => AtomicRmwOp::Or,
            AtomicOp::Xor => AtomicRmwOp::Xor,
            AtomicOp::Swap => AtomicRmwOp::Xchg,
        };
        self.select.ins().atomic_rmw(scalar_type(ty), at.flags, op, address, values[0])
    }

    fn add_float(&mut self, at: Pointer, addend: ir::Value) -> ir::Value {
        let (address, guess) = (self.select.address(at), self.select.load(types::I32, at));
        let mut old = addend;
        self.do_while([guess], |this, [expected]| {
            old = this.select.bitcast_scalar(Scalar::F32, expected);
            let sum = this.select.ins().fadd(old, addend);
            let sum = this.select.bitcast_scalar(Scalar::U32, sum);
            let found = this.select.ins().atomic_cas(at.flags, address, expected, sum);
            (this.select.ins().icmp(IntCC::NotEqual, found, expected), [found])
        });
        old
    }

    pub(super) fn store_bit(&mut self, origin: Value, index: Value, value: Value) {
        let (bytes, lanes) = (self.origins[&origin], self.get(index));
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

/// The operation that combines the operands of several `op`s in any order, and its identity.
fn reduction(op: AtomicOp, ty: Scalar) -> Option<(BinaryOp, Constant)> {
    let (least, greatest) = ty.is_int().then(|| ty.range())?;
    let (combine, identity) = match op {
        AtomicOp::Add => (BinaryOp::Add, 0),
        AtomicOp::Min => (BinaryOp::Min, greatest),
        AtomicOp::Max => (BinaryOp::Max, least),
        AtomicOp::And => (BinaryOp::And, -1),
        AtomicOp::Or => (BinaryOp::Or, 0),
        AtomicOp::Xor => (BinaryOp::Xor, 0),
        AtomicOp::Swap | AtomicOp::CompareExchange => return None,
    };
    Some((combine, Constant::int(ty, identity)))
}
