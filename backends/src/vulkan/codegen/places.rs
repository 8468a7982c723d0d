//! Finds the cells of memory behind an access.
//!
//! A buffer is untyped: each access sees it as an array of the widest cells that its alignment
//! allows. Tables lie together in one more buffer. Shared and private memory cannot be seen in two
//! ways, and need not be, so each scalar field of theirs is an array of its own: a *column*. A shared
//! column of vectors that are only taken whole has a cell for each.

use std::num::NonZeroU32;

use naga::{AddressSpace, ArraySize, BinaryOperator as Binary, Handle, TypeInner};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use trilby_ir::subgroup::ROW_ALIGNMENT;
use trilby_ir::{
    Access, AtomicOp, Def, Function, Inst, InstData, Lens, MemoryAccess, Op, Path, Scalar, Step,
    Type, Value,
};
use trilby_passes::gpu::Hidden;

use super::builder::{Builder, Expr, Term, U32, held, words_type};
use super::emitter::Emitter;
use super::interface::{Argument, Resource};
use crate::key::{Misalignment, WIDEST_ACCESS};
use crate::vulkan::Feature;
use crate::vulkan::profile::Shader;

/// naga has no 8-bit type, so the patch makes one of this.
const BYTE: naga::Scalar = naga::Scalar::I16;

/// How fragments see a buffer. Each of their rows starts at such a cell.
pub(super) const FRAGMENT_CELL: Cell = Cell::Plain(ROW_ALIGNMENT as u32);

/// An element of an array in the shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    /// 1, 2, 4, 8 or 16 bytes.
    Plain(u32),
    Atomic(naga::Scalar),
}

impl Cell {
    pub(super) fn size(self) -> u32 {
        match self {
            Cell::Plain(size) => size,
            Cell::Atomic(scalar) => scalar.width.into(),
        }
    }

    /// Its type, unless that is words.
    pub(super) fn scalar(self) -> Option<naga::Scalar> {
        match self {
            Cell::Plain(1) => Some(BYTE),
            Cell::Plain(2) => Some(naga::Scalar::U16),
            Cell::Plain(_) => None,
            Cell::Atomic(scalar) => Some(scalar),
        }
    }
}

/// One cell, which holds all or some of an access's lanes.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) pointer: Expr,
    pub(super) cell: Cell,
    /// If the cell is a word that also holds a lane's neighbours: the lane's first bit.
    pub(super) shift: Option<Term>,
}

pub(super) type Slots = SmallVec<[Slot; 4]>;

/// An array of cells, taken as an array of *units*. A unit is a cell, or an even part of one.
#[derive(Clone, Copy)]
struct Units {
    array: Expr,
    cell: Cell,
    bits: u32,
}

/// Where the rows of a fragment are, counted in cells.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) array: Expr,
    pub(super) cell: Cell,
    pub(super) first: Term,
    pub(super) stride: Term,
}

/// The part of shared or private memory that an access goes to.
struct Column {
    /// The origin, and the path without any step to a lane.
    key: (Value, Path),
    lane: Scalar,
    /// The length of each array on the path.
    lengths: SmallVec<[u32; 2]>,
    /// The lanes of one element, and those that the access takes.
    width: u32,
    lanes: std::ops::Range<u32>,
}

impl Column {
    fn of(function: &Function, origin: Value, access: &Access) -> Column {
        let mut ty = access.lens.target(function.ty(origin)).expect("the lens fits");
        let (mut path, mut lengths, mut taken) = (Path::new(), SmallVec::new(), None);
        for &step in &access.path {
            match (step, &ty) {
                (Step::Field(lane), Type::Vector(..)) => taken = Some(lane..lane + 1),
                _ => {
                    lengths.extend(matches!(ty, Type::Array(..)).then(|| ty.member_count()));
                    path.push(step);
                    ty = step.apply(&ty).expect("the path fits");
                }
            }
        }
        let (lane, width) = (ty.lane().expect("a shader moves lanes"), ty.lane_count());
        Column { key: (origin, path), lane, lengths, width, lanes: taken.unwrap_or(0..width) }
    }
}

