//! A function: arenas of values, instructions and regions, and handles into them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Check, Constant, Mutability, Name, Op, Scalar, Span, Table, Type};

/// How many operands and yields each value is.
pub type UseCounts = SecondaryMap<Value, u32>;

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// A value, assigned once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "value");

/// An instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

/// A list of instructions with one entry and one exit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Region(u32);
entity_impl!(Region, "region");

/// Where a value comes from. Constants and tables are in scope everywhere.
#[derive(Clone, Debug)]
pub enum Def {
    /// It is this scalar.
    Constant(Constant),
    /// It is a read-only view of this table.
    Table(Arc<Table>),
    /// It is a parameter of this region.
    Param(Region),
    /// It is a result of this instruction.
    Result(Inst),
}

#[derive(Clone, Debug)]
struct ValueData {
    ty: Type,
    def: Def,
    name: Option<Name>,
}

/// The contents of an instruction.
#[derive(Clone, Debug)]
pub struct InstData {
    /// What it does.
    pub op: Op,
    /// What it takes.
    pub operands: Values,
    /// What it defines.
    pub results: Values,
    /// The source text that it came from.
    pub span: Span,
}

/// The contents of a region.
#[derive(Clone, Debug, Default)]
pub struct RegionData {
    /// The values that it starts with.
    pub params: Values,
    /// What it runs, in order.
    pub insts: Vec<Inst>,
    /// The values that leave it.
    pub yields: Values,
}

/// A kernel's code, or a helper. Its parameters and results are those of its body.
///
/// The arenas only grow: what no region reaches from the body is not part of the function.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name.
    pub name: Name,
    /// Where it is declared.
    pub span: Span,
    /// The types of its results.
    pub results: Vec<Type>,
    body: Region,
    values: PrimaryMap<Value, ValueData>,
    insts: PrimaryMap<Inst, InstData>,
    regions: PrimaryMap<Region, RegionData>,
    constants: FxHashMap<Constant, Value>,
    /// By address, which the value's own `Arc` keeps from being reused.
    tables: FxHashMap<usize, Value>,
}

impl Function {
    /// A function that takes, does and gives nothing.
    pub fn new(name: &str) -> Function {
        let mut regions = PrimaryMap::new();
        Function {
            name: name.into(),
            span: Span::NONE,
            results: Vec::new(),
            body: regions.push(RegionData::default()),
            values: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            regions,
            constants: FxHashMap::default(),
            tables: FxHashMap::default(),
        }
    }

    /// The outermost region.
    pub fn body(&self) -> Region {
        self.body
    }

    /// The parameters.
    pub fn params(&self) -> &[Value] {
        &self[self.body].params
    }

