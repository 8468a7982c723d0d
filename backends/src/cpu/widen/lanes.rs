//! The forms that a value takes in a gang, and the ways between them.

use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, types};
use smallvec::SmallVec;
use trilby_ir::{Constant, Scalar, Value};

use super::Widener;
use crate::cpu::select::{ADDRESS, Known, Pack, Pointer, scalar_type};

/// Cranelift's values, as they pass from one block to another.
pub(super) type Registers = SmallVec<[ir::Value; 8]>;

/// A value in every lane.
#[derive(Clone)]
pub(super) enum Lanes {
    Constant(Constant),
    /// `base + offset + lane * stride`, wrapping. Only an `i32` has an offset: it is kept apart
    /// so that accesses to neighbours can share one address.
    Affine {
        base: ir::Value,
        offset: i32,
        stride: i32,
    },
    Varying(Pack),
    /// The members of a `float4` or its like.
    Vector(Vec<Lanes>),
}

impl Lanes {
    pub(super) fn uniform(base: ir::Value) -> Lanes {
        Lanes::Affine { base, offset: 0, stride: 0 }
    }

    pub(super) fn stride(&self) -> Option<i32> {
        match self {
            Lanes::Constant(_) => Some(0),
            Lanes::Affine { stride, .. } => Some(*stride),
            Lanes::Varying(_) => None,
            Lanes::Vector(members) => members.iter().all(Lanes::is_uniform).then_some(0),
        }
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.stride() == Some(0)
    }

    /// The members of a vector; a scalar is its own only member.
    pub(super) fn members(&self) -> &[Lanes] {
        if let Lanes::Vector(members) = self { members } else { std::slice::from_ref(self) }
    }

    /// The reverse of [`Lanes::members`].
    pub(super) fn of_members(members: impl IntoIterator<Item = Lanes>) -> Lanes {
        let mut members: Vec<Lanes> = members.into_iter().collect();
        if members.len() == 1 { members.remove(0) } else { Lanes::Vector(members) }
    }
}

/// Room on the stack to take packs apart in.
#[derive(Default)]
pub(super) struct Scratch(Vec<StackSlot>);

