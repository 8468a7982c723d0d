//! Whole-function vectorisation, or *widening*: turns the code of one work-item into that
//! of a gang.
//!
//! A uniform or strided value stays one scalar, and a varying one becomes a pack. Where lanes
//! diverge, a mask says which are active. Code never runs with no active lane, so what is uniform
//! needs no mask.

mod adjacent;
mod atomics;
mod barriers;
mod bits;
mod blocks;
mod control;
mod frame;
mod guards;
mod lanes;
mod memory;
mod operations;
mod report;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::FxHashSet;
use trilby_ir::{Axis, BinaryOp, Builtin, Function, Inst, Op, Region, Scalar, Value};
use trilby_passes::analysis::uniformity::UniformityInfo;

use self::adjacent::Adjacent;
use self::barriers::Waits;
use self::frame::Frame;
use self::guards::Guards;
use self::lanes::{Lanes, Scratch};
use self::report::Operands;
use super::abi::Call;
use super::plan::{LoopVersion, Plan};
use super::select::{ADDRESS, Selector};
use crate::listing::Provenance;

/// One version in Cranelift's IR, as an [`Entry`](super::abi::Entry).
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

    let function = version.core.function();

    let mut widener = Widener {
        plan,
        function,
        uniformity: &version.uniformity,
        lanes: version.lanes,
        select: Selector::new(builder, isa, version.lanes, version.mask_bytes),
        values: SecondaryMap::new(),
        used: function.uses().collect(),
        active: None,
        x: call,
        frame: Frame::new(call),
        guards: Guards::default(),
        adjacent: Adjacent::default(),
        scratch: Scratch::default(),
        reported: Operands::default(),
        waits: Waits::default(),
    };
    widener.attribute(Provenance::default());
    widener.bind_arguments();
    if plan.cooperates {
        widener.resumable_gang()
    } else {
        widener.row_of_gangs()
    }

    let Widener { select: Selector { mut builder, .. }, frame, .. } = widener;
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    Widened {
        function: clif,
        storage_bytes: frame.storage_bytes(),
        shared_bytes: frame.shared_bytes(),
    }
}

struct Widener<'a> {
    plan: &'a Plan,
    function: &'a Function,
    uniformity: &'a UniformityInfo,
    lanes: u32,
    select: Selector<'a>,
    values: SecondaryMap<Value, Option<Lanes>>,
    used: FxHashSet<Value>,
    /// One bit for each active lane, unless all are known to be.
    active: Option<ir::Value>,
    /// The first lane's x.
    x: ir::Value,
    // Each of the rest is the state of one module, and only that can see inside it.
    frame: Frame,
    guards: Guards,
    adjacent: Adjacent,
    scratch: Scratch,
    reported: Operands,
    waits: Waits,
}

impl Widener<'_> {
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
        self.finish_guards();
    }

    /// Says in listings what the code from here on is for.
    fn attribute(&mut self, provenance: Provenance) {
        self.select.builder.set_srcloc(ir::SourceLoc::new(provenance.0));
    }

    fn region(&mut self, region: Region) {
        let holder = Provenance(self.select.builder.srcloc().bits());
        let (plan, outside) = (self.plan, self.guards.mark());
        for &inst in &self.function[region].insts {
            self.restore(&plan.saved.before[inst]);
            self.store_parts_before(&self.function[inst]);
            self.attribute(Provenance::of(inst));
            self.inst(inst);
        }
        self.store_parts();
        self.attribute(holder);
        self.restore(&plan.saved.at_end[region]);
        self.guards.forget(outside);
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
                Lanes::uniform(self.length(buffer, axis))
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
            Builtin::Range => Lanes::uniform(self.range(axis)),
            Builtin::Local => self.binary(BinaryOp::Rem, Scalar::U32, &item, &group()),
            Builtin::Group => self.binary(BinaryOp::Div, Scalar::U32, &item, &group()),
            _ => unreachable!("the core does not ask for {builtin:?}"),
        };
        let first = self.first(&first);
        self.shaped_as(result, first)
    }
}