    /// One more than the highest value's number, to size a side table.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// How many instructions were ever made, those that no region holds included.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The type of `value`.
    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value].ty
    }

    /// The type of each of `values`.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// The type of a value that is known to be a scalar, or of the lanes of a vector.
    pub fn scalar(&self, value: Value) -> Scalar {
        self.ty(value).lane().expect("the value is a scalar or a vector")
    }

    /// Where `value` comes from.
    pub fn def(&self, value: Value) -> &Def {
        &self.values[value].def
    }

    /// The instruction that gives `value`, if one does.
    pub fn producer(&self, value: Value) -> Option<&InstData> {
        if let Def::Result(inst) = self.def(value) { Some(&self[*inst]) } else { None }
    }

    /// The constant that `value` is.
    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        if let Def::Constant(constant) = self.def(value) { Some(*constant) } else { None }
    }

    /// The constant integer or `bool` that `value` is.
    pub fn as_int(&self, value: Value) -> Option<i128> {
        self.as_constant(value).filter(|constant| !constant.ty().is_float()).map(Constant::as_int)
    }

    /// Whether `region` ends in an assertion that cannot hold, so that no sound launch runs it.
    pub fn is_fault_path(&self, region: Region) -> bool {
        self[region].insts.last().map(|&last| &self[last]).is_some_and(|last| {
            matches!(last.op, Op::Check(Check::Assert(_)))
                && self.as_int(last.operands[0]) == Some(0)
        })
    }

    /// Whether all the code that `branch` holds is a [fault path](Function::is_fault_path).
    pub fn only_faults(&self, branch: Inst) -> bool {
        let arms = self[branch].op.regions();
        let mut filled = arms.into_iter().filter(|&arm| !self[arm].insts.is_empty()).peekable();
        filled.peek().is_some() && filled.all(|arm| self.is_fault_path(arm))
    }

    /// Whether `value` is memory itself and not a view made of it: a buffer parameter, a table,
    /// or private or shared memory.
    pub fn is_origin(&self, value: Value) -> bool {
        match *self.def(value) {
            Def::Constant(_) => false,
            Def::Table(_) => true,
            Def::Param(region) => region == self.body && matches!(self.ty(value), Type::Buffer(..)),
            Def::Result(inst) => matches!(self[inst].op, Op::Private(_) | Op::Shared(_)),
        }
    }

    /// Whether `origin` is memory of the work-item's own.
    pub fn is_private(&self, origin: Value) -> bool {
        self.producer(origin).is_some_and(|inst| matches!(inst.op, Op::Private(_)))
    }

    /// Whether `origin` is the work-group's memory.
    pub fn is_shared(&self, origin: Value) -> bool {
        self.producer(origin).is_some_and(|inst| matches!(inst.op, Op::Shared(_)))
    }

    /// The name that source text gave `value`.
    pub fn name(&self, value: Value) -> Option<&Name> {
        self.values[value].name.as_ref()
    }

    /// What a fault calls `origin`.
    pub fn origin_name(&self, origin: Value) -> Name {
        self.name(origin).cloned().unwrap_or_else(|| "array".into())
    }

    /// Names `value`, unless it has a name or is a constant.
    pub fn suggest_name(&mut self, value: Value, name: Option<Name>) {
        let data = &mut self.values[value];
        if data.name.is_none() && !matches!(data.def, Def::Constant(_)) {
            data.name = name;
        }
    }

    /// The value that is `constant`.
    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        let data =
            || ValueData { ty: constant.ty().into(), def: Def::Constant(constant), name: None };
        *self.constants.entry(constant).or_insert_with(|| self.values.push(data()))
    }

    /// The value that is a view of `table`.
    pub fn table(&mut self, table: &Arc<Table>) -> Value {
        *self.tables.entry(Arc::as_ptr(table).addr()).or_insert_with(|| {
            let ty = Type::view(Mutability::ReadOnly, table.ty.clone());
            self.values.push(ValueData {
                ty,
                def: Def::Table(table.clone()),
                name: Some(table.name.clone()),
            })
        })
    }

    /// An empty region, which no instruction holds yet.
    pub fn add_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    /// Gives `region` one more parameter.
    pub fn add_param(&mut self, region: Region, ty: Type) -> Value {
        let value = self.values.push(ValueData { ty, def: Def::Param(region), name: None });
        self[region].params.push(value);
        value
    }

    /// An instruction without results, which no region holds yet.
    pub fn add_inst(&mut self, op: Op, operands: &[Value], span: Span) -> Inst {
        self.insts.push(InstData { op, operands: operands.into(), results: Values::new(), span })
    }

    /// Gives `inst` one more result.
    pub fn add_result(&mut self, inst: Inst, ty: Type) -> Value {
        let value = self.values.push(ValueData { ty, def: Def::Result(inst), name: None });
        self[inst].results.push(value);
        value
    }

    /// Every instruction inside `region`, in order, each before those in its own regions.
    pub fn walk(&self, region: Region) -> impl Iterator<Item = Inst> {
        self.walk_insts(&self[region].insts)
    }

    /// Every instruction in the regions of `inst`, in that order.
    pub fn walk_inside(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        self[inst].op.regions().into_iter().flat_map(|region| self.walk(region))
    }

    /// `inst`, and then every instruction inside it.
    pub fn walk_whole(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::once(inst).chain(self.walk_inside(inst))
    }

    /// Each of `insts`, and after it every instruction inside it.
    pub fn walk_insts<'a>(&'a self, insts: &'a [Inst]) -> impl Iterator<Item = Inst> {
        let mut stack = vec![insts.iter()];
        std::iter::from_fn(move || {
            loop {
                if let Some(&inst) = stack.last_mut()?.next() {
                    let regions = self[inst].op.regions().into_iter().rev();
                    stack.extend(regions.map(|inner| self[inner].insts.iter()));
                    return Some(inst);
                }
                stack.pop();
            }
        })
    }

    /// Every instruction of the function, in the order of [`Function::walk`].
    pub fn insts(&self) -> impl Iterator<Item = &InstData> {
        self.walk(self.body).map(|inst| &self[inst])
    }

    /// Every use of a value, as an operand or a yield.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let inner = self.insts().flat_map(|data| {
            let yields = data.op.regions().into_iter().flat_map(|region| &self[region].yields);
            data.operands.iter().chain(yields)
        });
        inner.chain(&self[self.body].yields).copied()
    }

    /// How often each value is among the [uses](Self::uses).
    pub fn use_counts(&self) -> UseCounts {
        let mut counts = UseCounts::new();
        self.uses().for_each(|value| counts[value] += 1);
        counts
    }

    /// The bases whose memory some instruction may change.
    pub fn written_bases(&self) -> FxHashSet<Value> {
        self.insts().filter_map(InstData::written_base).collect()
    }

    /// The regions of every instruction, and then the body.
    pub fn regions(&self) -> impl Iterator<Item = Region> {
        self.insts().flat_map(|data| data.op.regions()).chain([self.body])
    }
}

macro_rules! arena {
    ($handle:ty => $data:ty, $field:ident) => {
        impl Index<$handle> for Function {
            type Output = $data;

            fn index(&self, handle: $handle) -> &$data {
                &self.$field[handle]
            }
        }

        impl IndexMut<$handle> for Function {
            fn index_mut(&mut self, handle: $handle) -> &mut $data {
                &mut self.$field[handle]
            }
        }
    };
}
arena!(Inst => InstData, insts);
arena!(Region => RegionData, regions);