#[derive(Default)]
pub(super) struct Origins {
    /// What each buffer parameter is bound to.
    pub(super) buffers: FxHashMap<Value, Resource>,
    /// Those whose accesses a barrier must order. Only atomics read the hidden ones.
    pub(super) ordered: FxHashSet<Resource>,
    /// Where each table starts.
    tables: FxHashMap<Value, u64>,
    columns: FxHashMap<(Value, Path), Units>,
    atomic_columns: FxHashSet<(Value, Path)>,
    /// Those of which single lanes are taken.
    split_columns: FxHashSet<(Value, Path)>,
}

impl Origins {
    pub(super) fn of(shader: &Shader) -> Origins {
        let (function, own) = (shader.runner.function(), &shader.usage.buffers);
        let params = function.params().iter().copied().filter(|&param| function.is_origin(param));
        let mut buffers: FxHashMap<_, _> =
            params.zip((0..own.len()).map(Resource::Buffer)).collect();
        buffers.extend(shader.extras.hidden.iter().filter_map(|(hidden, param)| match hidden {
            Hidden::Log => Some((param, Resource::Log)),
            Hidden::Expired => Some((param, Resource::Expired)),
            Hidden::One => None,
        }));
        let early = before_last_barrier(function).filter_map(InstData::as_access);
        let early = early.filter_map(|at| buffers.get(&at.base).copied());
        let ordered =
            early.filter(|to| matches!(*to, Resource::Buffer(at) if own[at].writes)).collect();
        let column =
            |data: &InstData| data.as_access().map(|it| Column::of(function, it.base, it.access));
        let atomic_column =
            |data: &InstData| Some(column(data).filter(|_| matches!(data.op, Op::Atomic(..)))?.key);
        let atomic_columns = function.insts().filter_map(atomic_column).collect();
        let split_column = |data: &InstData| {
            let column = column(data)?;
            (column.lanes != (0..column.width)).then_some(column.key)
        };
        let split_columns = function.insts().filter_map(split_column).collect();
        Origins { buffers, ordered, atomic_columns, split_columns, ..Origins::default() }
    }
}

impl Builder {
    pub(super) fn array_of(&mut self, cell: Cell, size: ArraySize) -> Handle<naga::Type> {
        let inner = match (cell, cell.scalar()) {
            (Cell::Atomic(scalar), _) => TypeInner::Atomic(scalar),
            (_, Some(scalar)) => TypeInner::Scalar(scalar),
            (_, None) => words_type(cell.size() as usize / 4),
        };
        let base = self.ty(inner);
        self.ty(TypeInner::Array { base, size, stride: cell.size().max(BYTE.width.into()) })
    }

    /// The slot of the unit at `index + offset`.
    fn slot(&mut self, units: Units, index: Term, offset: u64) -> Slot {
        let Units { array, cell, bits } = units;
        let index = self.binary_with(Binary::Add, index, offset);
        let per_cell = cell.size() * 8 / bits;
        let shift = (per_cell > 1).then(|| {
            let within = self.binary_with(Binary::And, index, (per_cell - 1).into());
            self.binary_with(Binary::Multiply, within, bits.into())
        });
        let index = self.binary_with(Binary::ShiftRight, index, per_cell.ilog2().into());
        Slot { pointer: self.element(array, index), cell, shift }
    }

    /// The sum of each index times its stride.
    fn weigh(&mut self, indices: impl Iterator<Item = (Term, u64)>) -> Term {
        let mut sum = None;
        for (index, stride) in indices {
            let index = self.bitcast(index, U32);
            let term = self.binary_with(Binary::Multiply, index, stride);
            sum = Some(sum.map_or(term, |sum| self.binary(Binary::Add, sum, term)));
        }
        sum.unwrap_or_else(|| self.word(0))
    }
}

