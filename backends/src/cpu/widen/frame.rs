//! What the host passes to a gang's code, and where each origin lies in that.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, types};
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Axis, Op, Type, Value};

use super::Widener;
use super::lanes::Lanes;
use crate::cpu::abi::{self, Call};
use crate::cpu::select::{ADDRESS, Pointer, scalar_type};

pub(super) struct Frame {
    /// The address of the [`Call`].
    call: ir::Value,
    origins: FxHashMap<Value, Pointer>,
    /// The first word of each buffer.
    buffers: FxHashMap<Value, u32>,
    storage_bytes: u64,
    shared_bytes: u64,
}

impl Frame {
    pub(super) fn new(call: ir::Value) -> Frame {
        let (origins, buffers) = Default::default();
        Frame { call, origins, buffers, storage_bytes: 0, shared_bytes: 0 }
    }

    /// Where `origin` starts.
    pub(super) fn start(&self, origin: Value) -> Pointer {
        self.origins[&origin]
    }

    /// Takes `bytes` of [`Call::storage`], and gives their offset.
    pub(super) fn take_storage(&mut self, bytes: u64) -> i64 {
        take(&mut self.storage_bytes, bytes)
    }

    /// How much of [`Call::storage`] has been taken.
    pub(super) fn storage_bytes(&self) -> u64 {
        self.storage_bytes
    }

    /// How much of [`Call::shared`] has been taken.
    pub(super) fn shared_bytes(&self) -> u64 {
        self.shared_bytes
    }
}

impl Widener<'_> {
    /// Loads what does not change during a call, so that Cranelift may load it wherever it likes.
    fn fixed(&mut self, ty: ir::Type, base: ir::Value, offset: usize) -> ir::Value {
        let mut at = Pointer::new(base).plus(offset as i64);
        at.flags = at.flags.with_readonly().with_can_move();
        self.select.load(ty, at)
    }

    /// The field of the [`Call`] at this offset.
    pub(super) fn field(&mut self, ty: ir::Type, offset: usize) -> ir::Value {
        self.fixed(ty, self.frame.call, offset)
    }

    fn word(&mut self, ty: ir::Type, position: u32) -> ir::Value {
        let words = self.field(ADDRESS, offset_of!(Call, words));
        self.fixed(ty, words, position as usize * size_of::<u64>())
    }

    pub(super) fn bind_arguments(&mut self) {
        let function = self.function;
        let written: FxHashSet<Value> =
            function.insts().filter_map(|inst| inst.written_base()).collect();
        let mut position = abi::RANGE_WORDS;
        for &param in function.params() {
            match *function.ty(param) {
                Type::Buffer(..) => {
                    self.bind_origin(param, position, written.contains(&param));
                    self.frame.buffers.insert(param, position);
                    position += abi::BUFFER_WORDS;
                }
                Type::Scalar(ty) => {
                    self.values[param] = Some(Lanes::uniform(self.word(scalar_type(ty), position)));
                    position += 1;
                }
                _ => {}
            }
        }
        for ((table, _), position) in self.plan.tables.iter().zip(position..) {
            self.bind_origin(*table, position, false);
        }
        for inst in function.insts() {
            let (field, offset) = match &inst.op {
                Op::Shared(ty) => {
                    (offset_of!(Call, shared), take(&mut self.frame.shared_bytes, ty.size()))
                }
                Op::Private(ty) => {
                    let bytes = ty.size() * u64::from(self.copies(inst.results[0]));
                    (offset_of!(Call, storage), take(&mut self.frame.storage_bytes, bytes))
                }
                _ => continue,
            };
            let base = self.field(ADDRESS, field);
            let start = self.select.separate(base, self.frame.origins.len() as u32);
            self.frame.origins.insert(inst.results[0], start.plus(offset));
        }
    }

    fn bind_origin(&mut self, origin: Value, position: u32, is_written: bool) {
        let base = self.word(ADDRESS, position);
        let mut start = self.select.separate(base, self.frame.origins.len() as u32);
        if !is_written {
            start.flags.set_readonly();
        }
        self.frame.origins.insert(origin, start);
    }

    /// How many copies of `origin` a gang has.
    pub(super) fn copies(&self, origin: Value) -> u32 {
        if self.uniformity.is_uniform(origin) { 1 } else { self.lanes }
    }

    /// The work-items of the launch along `axis`.
    pub(super) fn range(&mut self, axis: Axis) -> ir::Value {
        self.word(types::I32, axis as u32)
    }

    /// The length of `buffer` along one of its axes.
    pub(super) fn length(&mut self, buffer: Value, axis: u8) -> ir::Value {
        self.word(types::I32, self.frame.buffers[&buffer] + 1 + u32::from(axis))
    }
}

/// Takes `bytes` from memory of which `taken` are in use, and gives their offset.
fn take(taken: &mut u64, bytes: u64) -> i64 {
    let offset = *taken;
    *taken += bytes.next_multiple_of(size_of::<u128>() as u64);
    offset as i64
}