impl Widener<'_> {
    pub(super) fn get(&self, value: Value) -> Lanes {
        match self.function.as_constant(value) {
            Some(constant) => Lanes::Constant(constant),
            None => self.values[value].clone().expect("a value is defined before it is used"),
        }
    }

    pub(super) fn define(&mut self, value: Value, lanes: Lanes) {
        if self.plan.saved.values.contains(value) {
            self.save(value, &lanes);
        }
        self.values[value] = Some(lanes);
    }

    /// `value`, which has a stride, when its first lane is `first`.
    pub(super) fn shaped_as(&self, value: Value, first: ir::Value) -> Lanes {
        let stride = self.uniformity.get(value).stride().expect("the value has a stride");
        Lanes::Affine { base: first, offset: 0, stride }
    }

    /// The first lane of what has a stride.
    pub(super) fn first(&mut self, lanes: &Lanes) -> ir::Value {
        match *lanes {
            Lanes::Constant(constant) => self.select.constant(constant),
            Lanes::Affine { base, offset: 0, .. } => base,
            Lanes::Affine { base, offset, .. } => {
                self.select.ins().iadd_imm_s(base, i64::from(offset))
            }
            _ => unreachable!("the value has a stride"),
        }
    }

    pub(super) fn pack(&mut self, ty: Scalar, lanes: &Lanes) -> Pack {
        match *lanes {
            Lanes::Varying(ref pack) => pack.clone(),
            Lanes::Constant(constant) => self.select.splat_constant(constant),
            Lanes::Affine { stride, .. } => {
                let first = self.first(lanes);
                if stride == 0 {
                    self.select.splat(ty, first)
                } else {
                    self.select.ramp(first, stride)
                }
            }
            Lanes::Vector(_) => unreachable!("a vector is taken apart first"),
        }
    }

    pub(super) fn known(&mut self, lanes: &Lanes) -> Known {
        match *lanes {
            Lanes::Constant(constant) => Known::Constant(constant),
            _ if lanes.is_uniform() => Known::Uniform(self.first(lanes)),
            _ => Known::Nothing,
        }
    }

    /// `lanes` in the one form that all paths give to `target`.
    pub(super) fn registers(&mut self, target: Value, lanes: &Lanes) -> Registers {
        let ty = self.function.scalar(target);
        let mut registers = Registers::new();
        for member in lanes.members() {
            if self.uniformity.get(target).stride().is_some() {
                registers.push(self.first(member));
            } else {
                let pack = self.pack(ty, member);
                registers.extend(if ty == Scalar::Bool {
                    self.select.kept_mask(&pack)
                } else {
                    pack
                });
            }
        }
        registers
    }

    /// The reverse of [`Widener::registers`].
    pub(super) fn of_registers(&self, target: Value, registers: &[ir::Value]) -> Lanes {
        let each = registers.len() / self.function.ty(target).lane_count() as usize;
        Lanes::of_members(registers.chunks(each).map(|member| {
            match self.uniformity.get(target).stride() {
                Some(_) => self.shaped_as(target, member[0]),
                None => Lanes::Varying(member.into()),
            }
        }))
    }

    /// One bit for each active lane.
    pub(super) fn active_bits(&mut self) -> ir::Value {
        self.active.unwrap_or_else(|| self.select.all_bits())
    }

    /// Runs `body` for each active lane in turn, as a loop. It takes the lane's number, and that
    /// lane of each input as a uniform value. It gives one number for each of `outputs`.
    pub(super) fn each_lane(
        &mut self,
        inputs: &[(Scalar, Lanes)],
        outputs: &[Scalar],
        body: impl FnOnce(&mut Self, ir::Value, &[Lanes]) -> Registers,
    ) -> Vec<Lanes> {
        if self.lanes == 1 {
            let lane = self.select.constant(0.into());
            let inputs: Vec<Lanes> = inputs.iter().map(|input| input.1.clone()).collect();
            return body(self, lane, &inputs).into_iter().map(Lanes::uniform).collect();
        }
        let slots: Vec<Pointer> =
            (0..inputs.len() + outputs.len()).map(|at| self.slot(at)).collect();
        for ((ty, input), &slot) in inputs.iter().zip(&slots) {
            if let Lanes::Varying(pack) = input {
                let pack = self.select.cast(*ty, stored(*ty), pack);
                self.select.store_strided(&[pack], slot, ty.size().into());
            }
        }

        let outputs = outputs.iter().zip(&slots[inputs.len()..]);
        let active = self.active_bits();
        self.do_while([active], |this, [left]| {
            let lane = this.select.ins().ctz(left);
            let scalars = inputs
                .iter()
                .zip(&slots)
                .map(|((ty, input), &slot)| this.lane_of(*ty, input, slot, lane));
            let scalars: Vec<Lanes> = scalars.collect();
            for (scalar, (ty, &slot)) in body(this, lane, &scalars).into_iter().zip(outputs.clone())
            {
                let at = this.indexed(slot, lane, ty.size().into());
                this.select.store(scalar, at);
            }
            let below = this.select.ins().iadd_imm_s(left, -1);
            let left = this.select.ins().band(left, below);
            (left, [left])
        });
        let packs = outputs
            .flat_map(|(&ty, &slot)| self.select.load_strided((ty, 1), slot, ty.size().into()));
        packs.map(Lanes::Varying).collect()
    }

    /// One lane of `input`, which is in `slot` if it is varying.
    fn lane_of(&mut self, ty: Scalar, input: &Lanes, slot: Pointer, lane: ir::Value) -> Lanes {
        match input.stride() {
            Some(0) => input.clone(),
            Some(stride) => {
                let lane = self.select.resize_scalar(lane, false, scalar_type(ty));
                let (first, distance) = (self.first(input), self.select.times(lane, stride.into()));
                Lanes::uniform(self.select.ins().iadd(first, distance))
            }
            None => {
                let at = self.indexed(slot, lane, ty.size().into());
                Lanes::uniform(self.select.load(scalar_type(ty), at))
            }
        }
    }

    /// Room on the stack for any one pack.
    fn slot(&mut self, position: usize) -> Pointer {
        while self.scratch.0.len() <= position {
            let bytes = self.lanes * types::I64.bytes();
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 4);
            self.scratch.0.push(self.select.builder.create_sized_stack_slot(data));
        }
        Pointer::new(self.select.ins().stack_addr(ADDRESS, self.scratch.0[position], 0))
    }
}

/// The type that stands for `ty` in memory.
pub(super) fn stored(ty: Scalar) -> Scalar {
    if ty == Scalar::Bool { Scalar::U8 } else { ty }
}