impl Emitter<'_> {
    /// The slots of an access, which share its lanes evenly.
    pub(super) fn locate(&mut self, data: &InstData) -> Slots {
        self.locate_with(data, self.profile.has(Feature::FloatAtomics))
    }

    /// The same, where `adds_floats` says whether an atomic sum of `f32`s in a buffer is to be one instruction.
    pub(super) fn locate_with(&mut self, data: &InstData, adds_floats: bool) -> Slots {
        let parts = data.as_access().expect("the operation is an access");

        let (source, MemoryAccess { access, base: origin, .. }) = (self.source, parts);
        let buffer = self.origins.buffers.get(&origin).copied();
        let indices = self.get_all(parts.indices);
        match (buffer, source.def(origin)) {
            (Some(buffer), _) if access.lens == Lens::Bit => {
                smallvec![self.bit(buffer, indices[0])]
            }
            (Some(buffer), _) => self.in_buffer(buffer, 0, data, &indices, adds_floats),
            (None, Def::Table(table)) => {
                let tables = &mut self.interface.tables;
                let start = *self.origins.tables.entry(origin).or_insert_with(|| {
                    tables.resize(tables.len().next_multiple_of(WIDEST_ACCESS as usize), 0);
                    tables.extend(&table.bytes);
                    (tables.len() - table.bytes.len()) as u64
                });
                self.in_buffer(Resource::Tables, start, data, &indices, false)
            }
            _ => self.in_column(Column::of(source, origin, access), &indices),
        }
    }

    /// The rows of a fragment's access.
    pub(super) fn rows(&mut self, parts: MemoryAccess) -> Rows {
        let (source, MemoryAccess { access, base: origin, .. }) = (self.source, parts);
        let column = Column::of(source, origin, access);
        let indices = self.get_all(parts.indices);
        let (units, first) = match self.origins.buffers.get(&origin) {
            Some(&to) => {
                let cell = FRAGMENT_CELL;
                let units = Units { array: self.view(to, cell), cell, bits: 8 * cell.size() };
                let first = self.in_units(indices[0], &column, units);
                (units, self.realigned(to, first, units.bits))
            }
            None => self.find_in_column(&column, &indices),
        };
        let stride = match parts.stride {
            Some(stride) => self.get(stride),
            None => self.word(column.lengths[indices.len() - 1]),
        };
        let stride = self.in_units(stride, &column, units);
        Rows { array: units.array, cell: units.cell, first, stride }
    }

    /// So many `elements` of `column`, as a number of `units`.
    fn in_units(&mut self, elements: Term, column: &Column, units: Units) -> Term {
        let (elements, bits) = (self.bitcast(elements, U32), column.width * column.lane.bits());
        match bits >= units.bits {
            true => self.binary_with(Binary::Multiply, elements, (bits / units.bits).into()),
            false => {
                self.binary_with(Binary::ShiftRight, elements, (units.bits / bits).ilog2().into())
            }
        }
    }

    /// The cell that holds a unit of `size` bytes. A word that neighbours share is atomic if they
    /// may write it meanwhile.
    fn cell_for(&self, size: u32, contended: bool) -> Cell {
        let feature = if size == 1 { Feature::Storage8 } else { Feature::Storage16 };
        match size >= 4 || self.profile.has(feature) {
            true => Cell::Plain(size),
            false if contended => Cell::Atomic(U32),
            false => Cell::Plain(4),
        }
    }

    /// `index`, in units of `bits`, counted from the start of the binding.
    fn realigned(&mut self, resource: Resource, index: Term, bits: u32) -> Term {
        let (Resource::Buffer(buffer), Misalignment::Wide | Misalignment::Narrow) =
            (resource, self.layout.misalignment)
        else {
            return index;
        };
        let bytes = self.argument(Argument::Misalignment(buffer));
        let before = self.binary_with(Binary::Multiply, bytes, 8);
        let before = self.binary_with(Binary::ShiftRight, before, bits.ilog2().into());
        self.binary(Binary::Add, index, before)
    }

    fn bit(&mut self, resource: Resource, index: Term) -> Slot {
        let cell = Cell::Atomic(U32);
        let units = Units { array: self.view(resource, cell), cell, bits: 1 };
        let index = self.bitcast(index, U32);
        let index = self.realigned(resource, index, 1);
        self.slot(units, index, 0)
    }

    fn in_buffer(
        &mut self,
        to: Resource,
        start: u64,
        data: &InstData,
        indices: &[Term],
        adds_floats: bool,
    ) -> Slots {
        let parts = data.as_access().expect("the operation is an access");

        let (access, base) = (parts.access, self.source.ty(parts.base));
        let (strides, offset) = access.address(base).expect("the core's accesses have addresses");
        let target = access.target(base).expect("the path fits");
        let (lane, offset) = (target.lane().expect("a shader moves lanes"), start + offset);

        let narrow =
            self.layout.misalignment == Misalignment::Narrow && matches!(to, Resource::Buffer(_));
        let widest = if narrow { lane.size().into() } else { WIDEST_ACCESS };
        let spacings = strides.iter().fold(widest | offset | target.size(), |all, one| all | one);
        let size = 1u64 << spacings.trailing_zeros();
        let cell = match data.op {
            Op::Atomic(op, _) => {
                self.interface.needs.extend((size == 8).then_some(Feature::Int64Atomics));
                // Any other update of a float exchanges its bits.
                let is_native = (op, lane) == (AtomicOp::Add, Scalar::F32) && adds_floats;
                Cell::Atomic(held(if lane.is_float() && !is_native {
                    lane.unsigned()
                } else {
                    lane
                }))
            }
            _ => self.cell_for(size as u32, self.is_written(to)),
        };
        let units = Units { array: self.view(to, cell), cell, bits: 8 * size as u32 };
        let index = self.weigh(indices.iter().copied().zip(strides.iter().map(|s| s / size)));
        let index = self.realigned(to, index, units.bits);
        (0..target.size() / size).map(|at| self.slot(units, index, offset / size + at)).collect()
    }

    fn in_column(&mut self, column: Column, indices: &[Term]) -> Slots {
        let (units, index) = self.find_in_column(&column, indices);
        let lanes = column.lanes.clone().step_by(self.lanes_per_unit(&column) as usize);
        lanes.map(|lane| self.slot(units, index, lane.into())).collect()
    }

    fn lanes_per_unit(&self, column: &Column) -> u32 {
        let is_whole = !self.source.is_private(column.key.0)
            && !self.origins.split_columns.contains(&column.key)
            && matches!(column.width * column.lane.size(), 4 | 8 | 16);
        if is_whole { column.width } else { 1 }
    }

    /// The units of `column`, and the first of the element at `indices`.
    fn find_in_column(&mut self, column: &Column, indices: &[Term]) -> (Units, Term) {
        let mut count = u64::from(column.width / self.lanes_per_unit(column));
        let mut stride = |&length: &u32| {
            let stride = count;
            count = count.saturating_mul(length.into());
            stride
        };
        let strides: SmallVec<[u64; 2]> = column.lengths.iter().rev().map(&mut stride).collect();
        let units = match self.origins.columns.get(&column.key) {
            Some(&units) => units,
            None => self.declare(column, count),
        };
        (units, self.weigh(indices.iter().copied().zip(strides.into_iter().rev())))
    }

    /// Makes the array for a column of `count` units.
    fn declare(&mut self, column: &Column, count: u64) -> Units {
        let (source, origin, size) =
            (self.source, column.key.0, column.lane.size() * self.lanes_per_unit(column));
        let shared = !source.is_private(origin);
        let cell = match self.origins.atomic_columns.contains(&column.key) {
            true if column.lane.is_float() => Cell::Atomic(held(column.lane.unsigned())),
            true => Cell::Atomic(held(column.lane)),
            false => self.cell_for(size, shared),
        };
        if matches!(cell, Cell::Atomic(scalar) if scalar.width == 8) {
            self.interface.needs.insert(Feature::SharedInt64Atomics);
        }
        let cells = count.saturating_mul(size.into()).div_ceil(cell.size().into());
        let length = u32::try_from(cells).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MAX);
        let (name, ty) =
            (source.origin_name(origin), self.array_of(cell, ArraySize::Constant(length)));
        let array = if shared {
            let bytes = u64::from(length.get()) * u64::from(cell.size());
            self.interface.shared.push((bytes, cell.size()));
            self.global(&name, AddressSpace::WorkGroup, ty).1
        } else {
            self.local(Some(&name), ty)
        };
        let units = Units { array, cell, bits: 8 * size };
        self.origins.columns.insert(column.key.clone(), units);
        units
    }
}

/// At least every operation that a barrier may follow.
fn before_last_barrier(function: &Function) -> impl Iterator<Item = &InstData> {
    let whole = |&inst: &Inst| function.walk_whole(inst).map(|inst| &function[inst]);
    let steps = function[function.body()].insts.iter().rev();
    steps.skip_while(move |inst| whole(inst).all(|data| data.op != Op::Barrier)).flat_map(whole)
}
