//! Atomics.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, types};
use smallvec::smallvec;
use trilby_ir::{AtomicOp, BinaryOp, Constant, InstData, Scalar};

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::select::{Pointer, scalar_type};

impl Widener<'_> {
    /// Where all lanes update one place and none wants the old value, their operands are combined
    /// first, for one update.
    pub(super) fn atomic(&mut self, data: &InstData, op: AtomicOp) -> Lanes {
        let parts = data.as_access().expect("an atomic is an access");
        let access = parts.access;
        let (result, ty) = (data.results[0], self.function.scalar(data.results[0]));
        let (place, inputs) = (
            self.place(parts.base, access, result),
            self.inputs(&[parts.indices, &parts.values()].concat()),
        );
        let (indices, values) = inputs.split_at(access.index_count());
        if let Some((combine, identity)) = reduction(op, ty)
            && self.lanes > 1
            && !self.used.contains(&result)
            && parts
                .indices
                .iter()
                .chain([&parts.base])
                .all(|&operand| self.uniformity.is_uniform(operand))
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
    pub(super) fn update(
        &mut self,
        op: AtomicOp,
        ty: Scalar,
        at: Pointer,
        values: &[ir::Value],
    ) -> ir::Value {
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
