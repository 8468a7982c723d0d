//! The forms that a value takes in a gang, and the ways between them.

use trilby_ir::{BinaryOp, Scalar, Value};

use super::{Wide, Widener};
use crate::cpu::graph::Values;

/// A value in every lane.
#[derive(Clone)]
pub(super) enum Lanes {
    /// `base + offset + lane * stride`, wrapping. Only an `i32` has an offset: it is kept apart
    /// so that accesses to neighbours can share one address.
    Affine {
        base: Wide,
        offset: i32,
        stride: i32,
    },
    Varying(Wide),
    /// The members of a `float4` or its like.
    Members(Vec<Lanes>),
}

impl Lanes {
    pub(super) fn uniform(base: Wide) -> Lanes {
        Lanes::Affine { base, offset: 0, stride: 0 }
    }

    pub(super) fn stride(&self) -> Option<i32> {
        match self {
            Lanes::Affine { stride, .. } => Some(*stride),
            Lanes::Varying(_) => None,
            Lanes::Members(members) => members.iter().all(Lanes::is_uniform).then_some(0),
        }
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.stride() == Some(0)
    }

    /// The members of a `float4` or its like; a number is its own only member.
    pub(super) fn members(&self) -> &[Lanes] {
        if let Lanes::Members(members) = self { members } else { std::slice::from_ref(self) }
    }

    /// The reverse of [`Lanes::members`].
    pub(super) fn of_members(members: impl IntoIterator<Item = Lanes>) -> Lanes {
        let mut members: Vec<Lanes> = members.into_iter().collect();
        if members.len() == 1 { members.remove(0) } else { Lanes::Members(members) }
    }
}

impl Widener<'_> {
    pub(super) fn get(&mut self, value: Value) -> Lanes {
        match self.function.as_constant(value) {
            Some(constant) => Lanes::uniform(self.builder.constant(constant)),
            None => self.values[value].clone().expect("a value is defined before it is used"),
        }
    }

    pub(super) fn get_all(&mut self, values: &[Value]) -> Vec<Lanes> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub(super) fn define(&mut self, value: Value, lanes: Lanes) {
        if self.plan.saved.values.contains(value) {
            self.save(value, &lanes);
        }
        self.values[value] = Some(lanes);
    }

    /// `value`, which has a stride, when its first lane is `first`.
    pub(super) fn shaped_as(&self, value: Value, first: Wide) -> Lanes {
        let stride = self.uniformity.get(value).stride().expect("the value has a stride");
        Lanes::Affine { base: first, offset: 0, stride }
    }

    /// The first lane of what has a stride.
    pub(super) fn first(&mut self, lanes: &Lanes) -> Wide {
        match *lanes {
            Lanes::Affine { base, offset: 0, .. } => base,
            Lanes::Affine { base, offset, .. } => {
                self.builder.with(BinaryOp::Add, Scalar::I32, base, offset)
            }
            _ => unreachable!("the value has a stride"),
        }
    }

    pub(super) fn vector(&mut self, lanes: &Lanes) -> Wide {
        match *lanes {
            Lanes::Varying(vector) => vector,
            Lanes::Affine { stride, .. } => {
                let first = self.first(lanes);
                self.builder.ramp(first, stride, self.gang.lanes)
            }
            Lanes::Members(_) => unreachable!("members are taken one by one"),
        }
    }

    /// A scalar if `lanes` is uniform, and otherwise a vector.
    pub(super) fn operand(&mut self, lanes: &Lanes) -> Wide {
        if lanes.is_uniform() { self.first(lanes) } else { self.vector(lanes) }
    }

    /// The reverse of [`Widener::operand`].
    pub(super) fn of_operand(&self, x: Wide) -> Lanes {
        if self.builder.ty(x).is_vector() { Lanes::Varying(x) } else { Lanes::uniform(x) }
    }

    /// The [`operand`](Widener::operand) for each member of each of `values`.
    pub(super) fn operands(&mut self, values: &[Value]) -> Values {
        let all = self.get_all(values);
        all.iter().flat_map(Lanes::members).map(|member| self.operand(member)).collect()
    }

    /// `lanes` in the one form that all paths give to `target`.
    pub(super) fn passed(&mut self, target: Value, lanes: &Lanes) -> Wide {
        let has_stride = self.uniformity.get(target).stride().is_some();
        if has_stride { self.first(lanes) } else { self.vector(lanes) }
    }

    /// The reverse of [`Widener::passed`].
    pub(super) fn received(&self, target: Value, passed: Wide) -> Lanes {
        let has_stride = self.uniformity.get(target).stride().is_some();
        if has_stride { self.shaped_as(target, passed) } else { Lanes::Varying(passed) }
    }

    /// `sources`, as `targets` take them.
    pub(super) fn pass(&mut self, sources: &[Value], targets: &[Value]) -> Vec<Wide> {
        let sources = self.get_all(sources);
        sources.iter().zip(targets).map(|(source, &target)| self.passed(target, source)).collect()
    }

    pub(super) fn receive(&mut self, targets: &[Value], passed: &[Wide]) {
        for (&target, &passed) in targets.iter().zip(passed) {
            self.define(target, self.received(target, passed));
        }
    }

    /// The mask of the active lanes.
    pub(super) fn active(&mut self) -> Wide {
        self.gang.active.unwrap_or_else(|| {
            let set = self.builder.constant(true);
            self.builder.splat(set, self.gang.lanes)
        })
    }

    /// The active lanes in which `condition` holds.
    pub(super) fn active_where(&mut self, condition: Wide) -> Wide {
        let active = self.active();
        self.builder.combine(BinaryOp::And, condition, active)
    }
}
