//! What the host passes to a gang's code, and where each origin lies in that.

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use trilby_ir::{Axis, Op, Scalar, Type, Value};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::abi::{self, Call};
use crate::cpu::graph::AliasRegion;
use crate::cpu::vir::{self, Memory, Pointer};

/// The region of the values that are kept over barriers. Those of the origins follow it.
const SAVED_REGION: AliasRegion = Memory::SCRATCH_REGION + 1;

pub(super) struct Frame {
    call: Wide,
    /// [`Call::storage`], once the arguments are bound.
    storage: Wide,
    origins: FxHashMap<Value, Pointer>,
    /// The first word of each buffer.
    buffers: FxHashMap<Value, u32>,
    storage_bytes: u64,
    shared_bytes: u64,
}

impl Frame {
    pub(super) fn new(call: Wide) -> Frame {
        let (origins, buffers) = Default::default();
        Frame { call, storage: call, origins, buffers, storage_bytes: 0, shared_bytes: 0 }
    }

    /// The address of the [`Call`].
    pub(super) fn call(&self) -> Wide {
        self.call
    }

    /// Where `origin` starts.
    pub(super) fn start(&self, origin: Value) -> Pointer {
        self.origins[&origin]
    }

    fn add_origin(&mut self, origin: Value, base: Wide, offset: i64, is_written: bool) {
        let own = Memory::Mutable(SAVED_REGION + 1 + self.origins.len() as u32);
        let memory = if is_written { own } else { Memory::ReadOnly };
        self.origins.insert(origin, Pointer { base, offset, memory });
    }

    /// Takes `bytes` of [`Call::storage`], to keep a value in.
    pub(super) fn take_storage(&mut self, bytes: u64) -> Pointer {
        let offset = take(&mut self.storage_bytes, bytes);
        Pointer::new(self.storage, Memory::Mutable(SAVED_REGION)).plus(offset)
    }

    /// How much of [`Call::storage`] has been taken.
    pub(super) fn storage_bytes(&self) -> u64 {
        self.storage_bytes.next_multiple_of(abi::ALIGNMENT.into())
    }

    /// How much of [`Call::shared`] has been taken.
    pub(super) fn shared_bytes(&self) -> u64 {
        self.shared_bytes.next_multiple_of(abi::ALIGNMENT.into())
    }
}

impl Widener<'_> {
    fn fixed(&mut self, ty: Scalar, base: Wide, offset: usize) -> Wide {
        let at = Pointer::new(base, Memory::Fixed).plus(offset as i64);
        let stored = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let loaded = self.builder.load(vir::Type::scalar(stored), at);
        self.builder.restored(ty, loaded)
    }

    /// The field of the [`Call`] at this offset. An address is a `u64`.
    pub(super) fn field(&mut self, ty: Scalar, offset: usize) -> Wide {
        self.fixed(ty, self.frame.call, offset)
    }

    fn word(&mut self, ty: Scalar, position: u32) -> Wide {
        let words = self.field(Scalar::U64, offset_of!(Call, words));
        self.fixed(ty, words, position as usize * size_of::<u64>())
    }

    pub(super) fn bind_arguments(&mut self) {
        let function = self.function;
        let written = function.written_bases();
        let mut position = abi::RANGE_WORDS;
        for &param in function.params() {
            match *function.ty(param) {
                Type::Buffer(..) => {
                    let base = self.word(Scalar::U64, position);
                    self.frame.add_origin(param, base, 0, written.contains(&param));
                    self.frame.buffers.insert(param, position);
                    position += abi::BUFFER_WORDS;
                }
                Type::Scalar(ty) => {
                    self.values[param] = Some(Lanes::uniform(self.word(ty, position)));
                    position += 1;
                }
                _ => {}
            }
        }
        for ((table, _), position) in self.plan.tables.iter().zip(position..) {
            let base = self.word(Scalar::U64, position);
            self.frame.add_origin(*table, base, 0, false);
        }
        let shared = self.field(Scalar::U64, offset_of!(Call, shared));
        self.frame.storage = self.field(Scalar::U64, offset_of!(Call, storage));
        for inst in function.insts() {
            let (base, offset) = match &inst.op {
                Op::Shared(ty) => (shared, take(&mut self.frame.shared_bytes, ty.size())),
                Op::Private(ty) => {
                    let bytes = ty.size() * u64::from(self.copies(inst.results[0]));
                    (self.frame.storage, take(&mut self.frame.storage_bytes, bytes))
                }
                _ => continue,
            };
            self.frame.add_origin(inst.results[0], base, offset, true);
        }
    }

    /// How many copies of `origin` a gang has.
    pub(super) fn copies(&self, origin: Value) -> u32 {
        if self.uniformity.is_uniform(origin) { 1 } else { self.gang.lanes }
    }

    /// The work-items of the launch along `axis`.
    pub(super) fn range(&mut self, axis: Axis) -> Wide {
        self.word(Scalar::I32, axis as u32)
    }

    /// The length of `buffer` along one of its axes.
    pub(super) fn length(&mut self, buffer: Value, axis: u8) -> Wide {
        self.word(Scalar::I32, self.frame.buffers[&buffer] + 1 + u32::from(axis))
    }
}

/// Takes `bytes` from memory of which `taken` are in use, and gives their offset. What fits in a
/// cache line lies in one, and anything larger starts one.
fn take(taken: &mut u64, bytes: u64) -> i64 {
    let offset = taken.next_multiple_of(bytes.next_power_of_two().min(abi::ALIGNMENT.into()));
    *taken = offset + bytes;
    offset as i64
}
