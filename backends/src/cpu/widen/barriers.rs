//! Makes a gang resumable: it returns at a barrier, and is called again when its group is there.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, Block, InstBuilder, JumpTableData, types};
use rustc_hash::FxHashMap;
use trilby_ir::Value;

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::abi::{self, Call};
use crate::cpu::select::{ADDRESS, Pointer};

#[derive(Default)]
pub(super) struct Waits {
    /// Where to go on, by the barrier's number.
    resumes: Vec<Block>,
    /// The type and the offset in storage of each register of a saved value.
    places: FxHashMap<Value, Vec<(ir::Type, i64)>>,
}

impl Widener<'_> {
    pub(super) fn resumable_gang(&mut self) {
        self.x = self.field(types::I32, offset_of!(Call, start));
        let dispatch = self.select.builder.create_block();
        self.jump(dispatch, &[]);
        self.resume_here();
        self.region(self.function.body());
        self.give(abi::FINISHED);

        self.select.builder.switch_to_block(dispatch);
        let resume = self.field(types::I32, offset_of!(Call, resume));
        let dfg = &mut self.select.builder.func.dfg;
        let targets: Vec<_> =
            self.waits.resumes.iter().map(|&to| dfg.block_call(to, &[])).collect();
        let (last, others) = targets.split_last().expect("the start is one");
        let table = self.select.builder.create_jump_table(JumpTableData::new(*last, others));
        self.select.ins().br_table(resume, table);
    }

    pub(super) fn barrier(&mut self) {
        assert!(
            self.active.is_none(),
            "the `barriers` pass lets only a whole group reach a barrier"
        );
        self.give(self.waits.resumes.len() as u32);
        self.resume_here();
    }

    /// Returns `status` to the host.
    pub(super) fn give(&mut self, status: u32) {
        let status = self.select.constant(status.into());
        self.select.ins().return_(&[status]);
    }

    fn resume_here(&mut self) {
        let block = self.select.builder.create_block();
        self.waits.resumes.push(block);
        self.select.builder.switch_to_block(block);
    }

    fn storage(&mut self) -> Pointer {
        Pointer::new(self.field(ADDRESS, offset_of!(Call, storage)))
    }

    pub(super) fn save(&mut self, value: Value, lanes: &Lanes) {
        let mut places = Vec::new();
        for register in self.registers(value, lanes) {
            let ty = self.select.type_of(register);
            let (storage, offset) = (self.storage(), self.frame.take_storage(ty.bytes().into()));
            self.select.store(register, storage.plus(offset));
            places.push((ty, offset));
        }
        self.waits.places.insert(value, places);
    }

    pub(super) fn restore(&mut self, values: &[Value]) {
        for &value in values {
            let storage = self.storage();
            let places = self.waits.places[&value].iter();
            let registers: Registers =
                places.map(|&(ty, at)| self.select.load(ty, storage.plus(at))).collect();
            self.values[value] = Some(self.of_registers(value, &registers));
        }
    }
}
