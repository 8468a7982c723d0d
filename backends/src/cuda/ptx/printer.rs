//! Walks a shader, and prints each operation.

use std::ops::{Deref, DerefMut};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use trilby_ir::{
    Axis, Builtin, Constant, Control, Function, Inst, InstData, Op, Region, Scalar, Type, Value,
};
use trilby_passes::analysis::addressing::raced_indices;
use trilby_passes::analysis::roles::Roles;
use trilby_passes::gpu::Hidden;

use super::Shader;
use super::arithmetic::moved_floats;
use super::interface::{Argument, Interface, identifier};
use super::origins::Origins;
use super::writer::Class::{Long, Predicate, Word};
use super::writer::{Operand, Register, Registers, Writer};
use crate::listing::{Line, LineKind, Listing};

/// The oldest that has every instruction here. Drivers know it from CUDA 12.0 on.
const VERSION: &str = "8.0";

/// The state of the walk. It also stands for its writer.
pub(super) struct Printer<'a> {
    pub(super) shader: &'a Shader,
    pub(super) source: &'a Function,
    pub(super) writer: Writer,
    pub(super) interface: Interface,
    pub(super) arguments: FxHashMap<Argument, Register>,
    pub(super) origins: Origins,
    pub(super) roles: Roles,
    /// The results of the loads that must be volatile.
    pub(super) raced: FxHashSet<Value>,
    /// The floats whose very bits matter, because something other than arithmetic takes them.
    pub(super) moved: FxHashSet<Value>,
    /// The word and the byte from which each narrow lane was taken.
    pub(super) sources_of_lanes: FxHashMap<Register, (Register, u32)>,
    /// Whether the loads in hand must stay before the barrier that is printed next.
    pub(super) is_prefetching: bool,
    /// The scalar parameters.
    pub(super) scalars: Vec<Value>,
    /// The lanes of each value, or this thread's share of a fragment. Nothing changes them while it lives.
    values: FxHashMap<Value, Registers>,
}

impl Deref for Printer<'_> {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        &self.writer
    }
}

impl DerefMut for Printer<'_> {
    fn deref_mut(&mut self) -> &mut Writer {
        &mut self.writer
    }
}

/// A module with one entry point, and what that takes from its launch. It needs a deep stack.
pub(in crate::cuda) fn print(shader: &Shader) -> (Listing, Interface) {
    let source = shader.runner.function();
    let is_scalar = |&param: &Value| matches!(source.ty(param), Type::Scalar(_));
    let entry = identifier("kernel", 0, shader.runner.kernel().name());
    let mut printer = Printer {
        shader,
        source,
        writer: Writer::new(),
        interface: Interface { entry, ..Interface::default() },
        arguments: FxHashMap::default(),
        origins: Origins::of(shader),
        roles: Roles::of(source),
        raced: raced_indices(source),
        moved: moved_floats(source),
        sources_of_lanes: FxHashMap::default(),
        is_prefetching: false,
        scalars: source.params().iter().copied().filter(is_scalar).collect(),
        values: FxHashMap::default(),
    };
    printer.position.span = source.span;
    printer.enter();
    printer.read_scalars();
    printer.region(source.body());
    printer.emit("ret".into());

    let target = format!(".target sm_{}", shader.profile.dialect as u32);
    let head = [format!(".version {VERSION}"), target, ".address_size 64".into()];
    let (signature, Printer { origins, writer, interface, .. }) = (printer.signature(), printer);
    let outside = origins.outside.into_iter().chain(interface.shared_declaration());
    let declarations = head.into_iter().chain(outside).chain(signature).chain(origins.inside);
    let declare = |text: String| Line::new(LineKind::Declaration, &text);
    let lines = declarations.map(declare).chain(writer.finish()).chain([declare("}".into())]);
    (Listing { lines: lines.collect(), comment: "//" }, interface)
}

