//! Widens a kernel: turns the code of one work-item into that of a gang.
//!
//! A uniform or strided value stays one scalar, and a varying one becomes a pack. Where lanes
//! part, a mask says which are active. Code never runs with no active lane, so what is uniform
//! needs no mask.

mod adjacent;
mod atomics;
mod barriers;
mod bits;
mod blocks;
mod control;
mod guards;
mod lanes;
mod memory;
mod operations;
mod report;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AbiParam, Block, InstBuilder, StackSlot, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Axis, BinaryOp, Builtin, Function, Inst, Op, Region, Scalar, Type, Value};
use trilby_passes::analysis::uniformity::UniformityInfo;

use self::adjacent::Part;
use self::barriers::Waits;
use self::lanes::Lanes;
use super::abi::{self, Call};
use super::plan::{LoopVersion, Plan};
use super::select::{ADDRESS, Pack, Pointer, Selector, scalar_type};
use crate::listing::Provenance;

/// One version in Cranelift's IR, as an [`abi::Entry`].
pub(super) struct Widened {
    pub(super) function: ir::Function,
    /// The size of [`Call::storage`].
    pub(super) storage_bytes: u64,
    /// The size of [`Call::shared`].
    pub(super) shared_bytes: u64,
}

pub(super) fn widen(plan: &Plan, version: &LoopVersion, isa: &dyn TargetIsa) -> Widened {
    let mut clif = ir::Function::new();
    clif.signature.call_conv = isa.default_call_conv();
    clif.signature.params.push(AbiParam::new(ADDRESS));
    clif.signature.returns.push(AbiParam::new(types::I32));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut clif, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let call = builder.block_params(entry)[0];

    let function = &version.kernel.function;

    let mut widener = Widener {
        plan,
        function,
        uniformity: &version.uniformity,
        lanes: version.lanes,
        select: Selector::new(builder, isa, version.lanes, version.mask_bytes),
        values: SecondaryMap::new(),
        used: function.uses().collect(),
        written: function.insts().filter_map(|inst| inst.written_base()).collect(),
        origins: FxHashMap::default(),
        buffers: FxHashMap::default(),
        active: None,
        unwrapped: Vec::new(),
        call,
        x: call,
        give_up: None,
        parts: Vec::new(),
        flat_loads: FxHashMap::default(),
        slots: Vec::new(),
        words: None,
        waits: Waits::default(),
        storage_bytes: 0,
        shared_bytes: 0,
    };
    widener.attribute(Provenance::default());
    widener.bind_arguments();
    if plan.cooperates {
        widener.resumable_gang()
    } else {
        widener.row_of_gangs()
    }

    let Widener { select: Selector { mut builder, .. }, storage_bytes, shared_bytes, .. } = widener;
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    Widened { function: clif, storage_bytes, shared_bytes }
}

struct Widener<'a> {
    plan: &'a Plan,
    function: &'a Function,
    uniformity: &'a UniformityInfo,
    lanes: u32,
    select: Selector<'a>,
    values: SecondaryMap<Value, Option<Lanes>>,
    used: FxHashSet<Value>,
    written: FxHashSet<Value>,
    origins: FxHashMap<Value, Pointer>,
    /// The first word of each buffer.
    buffers: FxHashMap<Value, u32>,
    /// One bit for each active lane, unless all are known to be.
    active: Option<ir::Value>,
    /// The strided values that a guard has found not to wrap, on the way here.
    unwrapped: Vec<Value>,
    /// The address of the [`Call`].
    call: ir::Value,
    /// The first lane's x.
    x: ir::Value,
    /// Where a guard goes when it fails.
    give_up: Option<Block>,
    /// The stores that are waiting, in the order of memory.
    parts: Vec<Part>,
    /// Consecutive vectors that have been loaded, as they lay in memory.
    flat_loads: FxHashMap<Value, Pack>,
    /// Room to take packs apart in.
    slots: Vec<StackSlot>,
    /// Room for the operands of a report, and how many it takes.
    words: Option<(StackSlot, u32)>,
    waits: Waits,
    storage_bytes: u64,
    shared_bytes: u64,
}

