//! Atomics.

use trilby_ir::{AtomicOp, BinaryOp, Constant, InstData, Scalar};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::vir::{Build, Op, Pointer, Type};

impl Widener<'_> {
    /// Where all lanes update one place and none wants the old value, their operands are combined
    /// first, for one update.
    pub(super) fn atomic(&mut self, data: &InstData, op: AtomicOp) -> Lanes {
        let parts = data.as_access().expect("an atomic is an access");
        let (result, ty) = (data.results[0], self.function.scalar(data.results[0]));
        let addressing = self.addressing(parts.base, parts.access, result);
        let inputs = self.operands(&[parts.indices, &parts.values()].concat());
        let (active, count) = (self.active(), parts.indices.len());
        let mut place = parts.indices.iter().chain([&parts.base]);
        if let Some((combine, identity)) = reduction(op, ty)
            && self.gang.lanes > 1
            && !self.used.contains(result)
            && place.all(|&operand| self.uniformity.is_uniform(operand))
        {
            let mut values = self.builder.splat(inputs[count], self.gang.lanes);
            if self.gang.active.is_some() {
                let identity = self.builder.constant(identity);
                values = self.builder.select(active, values, identity);
            }
            let combined = self.builder.value(Op::Reduce(combine, ty), &[values], Type::scalar(ty));
            let lane = self.builder.constant(0_i64);
            let at = self.address_in(&addressing, &inputs[..count], lane);
            return Lanes::uniform(self.update(op, ty, at, &[combined]));
        }
        let olds = self.each_lane(active, &inputs, &[ty], |this, lane, scalars| {
            let at = this.address_in(&addressing, &scalars[..count], lane);
            [this.update(op, ty, at, &scalars[count..])][..].into()
        });
        self.of_operand(olds[0])
    }

    /// Gives what the place held.
    pub(super) fn update(
        &mut self,
        op: AtomicOp,
        ty: Scalar,
        at: Pointer,
        values: &[Wide],
    ) -> Wide {
        let region = at.memory.region().expect("an atomic writes");
        let args = [&[self.builder.address(at)], values].concat();
        self.builder.value(Op::Atomic(op, ty, region), &args, Type::scalar(ty))
    }
}

/// The operation that combines the operands of several `op`s in any order, and its identity.
fn reduction(op: AtomicOp, ty: Scalar) -> Option<(BinaryOp, Constant)> {
    let (least, greatest) = ty.is_int().then(|| ty.range())?;
    let combine = op.combining()?;
    let identity = match combine {
        BinaryOp::Min => greatest,
        BinaryOp::Max => least,
        BinaryOp::And => -1,
        _ => 0,
    };
    Some((combine, Constant::int(ty, identity)))
}
