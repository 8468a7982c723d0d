//! Appends operations to a function, and folds those that need no instruction.

use smallvec::SmallVec;
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp, eval};

use super::{Access, Function, MAX_LANES, Memory, Op, Type};
use crate::cpu::graph::{Block, Graph, InstData, Value, Values};
use crate::listing::Provenance;

/// An address, and what may happen there.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Pointer {
    pub(in crate::cpu) base: Value,
    pub(in crate::cpu) offset: i64,
    pub(in crate::cpu) memory: Memory,
}

impl Pointer {
    pub(in crate::cpu) fn new(base: Value, memory: Memory) -> Pointer {
        Pointer { base, offset: 0, memory }
    }

    pub(in crate::cpu) fn plus(self, bytes: impl Into<i64>) -> Pointer {
        Pointer { offset: self.offset + bytes.into(), ..self }
    }

    /// Lanes that start here, and are `step` bytes apart.
    pub(in crate::cpu) fn strided(self, step: impl Into<i64>) -> Place {
        Place { first: self, step: step.into(), indices: None, mask: None }
    }
}

/// Where each lane of an access lies: `step` bytes past `first` for each of its index, or without
/// indices for each lane before it.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Place {
    pub(in crate::cpu) first: Pointer,
    pub(in crate::cpu) step: i64,
    /// Signed integers of 32 or 64 bits. Where there is a mask too, index 0 may be read.
    pub(in crate::cpu) indices: Option<Value>,
    /// The active lanes, of which there is at least one, unless all are.
    pub(in crate::cpu) mask: Option<Value>,
}

impl Place {
    fn encode(self) -> (Access, Values) {
        let Place { first: Pointer { base, offset, memory }, step, indices, mask } = self;
        let (is_indexed, is_masked) = (indices.is_some(), mask.is_some());
        let args = [base].into_iter().chain(indices).chain(mask).collect();
        (Access { memory, offset, step, is_indexed, is_masked }, args)
    }
}

/// Where an operation is given both scalars and vectors, it takes each scalar for every lane.
pub(in crate::cpu) struct Builder {
    pub(in crate::cpu) graph: Graph<Op>,
    /// What the operations from here on are for.
    pub(in crate::cpu) provenance: Provenance,
    lane_bytes: u32,
    scratch_bytes: u32,
    /// The bytes of scratch memory that are in use here.
    pub(super) scratch_taken: u32,
}

impl Builder {
    /// A function with an empty entry, and that block's parameter.
    pub(in crate::cpu) fn new(lane_bytes: u32) -> (Builder, Value) {
        let mut graph = Graph::new();
        let entry = graph.add_block(false);
        graph.layout.push(entry);
        let call = graph.add_param(entry, Type::ADDRESS);
        (Builder::continuing(Function { graph, scratch_bytes: 0, lane_bytes }), call)
    }

    /// Appends to the last block of the layout.
    pub(in crate::cpu) fn continuing(function: Function) -> Builder {
        let Function { graph, scratch_bytes, lane_bytes } = function;
        let provenance = Provenance::default();
        Builder { graph, provenance, lane_bytes, scratch_bytes, scratch_taken: scratch_bytes }
    }

    pub(in crate::cpu) fn finish(self) -> Function {
        let Builder { graph, scratch_bytes, lane_bytes, .. } = self;
        Function { graph, scratch_bytes, lane_bytes }
    }

    /// The block that is being filled.
    pub(in crate::cpu) fn current(&self) -> Block {
        *self.graph.layout.last().expect("there is an entry")
    }

    pub(in crate::cpu) fn ty(&self, value: Value) -> Type {
        self.graph.ty(value)
    }

    pub(in crate::cpu) fn emit(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let inst = self.graph.add_inst(op, args, types, self.provenance);
        self.graph.append(self.current(), inst);
        self.graph[inst].results.clone()
    }

