//! Atomics.

use trilby_ir::{AtomicOp, InstData, Scalar, reduction};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::vir::{Build, Op, Pointer, Type};

impl Widener<'_> {
    /// Where all lanes update one place and none wants the old value, their operands are combined
    /// first, for one update. Memory that no other thread can reach takes plain loads and stores,
    /// which are whole vectors if the places of the lanes follow one another.
    pub(super) fn atomic(&mut self, data: &InstData, op: AtomicOp) -> Lanes {
        let parts = data.as_access().expect("an atomic is an access");
        let (result, ty) = (data.results[0], self.function.scalar(data.results[0]));
        let addressing = self.addressing(parts.base, parts.access, result);
        let inputs = self.operands(&[parts.indices, &parts.values()].concat());
        let (active, count) = (self.active(), parts.indices.len());
        let core = &self.version.core;
        let is_alone = self.plan.has_to_itself(core, parts.base);
        let update =
            |this: &mut Self, at, values: &[Wide]| match op.combining().filter(|_| is_alone) {
                Some(combine) if this.used.contains(result) => {
                    this.builder.update(combine, ty, at, values[0])
                }
                Some(combine) => {
                    let (region, address) =
                        (at.memory.region().expect("an atomic writes"), this.builder.address(at));
                    this.builder.emit(Op::Update(combine, ty, region), &[address, values[0]], &[]);
                    this.builder.zero(Type::scalar(ty))
                }
                None => this.update(op, ty, at, values),
            };
        let mut place = parts.indices.iter().chain([&parts.base]);
        if let Some(combine) = op.combining().filter(|_| core.may_regroup(ty))
            && let Some(identity) = reduction::identity(combine, ty)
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
            return Lanes::uniform(update(self, at, &[combined]));
        }
        if let Some(combine) = op.combining().filter(|_| is_alone && !self.used.contains(result))
            && let Some(place) = self.consecutive_scalars(&addressing, parts.indices)
        {
            let lanes = self.gang.lanes;
            let old = self.builder.load_members(Type::new(ty, lanes), 1, place)[0];
            let operand = self.builder.splat(inputs[count], lanes);
            let new = self.builder.binary(combine, ty, old, operand);
            self.builder.store_members(&[new], place);
            return Lanes::uniform(self.builder.zero(Type::scalar(ty)));
        }
        if is_alone
            && self.gang.active.is_none()
            && !self.used.contains(result)
            && self.gang.lanes > 1
        {
            for lane in 0..self.gang.lanes {
                let scalars: Vec<Wide> =
                    inputs.iter().map(|&x| self.builder.reload(x, lane)).collect();
                let lane = self.builder.constant(i64::from(lane));
                let at = self.address_in(&addressing, &scalars[..count], lane);
                update(self, at, &scalars[count..]);
            }
            return Lanes::uniform(self.builder.zero(Type::scalar(ty)));
        }
        let olds = self.each_lane(active, &inputs, &[ty], |this, lane, scalars| {
            let at = this.address_in(&addressing, &scalars[..count], lane);
            [update(this, at, &scalars[count..])][..].into()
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