impl Widener<'_> {
    /// What does not change during a call, so that Cranelift may load it wherever it likes.
    fn fixed(&mut self, ty: ir::Type, base: ir::Value, offset: usize) -> ir::Value {
        let mut at = Pointer::new(base).plus(offset as i64);
        at.flags = at.flags.with_readonly().with_can_move();
        self.select.load(ty, at)
    }

    fn field(&mut self, ty: ir::Type, offset: usize) -> ir::Value {
        self.fixed(ty, self.call, offset)
    }

    fn word(&mut self, ty: ir::Type, position: u32) -> ir::Value {
        let words = self.field(ADDRESS, offset_of!(Call, words));
        self.fixed(ty, words, position as usize * size_of::<u64>())
    }

    fn bind_arguments(&mut self) {
        let function = self.function;
        let mut position = abi::RANGE_WORDS;
        for &param in function.params() {
            match *function.ty(param) {
                Type::Buffer(..) => {
                    self.bind_origin(param, position);
                    self.buffers.insert(param, position);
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
            self.bind_origin(*table, position);
        }
        for inst in function.insts() {
            let (field, offset) = match &inst.op {
                Op::Shared(ty) => {
                    (offset_of!(Call, shared), take(&mut self.shared_bytes, ty.size()))
                }
                Op::Private(ty) => {
                    let bytes = ty.size() * u64::from(self.copies(inst.results[0]));
                    (offset_of!(Call, storage), take(&mut self.storage_bytes, bytes))
                }
                _ => continue,
            };
            let base = self.field(ADDRESS, field);
            let start = self.select.separate(base, self.origins.len() as u32);
            self.origins.insert(inst.results[0], start.plus(offset));
        }
    }

    fn bind_origin(&mut self, origin: Value, position: u32) {
        let base = self.word(ADDRESS, position);
        let mut start = self.select.separate(base, self.origins.len() as u32);
        if !self.written.contains(&origin) {
            start.flags.set_readonly();
        }
        self.origins.insert(origin, start);
    }

    /// How many copies of `origin` a gang has.
    fn copies(&self, origin: Value) -> u32 {
        if self.uniformity.is_uniform(origin) { 1 } else { self.lanes }
    }

    fn row_of_gangs(&mut self) {
        let (start, end) = (offset_of!(Call, start), offset_of!(Call, end));
        let (start, end) = (self.field(types::I32, start), self.field(types::I32, end));
        self.do_while([start], |this, [x]| {
            this.x = x;
            this.region(this.function.body());
            let next = this.select.ins().iadd_imm_u(x, i64::from(this.lanes));
            (this.select.ins().icmp(IntCC::UnsignedLessThan, next, end), [next])
        });
        self.select.ins().return_(&[end]);
        if let Some(give_up) = self.give_up {
            self.select.builder.switch_to_block(give_up);
            self.select.ins().return_(&[self.x]);
        }
    }

    /// Says in listings what the code from here on is for.
    fn attribute(&mut self, provenance: Provenance) {
        self.select.builder.set_srcloc(ir::SourceLoc::new(provenance.0));
    }

    fn region(&mut self, region: Region) {
        let holder = Provenance(self.select.builder.srcloc().bits());
        let (plan, outside) = (self.plan, self.unwrapped.len());
        for &inst in &self.function[region].insts {
            self.restore(&plan.saved.before[inst]);
            self.store_parts_before(&self.function[inst]);
            self.attribute(Provenance::of(inst));
            self.inst(inst);
        }
        self.store_parts();
        self.attribute(holder);
        self.restore(&plan.saved.at_end[region]);
        self.unwrapped.truncate(outside);
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.function[inst];
        let result = match data.op {
            _ if let Some(branch) = data.as_branch() => return self.if_else(inst, branch),
            _ if let Some(counted) = self.function.as_for(data) => {
                return self.for_loop(inst, &counted);
            }
            _ if let Some(tested) = self.function.as_while(data) => {
                return self.while_loop(inst, &tested);
            }
            Op::Barrier => return self.barrier(),
            _ if let Some(store) = data.as_store() => return self.store(store),
            Op::Print(_) => return self.print(inst),
            Op::Private(_) | Op::Shared(_) => return,
            Op::Check(ref check) => return self.check(inst, check),
            _ if let Some(load) = data.as_load() => self.load(load, data.results[0]),
            Op::Atomic(op, _) => self.atomic(data, op),
            Op::Context(builtin, axis) => self.context(builtin, axis, data.results[0]),
            Op::Length(_, axis) if let Some(buffer) = data.base() => {
                let position = self.buffers[&buffer] + 1 + u32::from(axis);
                Lanes::uniform(self.word(types::I32, position))
            }
            _ => self.operation(inst),
        };
        self.define(data.results[0], result);
    }

    /// The first lane's position along `axis`.
    fn item(&mut self, axis: Axis) -> ir::Value {
        match axis {
            Axis::X => self.x,
            Axis::Y => self.field(types::I32, offset_of!(Call, y)),
            Axis::Z => self.field(types::I32, offset_of!(Call, z)),
        }
    }

    /// A gang lies in one group, so its first lane speaks for all.
    fn context(&mut self, builtin: Builtin, axis: Axis, result: Value) -> Lanes {
        let item = Lanes::uniform(self.item(axis));
        let group = || Lanes::Constant(self.plan.group[axis as usize].into());
        let first = match builtin {
            Builtin::Item => item,
            Builtin::Range => Lanes::uniform(self.word(types::I32, axis as u32)),
            Builtin::Local => self.binary(BinaryOp::Rem, Scalar::U32, &item, &group()),
            Builtin::Group => self.binary(BinaryOp::Div, Scalar::U32, &item, &group()),
            _ => unreachable!("the core does not ask for {builtin:?}"),
        };
        let first = self.first(&first);
        self.shaped_as(result, first)
    }
}

/// Takes `bytes` from memory of which `taken` are in use, and gives their offset.
fn take(taken: &mut u64, bytes: u64) -> i64 {
    let offset = *taken;
    *taken += bytes.next_multiple_of(size_of::<u128>() as u64);
    offset as i64
}
