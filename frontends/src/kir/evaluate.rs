//! Computes constants. An expression is built like any other, and its IR is run on bytes, so a
//! constant has the value that a kernel would compute.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trilby_ir::{
    Check, Constant, Control, Def, Diagnostic, ForLoop, Function, InstData, Items, Op, Piece,
    Region, Span, Step, Table, Type, Value, WhileLoop, eval,
};

use super::errors::error;
use super::limits::CONSTANT_STEPS;
use super::lower::Job;
use super::typed::{Expr, Kind, PlaceExpr, Root};

/// The type and the bytes of `value`, which is a part of the job's body, as memory holds it.
pub(super) fn evaluate(job: Job, value: &Expr) -> Result<(Type, Vec<u8>), Diagnostic> {
    let ty = stored_type(job, value)?;
    let mut bytes = vec![0; ty.size() as usize];
    write(job, value, &mut bytes, &mut 0).map(|()| (ty, bytes))
}

/// Runs the body of a constant whose value has no bytes, for its assertions.
pub(super) fn execute(job: Job) -> Result<(), Diagnostic> {
    run(&job.constant(&job.body.code.value)?.0, Vec::new(), &mut 0).map(drop)
}

fn not_constant(span: Span) -> Diagnostic {
    let help = "a constant is computed from literals and constants, and may call a `const fn`";
    error(span, "this cannot be computed when compiling", help)
}

fn stored_type(job: Job, expr: &Expr) -> Result<Type, Diagnostic> {
    let layout = job.instances.layout(&job.body.inference.frozen(&expr.ty), expr.span);
    layout.and_then(|layout| layout.memory.clone()).ok_or_else(|| not_constant(expr.span))
}

/// A table may be larger than any value of the IR, so it is written member by member.
fn write(job: Job, expr: &Expr, bytes: &mut [u8], steps: &mut usize) -> Result<(), Diagnostic> {
    match &expr.kind {
        &Kind::Literal(index) => job.body.literals[index].write(bytes),
        Kind::Constant(constant) => constant.write(bytes),
        Kind::Read(PlaceExpr { root: Root::Target(view, _), steps: path, .. })
            if let (Kind::Table(table), []) = (&view.kind, &path[..])
                && table.bytes.len() == bytes.len() =>
        {
            bytes.copy_from_slice(&table.bytes)
        }
        Kind::Construct(members) => {
            let slots = bytes.chunks_mut(bytes.len() / members.len());
            members
                .iter()
                .zip(slots)
                .try_for_each(|(member, slot)| write(job, member, slot, steps))?
        }
        Kind::Splat(member) => {
            let size = stored_type(job, member)?.size() as usize;
            write(job, member, &mut bytes[..size], steps)?;
            let repeated = bytes[..size].repeat(bytes.len() / size);
            bytes.copy_from_slice(&repeated);
        }
        _ => {
            match &run(&Job { span: expr.span, ..job }.constant(expr)?.0, Vec::new(), steps)?[..] {
                [Datum::Bytes(value)] => bytes.copy_from_slice(value),
                _ => return Err(error(expr.span, "this constant panics", "give it a value")),
            }
        }
    }
    Ok(())
}

#[derive(Clone)]
enum Datum {
    Bytes(Vec<u8>),
    View(View),
}

#[derive(Clone)]
struct View {
    memory: Memory,
    start: usize,
    /// What it shows. An array here has its true length.
    ty: Type,
}

#[derive(Clone)]
enum Memory {
    Table(Arc<Table>),
    Private(Rc<RefCell<Vec<u8>>>),
}

/// Calls `function`, and adds the operations that it runs to `steps`.
fn run(
    function: &Function,
    arguments: Vec<Datum>,
    steps: &mut usize,
) -> Result<Vec<Datum>, Diagnostic> {
    Machine { function, values: FxHashMap::default(), steps }.run(function.body(), arguments)
}

struct Machine<'f> {
    function: &'f Function,
    values: FxHashMap<Value, Datum>,
    steps: &'f mut usize,
}

