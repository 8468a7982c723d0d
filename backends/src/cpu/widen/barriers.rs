//! Makes a gang resumable: it returns at a barrier, and is called again when its group is there.

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use trilby_ir::{CompareOp, Op, Scalar, Value};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::abi::{self, Call};
use crate::cpu::graph::Block;
use crate::cpu::vir::{Pointer, Type};

#[derive(Default)]
pub(super) struct Waits {
    /// Where to go on, by the barrier's number.
    resumes: Vec<Block>,
    /// How many of those have been reached.
    reached: usize,
    /// The type of each member of a saved value as it is stored, and its place.
    places: FxHashMap<Value, Vec<(Type, Pointer)>>,
}

impl Widener<'_> {
    pub(super) fn resumable_gang(&mut self) {
        self.gang.x = self.field(Scalar::U32, offset_of!(Call, start));
        let barriers = self.function.insts().filter(|inst| inst.op == Op::Barrier).count();
        self.waits.resumes = (0..=barriers).map(|_| self.builder.block()).collect();
        let resume = self.field(Scalar::U32, offset_of!(Call, resume));
        self.dispatch(resume, 0, barriers);
        self.resume_here();
        self.region(self.function.body());
        self.give(abi::FINISHED);
    }

    /// A binary search for the barrier whose number is `resume`, from `first` to `last`.
    fn dispatch(&mut self, resume: Wide, first: usize, last: usize) {
        if first == last {
            return self.builder.jump(self.waits.resumes[first], &[]);
        }
        let (middle, [low, high]) = (first.midpoint(last), [(); 2].map(|()| self.builder.block()));
        let is_low = self.builder.test(CompareOp::Le, Scalar::U32, resume, middle as u32);
        self.builder.branch(is_low, low, high);
        for (block, first, last) in [(low, first, middle), (high, middle + 1, last)] {
            self.builder.switch_to(block);
            self.dispatch(resume, first, last);
        }
    }

    pub(super) fn barrier(&mut self) {
        let is_whole = self.gang.active.is_none();
        assert!(is_whole, "the `barriers` pass lets only a whole group reach a barrier");
        self.give(self.waits.reached as u32);
        self.resume_here();
    }

    /// Returns `status` to the host.
    pub(super) fn give(&mut self, status: u32) {
        let status = self.builder.constant(status);
        self.builder.give(status);
    }

    fn resume_here(&mut self) {
        self.builder.switch_to(self.waits.resumes[self.waits.reached]);
        self.waits.reached += 1;
    }

    pub(super) fn save(&mut self, value: Value, lanes: &Lanes) {
        let mut places = Vec::new();
        for member in lanes.members() {
            let passed = self.passed(value, member);
            let stored = self.builder.storable(passed);
            let ty = self.builder.ty(stored);
            let at = self.frame.take_storage(ty.bytes().into());
            self.builder.store(stored, at);
            places.push((ty, at));
        }
        self.waits.places.insert(value, places);
    }

    pub(super) fn restore(&mut self, values: &[Value]) {
        for &value in values {
            let members = self.waits.places[&value].clone().into_iter().map(|(ty, at)| {
                let stored = self.builder.load(ty, at);
                let passed = self.builder.restored(self.function.scalar(value), stored);
                self.received(value, passed)
            });
            self.values[value] = Some(Lanes::of_members(members));
        }
    }
}
