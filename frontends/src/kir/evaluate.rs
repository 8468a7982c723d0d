//! Computes constants. An expression is built like any other, and its IR is run on bytes, so a
//! constant has the value that a kernel would compute.

use rustc_hash::FxHashMap;
use trilby_ir::{
    Branch, Constant, Def, Diagnostic, Function, InstData, MemoryAccess, Op, Region, Span, Step,
    Type, Value, eval,
};

use super::errors::error;
use super::lower::{self, Helpers, Site};
use super::typed::{Body, Expr, Kind, PlaceExpr, Root};

/// The bytes of the value of `body`, which is data.
pub(super) fn evaluate(body: &Body) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = vec![0; data_type(body, &body.value)?.size() as usize];
    write(body, &body.value, &mut bytes)?;
    Ok(bytes)
}

fn not_constant(span: Span) -> Diagnostic {
    let help = "a constant is made of literals, constants, operators, methods, `if` and `match`";
    error(span, "this cannot be computed when compiling", help)
}

fn data_type(body: &Body, expr: &Expr) -> Result<Type, Diagnostic> {
    body.inference.resolve(&expr.ty).ok_or_else(|| not_constant(expr.span))
}

/// A table may be larger than any value of the IR, so it is written member by member.
fn write(body: &Body, expr: &Expr, bytes: &mut [u8]) -> Result<(), Diagnostic> {
    match &expr.kind {
        &Kind::Literal(index) => body.literals[index].write(bytes),
        Kind::Constant(constant) => constant.write(bytes),
        Kind::Read(PlaceExpr { root: Root::Target(view, _), steps, .. })
            if let (Kind::Table(table), []) = (&view.kind, &steps[..]) =>
        {
            bytes.copy_from_slice(&table.bytes)
        }
        Kind::Construct(members) => {
            let slots = bytes.chunks_mut(bytes.len() / members.len());
            members.iter().zip(slots).try_for_each(|(member, slot)| write(body, member, slot))?
        }
        Kind::Splat(member) => {
            let size = data_type(body, member)?.size() as usize;
            write(body, member, &mut bytes[..size])?;
            let repeated = bytes[..size].repeat(bytes.len() / size);
            bytes.copy_from_slice(&repeated);
        }
        _ => {
            let site = Site { name: "constant", file: "", span: expr.span };
            let ty = data_type(body, expr)?;
            let function = lower::helper(site, body, expr, &[ty], &Helpers::default())?.0;
            let mut machine = Machine { function: &function, values: FxHashMap::default() };
            bytes.copy_from_slice(&machine.run(function.body())?[0]);
        }
    }
    Ok(())
}

struct Machine<'f> {
    function: &'f Function,
    values: FxHashMap<Value, Vec<u8>>,
}

impl Machine<'_> {
    /// Gives the yields of `region`.
    fn run(&mut self, region: Region) -> Result<Vec<Vec<u8>>, Diagnostic> {
        let function = self.function;
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            let is_data = |&value: &Value| function.ty(value).is_data();
            let results = match inst.op {
                _ if !inst.results.iter().all(is_data) => return Err(not_constant(inst.span)),
                _ if let Some(Branch { condition, then, otherwise }) = inst.as_branch() => {
                    self.run(if self.lane(condition, 0).as_bool() { then } else { otherwise })?
                }
                _ => vec![self.compute(inst)?],
            };
            self.values.extend(inst.results.iter().copied().zip(results));
        }
        Ok(function[region].yields.iter().map(|&value| self.bytes(value)).collect())
    }

    fn bytes(&self, value: Value) -> Vec<u8> {
        match self.function.as_constant(value) {
            Some(constant) => constant.bits().to_le_bytes()[..constant.ty().size() as usize].into(),
            None => self.values[&value].clone(),
        }
    }

    /// A lane of a vector; a scalar stands for every lane.
    fn lane(&self, value: Value, lane: usize) -> Constant {
        let (ty, bytes) = (self.function.scalar(value), self.bytes(value));
        Constant::read(ty, &bytes[lane * ty.size() as usize % bytes.len()..])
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
            Op::Length(..) if let Def::Table(table) = function.def(operands[0]) => {
                put(0, &table.ty.member_count().to_le_bytes());
            }
            Op::Load(_) if let Def::Table(table) = function.def(operands[0]) => {
                let start = self.offset(&table.ty, inst)? as usize;
                put(0, &table.bytes[start..][..ty.size() as usize]);
            }
            _ => self.lanewise(inst, ty, &mut bytes)?,
        }
        Ok(bytes)
    }

    fn lanewise(&self, inst: &InstData, ty: &Type, bytes: &mut [u8]) -> Result<(), Diagnostic> {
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
            eval::fold(&inst.op, &operands).ok_or_else(fault)?.write(slot);
        }
        Ok(())
    }

    /// Where the place that `load` reads lies in a table of type `ty`.
    fn offset(&self, ty: &Type, load: &InstData) -> Result<u64, Diagnostic> {
        let MemoryAccess { access, indices, .. } = load.as_load().expect("it is a load");
        let mut indices = indices.iter().map(|&index| self.lane(index, 0).as_int());
        let (mut ty, mut start) = (ty.clone(), 0);
        for step in &access.path {
            let index = match *step {
                Step::Field(field) => field.into(),
                Step::Index => indices.next().unwrap_or_default(),
            };
            let Some((member, offset)) = index.try_into().ok().and_then(|index| ty.member(index))
            else {
                let help = format!("the length is {}", ty.member_count());
                return Err(error(load.span, format!("index {index} is out of bounds"), help));
            };
            (ty, start) = (member, start + offset);
        }
        Ok(start)
    }
}