impl Machine<'_> {
    /// Gives the yields of `region`.
    fn run(&mut self, region: Region, arguments: Vec<Datum>) -> Result<Vec<Datum>, Diagnostic> {
        let function = self.function;
        self.values.extend(function[region].params.iter().copied().zip(arguments));
        *self.steps += 1;
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            let results = match (function.as_control(inst), &inst.op) {
                (Some(Control::If(it)), _) => self.run(
                    if self.holds(it.condition) { it.then } else { it.otherwise },
                    Vec::new(),
                )?,
                (Some(Control::For(counted)), _) => self.count(&counted, inst.span)?,
                (Some(Control::While(looped)), _) => self.repeat(&looped, inst.span)?,
                (_, Op::Call(callee)) => run(&callee.0, self.data(&inst.operands), self.steps)?,
                (_, Op::Check(check)) => self.check(check, inst)?,
                _ => self.access(inst)?,
            };
            let size =
                |it: &Datum| if let Datum::Bytes(bytes) = it { bytes.len() / 256 } else { 0 };
            self.spend(1 + results.iter().map(size).sum::<usize>(), inst.span)?;
            self.values.extend(inst.results.iter().copied().zip(results));
        }
        Ok(self.data(&function[region].yields))
    }

    fn spend(&mut self, steps: usize, span: Span) -> Result<(), Diagnostic> {
        *self.steps += steps;
        if *self.steps <= CONSTANT_STEPS {
            return Ok(());
        }
        let message =
            format!("this constant takes more than the limit of {CONSTANT_STEPS} operations");
        Err(error(span, message, "compute it on the host, and pass it in a buffer"))
    }

    fn count(&mut self, counted: &ForLoop, span: Span) -> Result<Vec<Datum>, Diagnostic> {
        let (range, mut carried) = (counted.range, self.data(&counted.carried.entry));
        let [start, end, step] = range.bounds().map(|bound| self.lane(bound, 0).as_int());
        if step < 1 {
            return Err(error(
                span,
                format!("the step of a loop is {step}"),
                "it must be at least 1",
            ));
        }
        let last = end - i128::from(!range.count.inclusive);
        for distance in (0..=last - start).step_by(step as usize) {
            let number = if range.count.reverse { last - distance } else { start + distance };
            let counter = Constant::int(self.function.scalar(counted.counter), number);
            carried.insert(0, Datum::Bytes(bytes_of(counter)));
            carried = self.run(counted.body, carried)?.split_off(1);
            self.spend(1, span)?;
            if self.holds(counted.stop) {
                break;
            }
        }
        Ok(carried)
    }

    fn repeat(&mut self, looped: &WhileLoop, span: Span) -> Result<Vec<Datum>, Diagnostic> {
        let mut carried = self.data(&looped.carried.entry);
        loop {
            self.run(looped.header, carried.clone())?;
            if self.holds(looped.stop) {
                return Ok(carried);
            }
            carried = self.run(looped.body, Vec::new())?;
            self.spend(1, span)?;
        }
    }

    fn check(&self, check: &Check, inst: &InstData) -> Result<Vec<Datum>, Diagnostic> {
        let operands: Vec<_> = inst.operands.iter().map(|&operand| self.lane(operand, 0)).collect();
        let message = match check {
            _ if eval::passes(check, &operands) => {
                let cast = |&result| bytes_of(operands[0].cast(self.function.scalar(result)));
                return Ok(inst.results.iter().map(cast).map(Datum::Bytes).collect());
            }
            Check::Assert(pieces) => Piece::interpolate(pieces, &operands[1..]),
            _ => "a check fails".into(),
        };
        Err(error(
            inst.span,
            format!("this constant panics: {message}"),
            "correct what it is given",
        ))
    }

    fn data(&self, values: &[Value]) -> Vec<Datum> {
        values.iter().map(|&value| self.datum(value)).collect()
    }

    fn datum(&self, value: Value) -> Datum {
        match (self.function.as_constant(value), self.function.def(value)) {
            (Some(constant), _) => Datum::Bytes(bytes_of(constant)),
            (_, Def::Table(table)) => Datum::View(View {
                memory: Memory::Table(table.clone()),
                start: 0,
                ty: table.ty.clone(),
            }),
            _ => self.values[&value].clone(),
        }
    }

    fn bytes(&self, value: Value) -> Vec<u8> {
        if let Datum::Bytes(bytes) = self.datum(value) { bytes } else { Vec::new() }
    }

    fn holds(&self, condition: Value) -> bool {
        self.lane(condition, 0).as_bool()
    }

    /// A lane of a vector; a scalar stands for every lane.
    fn lane(&self, value: Value, lane: usize) -> Constant {
        let (ty, bytes) = (self.function.scalar(value), self.bytes(value));
        Constant::read(ty, &bytes[lane * ty.size() as usize % bytes.len()..])
    }

    /// Runs an operation that has no regions, and may work on memory.
    fn access(&self, inst: &InstData) -> Result<Vec<Datum>, Diagnostic> {
        if let Op::Private(ty) = &inst.op {
            let memory = Memory::Private(RefCell::new(vec![0; ty.size() as usize]).into());
            return Ok(vec![Datum::View(View { memory, start: 0, ty: ty.clone() })]);
        }
        let Some(Datum::View(view)) = inst.base().map(|base| self.datum(base)) else {
            return Ok(vec![Datum::Bytes(self.compute(inst)?)]);
        };
        let view = self.follow(view, inst)?;
        let range = view.start..view.start + view.ty.size() as usize;
        Ok(vec![match (&inst.op, &view.memory) {
            (Op::Reference(_) | Op::Proxy(_), _) => Datum::View(view),
            (Op::Length(..), _) => Datum::Bytes(view.ty.member_count().to_le_bytes().into()),
            (Op::Slice, _) => Datum::View(self.slice(view, inst)?),
            (Op::Reinterpret(Items::Of(item)), _) => {
                let ty = Type::array(item.clone(), (view.ty.size() / item.size()) as u32);
                Datum::View(View { ty, ..view })
            }
            (Op::Load(_), Memory::Table(table)) => Datum::Bytes(table.bytes[range].into()),
            (Op::Load(_), Memory::Private(bytes)) => Datum::Bytes(bytes.borrow()[range].into()),
            (Op::Store(_), Memory::Private(bytes)) if view.ty.is_data() => {
                let value = self.bytes(inst.operands[inst.operands.len() - 1]);
                bytes.borrow_mut()[range].copy_from_slice(&value);
                return Ok(Vec::new());
            }
            _ => return Err(not_constant(inst.span)),
        }])
    }

    /// The place in `view` that `inst` names.
    fn follow(&self, mut view: View, inst: &InstData) -> Result<View, Diagnostic> {
        let mut indices = inst.operands[1..].iter().map(|&index| self.lane(index, 0).as_int());
        for step in inst.op.access().into_iter().flat_map(|access| &access.path) {
            let index = match *step {
                Step::Field(field) => field.into(),
                Step::Index => indices.next().unwrap_or_default(),
            };
            let Some((ty, offset)) = index.try_into().ok().and_then(|at| view.ty.member(at)) else {
                let help = format!("the length is {}", view.ty.member_count());
                return Err(error(inst.span, format!("index {index} is out of bounds"), help));
            };
            view = View { start: view.start + offset as usize, ty, ..view };
        }
        Ok(view)
    }

    fn slice(&self, view: View, inst: &InstData) -> Result<View, Diagnostic> {
        let [start, end] = [1, 2].map(|at| self.lane(inst.operands[at], 0).as_int());
        let (length, element) = (view.ty.member_count(), view.ty.element().cloned());
        let Some(element) = element.filter(|_| 0 <= start && start <= end && end <= length.into())
        else {
            let message = format!("the range {start}..{end} is out of bounds");
            return Err(error(inst.span, message, format!("the length is {length}")));
        };
        let first = view.start + start as usize * element.size() as usize;
        Ok(View { start: first, ty: Type::array(element, (end - start) as u32), ..view })
    }

    fn compute(&self, inst: &InstData) -> Result<Vec<u8>, Diagnostic> {
        let (function, operands) = (self.function, &inst.operands[..]);
        let ty = function.ty(*inst.results.first().ok_or_else(|| not_constant(inst.span))?);
        let mut bytes = vec![0; ty.size() as usize];
        let mut put = |offset: u64, part: &[u8]| {
            bytes[offset as usize..][..part.len()].copy_from_slice(part);
        };
        let offset =
            |value, index| function.ty(value).member(index).map_or(0, |(_, offset)| offset);
        match &inst.op {
            Op::Unspecified(_) => {}
            Op::Construct(_) | Op::Splat(_) => {
                for ((_, offset), &member) in ty.members().zip(operands.iter().cycle()) {
                    put(offset, &self.bytes(member));
                }
            }
            &Op::Extract(index) => {
                let start = offset(operands[0], index) as usize;
                put(0, &self.bytes(operands[0])[start..][..ty.size() as usize]);
            }
            &Op::Insert(index) => {
                put(0, &self.bytes(operands[0]));
                put(offset(operands[0], index), &self.bytes(operands[1]));
            }
            _ => self.lanewise(inst, ty, &mut bytes)?,
        }
        Ok(bytes)
    }

    fn lanewise(&self, inst: &InstData, ty: &Type, bytes: &mut [u8]) -> Result<(), Diagnostic> {
        let op = if let Op::Reduce(op) = inst.op { Op::Binary(op) } else { inst.op.clone() };
        let has_lanes = |&operand: &Value| self.function.ty(operand).lane().is_some();
        let lane = ty.lane().filter(|_| inst.operands.iter().all(has_lanes));
        let size = lane.ok_or_else(|| not_constant(inst.span))?.size() as usize;
        for (lane, slot) in bytes.chunks_mut(size).enumerate() {
            let operands: Vec<_> = inst.operands.iter().map(|&at| self.lane(at, lane)).collect();
            let fault = || match inst.op {
                Op::Binary(_) => error(inst.span, "division by zero", "correct the divisor"),
                Op::Clamp => {
                    error(inst.span, "the bounds of `clamp` are out of order", "swap them")
                }
                _ => not_constant(inst.span),
            };
            eval::fold(&op, &operands).ok_or_else(fault)?.write(slot);
        }
        Ok(())
    }
}

fn bytes_of(constant: Constant) -> Vec<u8> {
    constant.bits().to_le_bytes()[..constant.ty().size() as usize].into()
}
