//! Subgroup operations and fragments.

use super::{Builder, Context, Operand, Place, Val};
use crate::subgroup::{Exchange, Layout};
use crate::{Op, Type};

macro_rules! exchanges {
    ($($name:ident($($lane:ident)?) = $exchange:ident,)*) => {$(
        #[doc = concat!("`kc.", stringify!($name), "(x", $(", ", stringify!($lane),)? ")`.")]
        #[track_caller]
        pub fn $name(self, x: Val<'b> $(, $lane: impl Operand<'b>)?) -> Val<'b> {
            let builder = self.val().builder;
            builder.op(Op::Exchange(Exchange::$exchange), &[x $(, builder.value($lane))?])
        }
    )*};
}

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

    exchanges! {
        subgroup_sum() = Sum,
        subgroup_min() = Min,
        subgroup_max() = Max,
        subgroup_scan() = Scan,
        subgroup_ballot() = Ballot,
        subgroup_broadcast(lane) = Broadcast,
        subgroup_shuffle(lane) = Shuffle,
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
