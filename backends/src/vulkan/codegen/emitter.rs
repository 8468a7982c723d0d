//! Walks a kernel in the core IR, and builds the same in naga's.

use std::ops::{Deref, DerefMut};

use naga::{BinaryOperator as Binary, BuiltIn, Expression, Statement, TypeInner, VectorSize};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use trilby_ir::{Builtin, CompareOp, Constant, Function, Inst, InstData, Op, Region, Type, Value};
use trilby_passes::analysis::roles::Roles;

use super::Core;
use super::arithmetic::Operation;
use super::assumptions::{Profile, Variant};
use super::builder::{Builder, Built, Term, Terms, U32, held};
use super::faults::FaultState;
use super::interface::{Argument, Interface, Variables};
use super::loops::Loops;
use super::places::Origins;
use crate::listing::Provenance;

/// The arguments of the entry point.
const BUILT_INS: [(&str, BuiltIn); 3] = [
    ("item", BuiltIn::GlobalInvocationId),
    ("local", BuiltIn::LocalInvocationId),
    ("group", BuiltIn::WorkGroupId),
];
/// What a shader that uses subgroups takes in place of the first two.
const SUBGROUP_BUILT_INS: [(&str, BuiltIn); 2] =
    [("subgroup", BuiltIn::SubgroupId), ("lane", BuiltIn::SubgroupInvocationId)];

