//! Subgroup operations and fragments.

use super::{Builder, Context, Operand, Place, Val};
use crate::subgroup::{Exchange, Layout};
use crate::{Op, Type};

impl<'b> Context<'b> {
    /// `kc.lane`.
    #[track_caller]
    pub fn lane(self) -> Val<'b> {
        self.val().builder.op(Op::Lane, &[])
    }

    /// `kc.subgroup`.
    #[track_caller]
    pub fn subgroup(self) -> Val<'b> {
        self.val().builder.op(Op::Subgroup, &[])
    }

    /// `kc.subgroup_sum(x)`, or any other exchange that names no lane.
    #[track_caller]
    pub fn exchange(self, exchange: Exchange, x: Val<'b>) -> Val<'b> {
        self.val().builder.op(Op::Exchange(exchange), &[x])
    }

    /// `kc.subgroup_broadcast(x, lane)`.
    #[track_caller]
    pub fn broadcast(self, x: Val<'b>, lane: impl Operand<'b>) -> Val<'b> {
        let builder = self.val().builder;
        builder.op(Op::Exchange(Exchange::Broadcast), &[x, builder.value(lane)])
    }

    /// `kc.subgroup_shuffle(x, lane)`.
    #[track_caller]
    pub fn shuffle(self, x: Val<'b>, lane: impl Operand<'b>) -> Val<'b> {
        let builder = self.val().builder;
        builder.op(Op::Exchange(Exchange::Shuffle), &[x, builder.value(lane)])
    }
}

impl Builder {
    /// `Fragment::splat(x)`.
    #[track_caller]
    pub fn fragment<'b>(&'b self, x: impl Operand<'b>) -> Val<'b> {
        let x = self.value(x);
        match x.ty() {
            Type::Scalar(lane) => self.op(Op::Splat(Type::Fragment(lane)), &[x]),
            other => self.fail(format!("a fragment cannot hold `{other}`")),
        }
    }
}

impl<'b> Place<'b> {
    /// The fragment that has its first corner at this element. With a `stride`, its rows lie so
    /// many elements apart; without, the element has two indices, and the first counts the rows.
    #[track_caller]
    pub fn load_fragment(&self, stride: Option<Val<'b>>, transposed: bool) -> Val<'b> {
        let layout = Layout { strided: stride.is_some(), transposed };
        let operands = [&self.operands[..], stride.as_slice()].concat();
        self.base().builder.op(Op::LoadFragment(self.access.clone(), layout), &operands)
    }

    /// Stores `fragment` where [`Place::load_fragment`] would find it.
    #[track_caller]
    pub fn store_fragment(&self, stride: Option<Val<'b>>, transposed: bool, fragment: Val<'b>) {
        let layout = Layout { strided: stride.is_some(), transposed };
        let operands = [&self.operands[..], stride.as_slice(), &[fragment]].concat();
        self.base().builder.emit(Op::StoreFragment(self.access.clone(), layout), &operands);
    }
}