    pub(in crate::cpu) fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.emit(op, args, &[ty])[0]
    }

    /// `op`, whose result has lanes of `ty`, as many as the widest of `args` has.
    pub(in crate::cpu) fn lanewise(&mut self, op: Op, args: &[Value], ty: Scalar) -> Value {
        let lanes = args.iter().map(|&arg| self.ty(arg).lanes).max().unwrap_or(1);
        let args: Values = args.iter().map(|&arg| self.splat(arg, lanes)).collect();
        self.value(op, &args, Type::new(ty, lanes))
    }

    pub(in crate::cpu) fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        self.repeated(constant.into(), 1)
    }

    fn repeated(&mut self, constant: Constant, lanes: u32) -> Value {
        let ty = Type::new(constant.ty(), lanes);
        self.value(Op::Constant(Constant::from_bits(ty.lane, constant.bits())), &[], ty)
    }

    pub(in crate::cpu) fn int(&mut self, ty: Scalar, value: impl Into<i128>) -> Value {
        self.constant(Constant::int(ty, value.into()))
    }

    pub(in crate::cpu) fn zero(&mut self, ty: Type) -> Value {
        self.repeated(Constant::zero(ty.lane), ty.lanes)
    }

    /// `x` with so many lanes, which it has already unless it is a scalar.
    pub(in crate::cpu) fn splat(&mut self, x: Value, lanes: u32) -> Value {
        let ty = self.ty(x);
        match self.graph.constant(ty.lane, x) {
            _ if ty.lanes == lanes => x,
            Some(constant) => self.repeated(constant, lanes),
            None => self.value(Op::Splat, &[x], Type { lanes, ..ty }),
        }
    }

    /// `first + lane * stride` in each lane.
    pub(in crate::cpu) fn ramp(&mut self, first: Value, stride: i32, lanes: u32) -> Value {
        if stride == 0 || lanes == 1 {
            return self.splat(first, lanes);
        }
        self.value(Op::Ramp(stride), &[first], Type { lanes, ..self.ty(first) })
    }

    pub(in crate::cpu) fn extract(&mut self, x: Value, lane: u32) -> Value {
        let ty = self.ty(x).lane;
        match self.graph.source(x) {
            Some((Op::Constant(constant), _)) => self.constant(constant),
            Some((Op::Splat, &[scalar])) => scalar,
            Some((Op::Assemble, scalars)) => scalars[lane as usize],
            _ => self.value(Op::Extract(lane), &[x], Type::scalar(ty)),
        }
    }

    /// The same, but what has only been loaded and widened is loaded again. That is quicker where every
    /// lane is wanted singly.
    pub(in crate::cpu) fn reload(&mut self, x: Value, lane: u32) -> Value {
        let made = self.graph.producer(x).map(|inst| self.graph[inst].clone());
        match made.as_ref().map(|made| (made, made.access())) {
            _ if !self.ty(x).is_vector() => x,
            Some((&InstData { op: Op::Cast(from, to), ref args, .. }, _))
                if from.is_int() && to.is_int() =>
            {
                let narrow = self.reload(args[0], lane);
                self.cast(from, to, narrow)
            }
            Some((made, Some((Place { first, step, indices: None, mask: None }, _))))
                if first.memory == Memory::ReadOnly && made.results.len() == 1 =>
            {
                self.load(Type::scalar(self.ty(x).lane), first.plus(step * i64::from(lane)))
            }
            _ => self.extract(x, lane),
        }
    }

    /// Joins `operand` to the scalar at `at`, and gives what that was.
    pub(in crate::cpu) fn update(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        at: Pointer,
        operand: Value,
    ) -> Value {
        let old = self.load(Type::scalar(ty), at);
        let new = self.binary(op, ty, old, operand);
        self.store(new, at);
        old
    }

    /// The vector whose lanes `scalar` gives one by one.
    pub(in crate::cpu) fn assemble(
        &mut self,
        ty: Type,
        mut scalar: impl FnMut(&mut Builder, u32) -> Value,
    ) -> Value {
        let scalars: Vec<Value> = (0..ty.lanes).map(|lane| scalar(self, lane)).collect();
        self.value(Op::Assemble, &scalars, ty)
    }

    /// The lanes of `table` that the `i32`s of `indices` number.
    pub(in crate::cpu) fn shuffle(&mut self, table: Value, indices: Value) -> Value {
        let ty = self.ty(table).lane;
        let indices = self.cast(Scalar::U32, ty.unsigned(), indices);
        self.value(Op::Shuffle, &[table, indices], self.ty(indices).of(ty))
    }

    pub(in crate::cpu) fn unary(&mut self, op: UnaryOp, ty: Scalar, x: Value) -> Value {
        match (op, self.graph.source(x)) {
            (UnaryOp::Not | UnaryOp::Neg, Some((Op::Unary(inner, _), &[original])))
                if inner == op =>
            {
                original
            }
            (UnaryOp::Abs, _) if ty.is_unsigned() => x,
            (UnaryOp::Abs, Some((Op::Unary(UnaryOp::Neg, _), &[opposite]))) => {
                self.unary(op, ty, opposite)
            }
            _ => self.lanewise(Op::Unary(op, ty), &[x], ty),
        }
    }

    pub(in crate::cpu) fn not(&mut self, x: Value) -> Value {
        self.unary(UnaryOp::Not, self.ty(x).lane, x)
    }

    pub(in crate::cpu) fn binary(&mut self, op: BinaryOp, ty: Scalar, a: Value, b: Value) -> Value {
        use BinaryOp::*;
        // Signs move outwards, where two may cancel and products that differ only by them are merged.
        let opposites =
            [a, b].map(|x| self.graph.opposite(x).filter(|_| op == Mul && ty.is_float()));
        if opposites != [None; 2] {
            let product = self.binary(op, ty, opposites[0].unwrap_or(a), opposites[1].unwrap_or(b));
            return if opposites.contains(&None) {
                self.unary(UnaryOp::Neg, ty, product)
            } else {
                product
            };
        }
        // What is uniform or constant comes second, where a selector looks for it.
        let rank = |x| match self.graph.source(x) {
            Some((Op::Constant(_), _)) => 2,
            source => u8::from(!self.ty(x).is_vector() || matches!(source, Some((Op::Splat, _)))),
        };
        let (a, b) = if op.commutes(ty) && rank(a) > rank(b) { (b, a) } else { (a, b) };
        let lanes = self.ty(a).lanes.max(self.ty(b).lanes);
        let [left, right] = [a, b].map(|x| self.graph.constant(ty, x).filter(|_| !ty.is_float()));
        if let Some(folded) = left.zip(right).and_then(|(a, b)| eval::binary(op, a, b)) {
            return self.repeated(folded, lanes);
        }
        match (op, right.map(Constant::bits)) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul, Some(1)) => self.splat(a, lanes),
            (And, Some(1)) if ty == Scalar::Bool => self.splat(a, lanes),
            (Mul, Some(factor)) if factor.is_power_of_two() => {
                let a = self.splat(a, lanes);
                self.with(Shl, ty, a, factor.ilog2())
            }
            _ => self.lanewise(Op::Binary(op, ty), &[a, b], ty),
        }
    }

    /// `x op constant`.
    pub(in crate::cpu) fn with(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        x: Value,
        constant: impl Into<i128>,
    ) -> Value {
        let constant = self.int(ty, constant);
        self.binary(op, ty, x, constant)
    }

    /// `a op b`, where signs make no difference.
    pub(in crate::cpu) fn combine(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary(op, self.ty(a).lane, a, b)
    }

    pub(in crate::cpu) fn compare(
        &mut self,
        op: CompareOp,
        ty: Scalar,
        a: Value,
        b: Value,
    ) -> Value {
        match (op, ty) {
            (CompareOp::Ne, Scalar::Bool) => self.combine(BinaryOp::Xor, a, b),
            (_, Scalar::Bool) => {
                let differs = self.combine(BinaryOp::Xor, a, b);
                self.not(differs)
            }
            _ if self.graph.constant(ty, a).is_some() => {
                self.lanewise(Op::Compare(op.swapped(), ty), &[b, a], Scalar::Bool)
            }
            _ => self.lanewise(Op::Compare(op, ty), &[a, b], Scalar::Bool),
        }
    }

    /// `x op constant`.
    pub(in crate::cpu) fn test(
        &mut self,
        op: CompareOp,
        ty: Scalar,
        x: Value,
        constant: impl Into<i128>,
    ) -> Value {
        let constant = self.int(ty, constant);
        self.compare(op, ty, x, constant)
    }

    pub(in crate::cpu) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let flag =
            |x| self.graph.constant(Scalar::Bool, x).filter(|_| self.ty(x).lane == Scalar::Bool);
        match (flag(a).map(Constant::as_bool), flag(b).map(Constant::as_bool)) {
            _ if let Some(opposite) = self.graph.negated(condition) => self.select(opposite, b, a),
            _ if a == b => self.splat(a, self.ty(condition).lanes.max(self.ty(a).lanes)),
            (Some(true), _) => self.combine(BinaryOp::Or, condition, b),
            (_, Some(false)) => self.combine(BinaryOp::And, condition, a),
            (Some(false), _) => {
                let opposite = self.not(condition);
                self.combine(BinaryOp::And, opposite, b)
            }
            (_, Some(true)) => {
                let opposite = self.not(condition);
                self.combine(BinaryOp::Or, opposite, a)
            }
            _ => self.lanewise(Op::Select, &[condition, a, b], self.ty(a).lane),
        }
    }

    /// `x as to`.
    pub(in crate::cpu) fn cast(&mut self, from: Scalar, to: Scalar, x: Value) -> Value {
        let (both_ints, lanes) = (from.is_int() && to.is_int(), self.ty(x).lanes);
        match self.graph.source(x) {
            _ if from == to || (both_ints && from.size() == to.size()) => x,
            Some((Op::Constant(constant), _)) => {
                self.repeated(Constant::from_bits(from, constant.bits()).cast(to), lanes)
            }
            Some((Op::Cast(inner, _), &[original]))
                if both_ints && inner.is_int() && to.size() < from.size() =>
            {
                self.cast(inner, to, original)
            }
            _ => self.lanewise(Op::Cast(from, to), &[x], to),
        }
    }

    /// The bytes of `x` as `to`s.
    pub(in crate::cpu) fn bitcast(&mut self, to: Scalar, x: Value) -> Value {
        let ty = Type::new(to, self.ty(x).bytes() / to.size());
        match self.graph.source(x) {
            _ if self.ty(x) == ty => x,
            Some((Op::Bitcast, &[original])) => self.bitcast(to, original),
            _ => self.value(Op::Bitcast, &[x], ty),
        }
    }

    /// Whether a `bool`, or any lane of a mask, is set.
    pub(in crate::cpu) fn any(&mut self, mask: Value) -> Value {
        let is_scalar = !self.ty(mask).is_vector();
        if is_scalar { mask } else { self.value(Op::Any, &[mask], Type::scalar(Scalar::Bool)) }
    }

    /// An `i64` with one bit for each lane of `mask` that is set.
    pub(in crate::cpu) fn bits(&mut self, mask: Value) -> Value {
        let lanes = self.ty(mask).lanes;
        match self.graph.constant(Scalar::Bool, mask) {
            Some(all) => self.constant(all.bits() * (u64::MAX >> (MAX_LANES - lanes))),
            None if lanes == 1 => self.cast(Scalar::Bool, Scalar::U64, mask),
            None => self.value(Op::Bits, &[mask], Type::scalar(Scalar::U64)),
        }
    }

    /// The address as one value.
    pub(in crate::cpu) fn address(&mut self, at: Pointer) -> Value {
        self.with(BinaryOp::Add, Scalar::I64, at.base, at.offset)
    }

    /// `at`, moved on by `scale` bytes for each of the scalar `index`, which is a `ty`.
    pub(in crate::cpu) fn indexed(
        &mut self,
        at: Pointer,
        (ty, index): (Scalar, Value),
        scale: impl Into<i128>,
    ) -> Pointer {
        let index = self.cast(ty, Scalar::I64, index);
        let bytes = self.with(BinaryOp::Mul, Scalar::I64, index, scale);
        Pointer { base: self.combine(BinaryOp::Add, at.base, bytes), ..at }
    }

    /// So many adjacent `members` of each lane, each member as a `ty`.
    pub(in crate::cpu) fn load_members(&mut self, ty: Type, members: u32, place: Place) -> Values {
        if !ty.is_vector() {
            let member = |at: u32| self.load(ty, place.first.plus(at * ty.bytes()));
            return (0..members).map(member).collect();
        }
        let (access, args) = place.encode();
        self.emit(Op::Load(access), &args, &SmallVec::<[_; 4]>::from_elem(ty, members as usize))
    }

    /// The reverse of [`Builder::load_members`].
    pub(in crate::cpu) fn store_members(&mut self, members: &[Value], place: Place) {
        let ty = self.ty(members[0]);
        if !ty.is_vector() {
            let places = (0..).map(|at: u32| place.first.plus(at * ty.bytes()));
            return members.iter().zip(places).for_each(|(&member, at)| self.store(member, at));
        }
        let (access, args) = place.encode();
        self.emit(Op::Store(access), &[&args, members].concat(), &[]);
    }

    /// A scalar, or consecutive lanes.
    pub(in crate::cpu) fn load(&mut self, ty: Type, at: Pointer) -> Value {
        let (access, args) = at.strided(ty.lane.size()).encode();
        self.value(Op::Load(access), &args, ty)
    }

    /// A scalar, or consecutive lanes.
    pub(in crate::cpu) fn store(&mut self, value: Value, at: Pointer) {
        let (access, args) = at.strided(self.ty(value).lane.size()).encode();
        self.emit(Op::Store(access), &[args[0], value], &[]);
    }

    /// Memory that lasts until the end of the enclosing [`Build::scoped`](super::Build::scoped).
    pub(in crate::cpu) fn scratch(&mut self, bytes: u32) -> Pointer {
        let offset = self.scratch_taken;
        self.scratch_taken += bytes.next_multiple_of(crate::cpu::abi::ALIGNMENT);
        self.scratch_bytes = self.scratch_bytes.max(self.scratch_taken);
        Pointer::new(self.value(Op::Scratch, &[], Type::ADDRESS), Memory::SCRATCH).plus(offset)
    }

    /// `x` as memory can hold it: a `bool` becomes a byte.
    pub(in crate::cpu) fn storable(&mut self, x: Value) -> Value {
        if self.ty(x).lane == Scalar::Bool { self.cast(Scalar::Bool, Scalar::U8, x) } else { x }
    }

    /// The `ty`s that `x` stands for in memory.
    pub(in crate::cpu) fn restored(&mut self, ty: Scalar, x: Value) -> Value {
        if ty == Scalar::Bool { self.test(CompareOp::Ne, Scalar::U8, x, 0) } else { x }
    }

    /// The lane numbered by the `i64` `lane` of any vector, or a scalar itself.
    pub(in crate::cpu) fn lane_of(&mut self, x: Value, lane: Value) -> Value {
        let lanes = self.lanes_in_memory(x);
        self.pick(lanes, lane)
    }
}