/// The state of the walk. It also stands for its builder.
pub(super) struct Emitter<'a> {
    pub(super) core: &'a Core,
    pub(super) source: &'a Function,
    pub(super) profile: &'a Profile,
    pub(super) variant: &'a Variant,
    pub(super) builder: Builder,
    pub(super) interface: Interface,
    pub(super) variables: Variables,
    pub(super) origins: Origins,
    pub(super) loops: Loops,
    pub(super) roles: Roles,
    positions: FxHashSet<Value>,
    /// A kernel without checks has none.
    pub(super) faults: Option<FaultState>,
    /// The scalar parameters.
    pub(super) scalars: Vec<Value>,
    /// The lanes of each value, or the blocks of a fragment.
    values: FxHashMap<Value, Terms>,
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Emitter<'_> {
    pub(super) fn run(core: &Core, profile: &Profile, variant: &Variant) -> (Built, Interface) {
        let source = &core.kernel.function;
        let is_scalar = |&param: &Value| matches!(source.ty(param), Type::Scalar(_));
        let mut emitter = Emitter {
            core,
            source,
            profile,
            variant,
            builder: Builder::default(),
            interface: Interface {
                has_subgroups: core.usage.has_subgroups,
                ..Interface::default()
            },
            variables: Variables::default(),
            origins: Origins::of(core),
            loops: Loops::of(source),
            roles: Roles::of(source),
            positions: super::positions::of(source),
            faults: None,
            scalars: source.params().iter().copied().filter(is_scalar).collect(),
            values: FxHashMap::default(),
        };
        emitter.enter();
        emitter.read_scalars();
        emitter.prepare_for_faults();
        emitter.mention_fragment_buffers();
        emitter.region(source.body());
        emitter.report_fault();
        emitter.supply_one();
        emitter.finish_push_constants();
        let row = [variant.group.iter().product(), 1, 1];
        let group = if emitter.interface.has_subgroups { row } else { variant.group };
        (emitter.builder.finish(group), emitter.interface)
    }

    /// Declares the built-in values, and turns away the work-items beyond the range.
    fn enter(&mut self) {
        let ty = self.ty(TypeInner::Vector { size: VectorSize::Tri, scalar: U32 });
        let mut arguments = BUILT_INS.map(|built_in| (built_in, ty));
        if self.interface.has_subgroups {
            let word = self.ty(TypeInner::Scalar(U32));
            arguments[..2].copy_from_slice(&SUBGROUP_BUILT_INS.map(|built_in| (built_in, word)));
        }
        self.function.arguments.extend(arguments.map(|((name, built_in), ty)| {
            naga::FunctionArgument {
                name: Some(name.into()),
                ty,
                binding: Some(naga::Binding::BuiltIn(built_in)),
            }
        }));
        if self.variant.split {
            // Asking first puts them among the push constants.
            (0..3).for_each(|axis| _ = self.argument(Argument::FirstGroup(axis)));
        }
        let mut outside = None;
        for axis in 0..3 {
            if self.variant.group[axis] > 1 && !self.core.usage.cooperates {
                let [item, range] = [Builtin::Item, Builtin::Range].map(|b| self.context(b, axis));
                let beyond = self.binary(Binary::GreaterEqual, item, range);
                let either = outside.map(|other| self.binary(Binary::InclusiveOr, other, beyond));
                outside = either.or(Some(beyond));
            }
        }
        if let Some(outside) = outside {
            self.exit_if(outside, Statement::Return { value: None });
        }
    }

    fn read_scalars(&mut self) {
        let used: rustc_hash::FxHashSet<Value> = self.source.uses().collect();
        for (position, param) in self.scalars.clone().into_iter().enumerate() {
            if used.contains(&param) {
                let ty = self.source.scalar(param);
                let words = 0..ty.size().div_ceil(4) as usize;
                let words: Terms =
                    words.map(|word| self.argument(Argument::Scalar { position, word })).collect();
                let term = self.unpack(&words, ty, 0);
                self.define(param, smallvec![term]);
            }
        }
    }

    /// A fact about the work-item, as `u32`.
    pub(super) fn context(&mut self, builtin: Builtin, axis: usize) -> Term {
        let (argument, per_group) = match builtin {
            Builtin::Range => return self.argument(Argument::Range(axis)),
            Builtin::Local if self.interface.has_subgroups => {
                return self.local_from_subgroup(axis);
            }
            Builtin::Item if self.interface.has_subgroups => {
                let [group, local] =
                    [Builtin::Group, Builtin::Local].map(|b| self.context(b, axis));
                let size = self.variant.group[axis];
                let first = self.binary_with(Binary::Multiply, group, size.into());
                return self.binary(Binary::Add, first, local);
            }
            Builtin::Item => (0, self.variant.group[axis]),
            Builtin::Local => (1, 0),
            Builtin::Group => (2, 1),
            _ => unreachable!("the core does not ask for {builtin:?}"),
        };
        let base = self.append(Expression::FunctionArgument(argument));
        let within = self.term(U32, Expression::AccessIndex { base, index: axis as u32 });
        if !self.variant.split || per_group == 0 {
            return within;
        }
        let first = self.argument(Argument::FirstGroup(axis));
        let before = self.binary_with(Binary::Multiply, first, per_group.into());
        self.binary(Binary::Add, before, within)
    }

    pub(super) fn define(&mut self, value: Value, lanes: Terms) {
        if let (Some(name), [term]) = (self.source.name(value), &lanes[..])
            && term.expr.index() + 1 == self.function.expressions.len()
            && !self.function.expressions[term.expr].needs_pre_emit()
        {
            self.function.named_expressions.insert(term.expr, name.to_string());
        }
        self.values.insert(value, lanes);
    }

    pub(super) fn lanes(&mut self, value: Value) -> Terms {
        match self.source.as_constant(value) {
            Some(constant) => smallvec![self.constant(constant)],
            None => self.values[&value].clone(),
        }
    }

    pub(super) fn get(&mut self, value: Value) -> Term {
        self.lanes(value)[0]
    }

    pub(super) fn get_all(&mut self, values: &[Value]) -> Terms {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// Zeros for each lane of `value`.
    pub(super) fn zeros(&mut self, value: Value) -> Terms {
        let zero = self.builder.constant(Constant::zero(self.source.scalar(value)));
        smallvec![zero; self.source.ty(value).lane_count() as usize]
    }

    pub(super) fn region(&mut self, region: Region) {
        let (source, holder) = (self.source, self.provenance);
        for &inst in &source[region].insts {
            self.provenance = Provenance::of(inst);
            self.inst(inst, &source[inst]);
        }
        self.provenance = holder;
    }

    fn inst(&mut self, inst: Inst, data: &InstData) {
        let lanes = match &data.op {
            Op::Shared(_) | Op::Private(_) => return,
            &Op::If { then, otherwise } => return self.branch(data, then, otherwise),
            &Op::For { body, .. } => return self.counted_loop(inst, data, body),
            &Op::While { header, body } => return self.open_loop(inst, data, header, body),
            Op::Barrier => return self.barrier(),
            Op::Check(check) => return self.check(inst, data, check),
            Op::Print(_) => return self.print(inst, data),
            Op::Store(access) => return self.write(data, access),
            Op::Load(access) => self.read(data, access),
            Op::Atomic(op, access) => self.update(data, *op, access),
            Op::Lane | Op::Subgroup => {
                let word = if data.op == Op::Lane { self.lane() } else { self.subgroup_id() };
                smallvec![self.bitcast(word, naga::Scalar::I32)]
            }
            &Op::Exchange(exchange) => smallvec![self.exchange(data, exchange)],
            Op::Splat(_) => self.fill(data),
            Op::LoadFragment(access, layout) => self.transfer(data, access, *layout),
            Op::StoreFragment(access, layout) => return drop(self.transfer(data, access, *layout)),
            Op::MultiplyFragments => smallvec![self.multiply(data)],
            Op::Construct(_) => self.get_all(&data.operands),
            &Op::Extract(lane) => smallvec![self.lanes(data.operands[0])[lane as usize]],
            Op::Unspecified(_) => self.zeros(data.results[0]),
            &Op::Context(builtin, axis) => {
                let word = self.context(builtin, axis as usize);
                smallvec![self.bitcast(word, naga::Scalar::I32)]
            }
            &Op::Length(_, axis) => {
                let buffer = self.origins.buffers[&data.operands[0]];
                let word = self.argument(Argument::Length { buffer, axis: axis.into() });
                smallvec![self.bitcast(word, naga::Scalar::I32)]
            }
            _ => smallvec![self.compute(data)],
        };
        self.define(data.results[0], lanes);
    }

    /// `term`, which holds one side of a test of order. From a test of a sign, the driver may make
    /// an `abs`: see [`Builder::difference`].
    fn compared(&mut self, side: Value, term: Term) -> Term {
        let near_zero = matches!(self.source.as_int(side), Some(-1..=1));
        if near_zero && term.ty.kind == naga::ScalarKind::Sint { self.blur(term) } else { term }
    }

    fn compute(&mut self, data: &InstData) -> Term {
        let operation = Operation {
            ty: self.source.scalar(data.operands[0]),
            right: data.operands.get(1).and_then(|&right| self.source.as_int(right)),
            of_position: self.positions.contains(&data.operands[0]),
            fast_math: self.core.kernel.options.fast_math,
        };
        match (&data.op, &self.get_all(&data.operands)[..]) {
            (&Op::Unary(op), &[x]) => self.unary_op(op, x, operation),
            (&Op::Binary(op), &[a, b]) => self.binary_op(op, a, b, operation),
            // A blurred constant that equals a known number would give the veil's one away.
            (&Op::Compare(op @ (CompareOp::Eq | CompareOp::Ne)), &[a, b]) => self.compare(op, a, b),
            (&Op::Compare(op), &[a, b]) => {
                let (a, b) =
                    (self.compared(data.operands[0], a), self.compared(data.operands[1], b));
                self.compare(op, a, b)
            }
            (Op::MulAdd, operands) => self.math(naga::MathFunction::Fma, operands),
            (&Op::Cast(to), &[x]) => self.cast(x, operation.ty, to),
            (&Op::Bitcast(to), &[x]) => self.bitcast(x, held(to)),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (op, _) => unreachable!("the core has no {op:?}"),
        }
    }
}