impl Printer<'_> {
    /// Turns away the work-items beyond the range, and all of a launch whose gate is shut.
    fn enter(&mut self) {
        // Asking first keeps them among the parameters.
        (0..3).for_each(|axis| _ = self.argument(Argument::FirstGroup(axis)));
        for (hidden, _) in self.shader.extras.hidden.iter() {
            match hidden {
                Hidden::Log => _ = [Argument::Log, Argument::Logged].map(|it| self.argument(it)),
                Hidden::Expired => _ = self.argument(Argument::Expired),
                Hidden::One => {}
            }
        }
        let (gate, open) = (self.argument(Argument::Gate), self.label());
        let has_no_gate = self.compute(Predicate, format!("setp.eq.u64 {gate}, 0"));
        self.emit(format!("@{has_no_gate} bra.uni {open}"));
        let gate = self.compute(Long, format!("cvta.to.global.u64 {gate}"));
        let word = self.compute(Word, format!("ld.global.u32 [{gate}]"));
        let is_shut = self.compute(Predicate, format!("setp.eq.u32 {word}, 0"));
        self.emit(format!("@{is_shut} ret"));
        self.place(open);
        for axis in 0..3 {
            if self.shader.layout.threads[axis] > 1 && !self.shader.usage.cooperates {
                let [item, range] =
                    [Builtin::Item, Builtin::Range].map(|it| self.context(it, axis));
                let is_beyond = self.compute(Predicate, format!("setp.ge.u32 {item}, {range}"));
                self.emit(format!("@{is_beyond} ret"));
            }
        }
    }

    fn read_scalars(&mut self) {
        let used: FxHashSet<Value> = self.source.uses().collect();
        for (position, param) in self.scalars.clone().into_iter().enumerate() {
            if used.contains(&param) {
                let is_one = self.shader.extras.hidden.iter().any(|it| it == (Hidden::One, param));
                let mut register =
                    self.argument(if is_one { Argument::One } else { Argument::Scalar(position) });
                if self.scalar_type(position) == Scalar::Bool {
                    register = self.compute(Predicate, format!("setp.ne.u32 {register}, 0"));
                }
                self.define(param, smallvec![register]);
            }
        }
    }

    /// A fact about the work-item.
    pub(super) fn context(&mut self, builtin: Builtin, axis: usize) -> Register {
        let name = Axis::ALL[axis];
        match builtin {
            Builtin::Range => self.argument(Argument::Range(axis)),
            Builtin::Local => self.compute(Word, format!("mov.u32 %tid.{name}")),
            Builtin::Group => {
                let first = self.argument(Argument::FirstGroup(axis));
                let within = self.compute(Word, format!("mov.u32 %ctaid.{name}"));
                self.compute(Word, format!("add.u32 {first}, {within}"))
            }
            Builtin::Item => {
                let [group, local] =
                    [Builtin::Group, Builtin::Local].map(|it| self.context(it, axis));
                let size = self.shader.layout.threads[axis];
                self.compute(Word, format!("mad.lo.u32 {group}, {size}, {local}"))
            }
            _ => unreachable!("a shader does not ask for {builtin:?}"),
        }
    }

    pub(super) fn define(&mut self, value: Value, lanes: Registers) {
        self.values.insert(value, lanes);
    }

    pub(super) fn lanes(&mut self, value: Value) -> Registers {
        match self.source.as_constant(value) {
            Some(constant) => smallvec![self.constant(constant)],
            None => self.values[&value].clone(),
        }
    }

    pub(super) fn register(&mut self, scalar: Value) -> Register {
        self.lanes(scalar)[0]
    }

    pub(super) fn operand(&mut self, scalar: Value) -> Operand {
        match self.source.as_constant(scalar) {
            Some(constant) if constant.ty() != Scalar::Bool => Operand::Constant(constant),
            _ => Operand::Register(self.register(scalar)),
        }
    }

    pub(super) fn is_fast_math(&self) -> bool {
        self.shader.runner.kernel().options.fast_math
    }

    pub(super) fn region(&mut self, region: Region) {
        let (source, holder) = (self.source, self.position);
        self.position.is_fault_path |= self.shader.extras.reports_fault(source, region);
        let mut rest = &source[region].insts[..];
        while let Some(&inst) = rest.split_off_first() {
            if source[inst].op == Op::Barrier && self.position.loop_depth > 0 {
                self.prefetch(&mut rest);
            }
            self.inst(&source[inst]);
        }
        self.position = holder;
    }

    /// Takes from the code that `follows` a barrier the loads that need not wait for it, and prints them.
    ///
    /// A loop that is pipelined by hand loads there what its next iteration needs. To save registers, the
    /// assembler would sink those loads to the end of the loop, where nothing hides their latency. It moves
    /// none past a barrier unless it is told that the buffer is read-only.
    fn prefetch(&mut self, follows: &mut &[Inst]) {
        let source = self.source;
        let is_load =
            |inst: &Inst| source[*inst].as_load().is_some_and(|it| self.is_read_only(it.base));
        let is_free = |inst: &&Inst| {
            is_load(inst) || (source[**inst].op.is_pure() && !source[**inst].op.is_collective())
        };
        let free = &follows[..follows.iter().take_while(is_free).count()];
        let count = free.iter().rposition(is_load).map_or(0, |last| last + 1);
        self.is_prefetching = true;
        for &inst in follows.split_off(..count).expect("they are among those") {
            self.inst(&source[inst]);
        }
        self.is_prefetching = false;
    }

    fn inst(&mut self, data: &InstData) {
        self.position.span = data.span;
        match self.source.as_control(data) {
            Some(Control::If(branch)) => return self.branch(branch, &data.results),
            Some(Control::For(counted)) => return self.counted_loop(&counted),
            Some(Control::While(open)) => return self.open_loop(&open),
            Some(Control::Parallel(_)) | None => {}
        }
        let lanes = match data.op {
            Op::Shared(_) | Op::Private(_) => return,
            Op::Barrier => return self.emit("bar.sync 0".into()),
            Op::Store(_) => return self.write(data),
            Op::StoreFragment(_, layout) => return self.store_fragment(data, layout),
            Op::Load(_) => self.read(data),
            Op::LoadFragment(_, layout) => self.load_fragment(data, layout),
            Op::Splat(_) => self.fill(data),
            Op::MultiplyFragments => self.multiply(data),
            Op::Construct(_) => data.operands.iter().map(|&lane| self.register(lane)).collect(),
            _ => smallvec![self.scalar(data)],
        };
        self.define(data.results[0], lanes);
    }

    /// The result of an operation that gives one scalar.
    fn scalar(&mut self, data: &InstData) -> Register {
        match data.op {
            Op::Atomic(op, _) => self.update(data, op),
            Op::Lane => self.lane(),
            Op::Subgroup => self.subgroup(),
            Op::Exchange(exchange) => self.exchange(data, exchange),
            Op::Extract(lane) => self.lanes(data.operands[0])[lane as usize],
            Op::Unspecified(_) => {
                let zero = Constant::zero(self.source.scalar(data.results[0]));
                self.constant(zero)
            }
            Op::Context(builtin, axis) => self.context(builtin, axis as usize),
            Op::Length(_, axis) => {
                let Argument::Buffer(buffer) = self.origins.buffers[&data.operands[0]] else {
                    unreachable!("nothing measures a hidden buffer")
                };
                self.argument(Argument::Length { buffer, axis: axis.into() })
            }
            Op::Bitcast(_) => self.register(data.operands[0]),
            Op::Cast(to) => self.cast(data.operands[0], to),
            _ => self.arithmetic(data),
        }
    }
}
