//! Declares the memory that a shader uses, and finds the address of each access.
//!
//! All memory is laid out as the language says, so any access is a sum of indices times strides.
//! Private memory that no variable indexes has no address: each of its scalars is a register.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{BinaryOp, Constant, Def, InstData, MemoryAccess, Op, Scalar, Table, Value};
use trilby_passes::analysis::usage::buffers;
use trilby_passes::gpu::Hidden;

use super::Shader;
use super::interface::{Argument, identifier};
use super::printer::Printer;
use super::writer::Class::{Long, Word};
use super::writer::Register;
use crate::key::{Misalignment, WIDEST_ACCESS};

/// All shared memory is one variable, so that accesses to several arrays at one index share their address.
pub(super) const SHARED: &str = "shared_memory";

/// A state space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    /// The same, where the kernel never writes.
    ReadOnly,
    Shared,
    Local,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["global", "global.nc", "shared", "local"][*self as usize])
    }
}

/// A place in memory. Its base is a word, unless it is global.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) space: Space,
    base: Register,
    offset: i64,
    /// A power of two that divides it.
    pub(super) alignment: u64,
}

impl Address {
    /// The place a few `bytes` further.
    pub(super) fn plus(self, bytes: u64) -> Address {
        Address { offset: self.offset + bytes as i64, ..self.aligned_to(bytes) }
    }

    fn aligned_to(self, step: u64) -> Address {
        Address { alignment: 1 << (self.alignment | step).trailing_zeros(), ..self }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => write!(f, "[{}]", self.base),
            offset => write!(f, "[{}+{offset}]", self.base),
        }
    }
}

#[derive(Default)]
pub(super) struct Origins {
    /// The argument for each buffer parameter.
    pub(super) buffers: FxHashMap<Value, Argument>,
    /// The declarations that stand before the entry point, and those that stand in it.
    pub(super) outside: Vec<String>,
    pub(super) inside: Vec<String>,
    starts: FxHashMap<Value, Address>,
    /// Those that a variable indexes.
    indexed: FxHashSet<Value>,
    /// The register of each private scalar, by its origin and its offset.
    cells: FxHashMap<(Value, u64), Register>,
}

impl Origins {
    pub(super) fn of(shader: &Shader) -> Origins {
        let (function, own) = (shader.runner.function(), shader.usage.buffers.len());
        let mut buffers: FxHashMap<_, _> =
            buffers(function).zip((0..own).map(Argument::Buffer)).collect();
        buffers.extend(shader.extras.hidden.iter().filter_map(|(hidden, param)| match hidden {
            Hidden::Log => Some((param, Argument::Log)),
            Hidden::Expired => Some((param, Argument::Expired)),
            Hidden::One => None,
        }));
        let varies =
            |at: &MemoryAccess| at.indices.iter().any(|&index| function.as_int(index).is_none());
        let accesses = function.insts().filter_map(InstData::as_access);
        Origins {
            buffers,
            indexed: accesses.filter(varies).map(|at| at.base).collect(),
            ..Origins::default()
        }
    }
}

impl Printer<'_> {
    /// The variables behind `count` lanes of type `ty`, if their memory is kept in registers.
    pub(super) fn cells(
        &mut self,
        at: MemoryAccess,
        ty: Scalar,
        count: u32,
    ) -> Option<Vec<Register>> {
        let source = self.source;
        (source.is_private(at.base) && !self.origins.indexed.contains(&at.base)).then_some(())?;
        let (strides, mut offset) = at.access.address(source.ty(at.base))?;
        for (&index, stride) in at.indices.iter().zip(strides) {
            offset = offset.wrapping_add(stride.wrapping_mul(source.as_int(index)? as u64));
        }
        let cell = |lane: u32| {
            let key = (at.base, offset.wrapping_add((lane * ty.size()).into()));
            // The assembler may take a register that was never set to have another value at each use.
            let zero = || self.writer.at_entry(|writer| writer.constant(Constant::zero(ty)));
            *self.origins.cells.entry(key).or_insert_with(zero)
        };
        Some((0..count).map(cell).collect())
    }

    pub(super) fn address(&mut self, at: MemoryAccess) -> Address {
        let (strides, offset) =
            at.access.address(self.source.ty(at.base)).expect("the core's accesses have addresses");
        let mut address = self.start_of(at.base);
        let mut fixed = i128::from(offset);
        for (&index, stride) in at.indices.iter().zip(strides) {
            let (variable, constant) = self.split_index(index);
            fixed += constant * i128::from(stride);
            if let Some(variable) = variable {
                address = self.advance(address, variable, constant >= 0, stride);
            }
        }
        self.displace(address, fixed)
    }

    /// An index as a variable plus a constant, so that neighbouring accesses share their arithmetic. The
    /// sum is not negative. So the variable is exact as an `i32` if the constant is not either, and else as a `u32`.
    fn split_index(&mut self, index: Value) -> (Option<Register>, i128) {
        let source = self.source;
        if let Some(constant) = source.as_int(index) {
            return (None, constant);
        }
        let split = source.producer(index).and_then(|data| match data.op {
            Op::Binary(BinaryOp::Add) => Some((data.operands[0], source.as_int(data.operands[1])?)),
            Op::Binary(BinaryOp::Sub) => {
                Some((data.operands[0], -source.as_int(data.operands[1])?))
            }
            _ => None,
        });
        let (variable, constant) =
            split.filter(|&(_, it)| it <= i32::MAX.into()).unwrap_or((index, 0));
        (Some(self.register(variable)), constant)
    }

    /// The place `count` times `stride` bytes further. The count is a word.
    pub(super) fn advance(
        &mut self,
        from: Address,
        count: Register,
        is_signed: bool,
        stride: u64,
    ) -> Address {
        let (base, sign) = (from.base, if is_signed { 's' } else { 'u' });
        // The assembler makes one instruction of a product and a sum, but four of `mad.wide`.
        let bytes = match base.class {
            Word => format!("mul.lo.u32 {count}, {}", stride as u32),
            _ if stride <= i32::MAX as u64 => format!("mul.wide.{sign}32 {count}, {stride}"),
            _ => format!(
                "mul.lo.u64 {}, {stride}",
                self.compute(Long, format!("cvt.{sign}64.{sign}32 {count}"))
            ),
        };
        let (bytes, ty) =
            (self.compute(base.class, bytes), if base.class == Word { "s32" } else { "s64" });
        let base = self.compute(base.class, format!("add.{ty} {base}, {bytes}"));
        Address { base, ..from.aligned_to(stride) }
    }

    /// The place any number of `bytes` further. An instruction has room only for a short offset.
    fn displace(&mut self, from: Address, bytes: i128) -> Address {
        let (base, moved) = (from.base, from.aligned_to(bytes as u64));
        let offset = i128::from(from.offset) + bytes;
        let instruction = match base.class {
            Word if (0..1 << 23).contains(&offset) => {
                return Address { offset: offset as i64, ..moved };
            }
            Long if offset.abs() < 1 << 23 => return Address { offset: offset as i64, ..moved },
            Word => format!("add.s32 {base}, {}", offset as i32),
            _ => format!("add.s64 {base}, {}", offset as i64),
        };
        Address { base: self.compute(base.class, instruction), offset: 0, ..moved }
    }

    /// The word that holds bit `index` of a buffer, and that bit's position in it.
    pub(super) fn bit(&mut self, buffer: Value, index: Register) -> (Address, Register) {
        let (start, bytes) =
            (self.start_of(buffer), self.compute(Word, format!("shr.u32 {index}, 3")));
        let byte = self.advance(start, bytes, false, 1).base;
        let base = self.compute(Long, format!("and.b64 {byte}, -4"));
        let low = self.compute(Word, format!("cvt.u32.u64 {}", start.base));
        let position = self.compute(Word, format!("mad.lo.u32 {low}, 8, {index}"));
        (
            Address { base, alignment: 4, ..start },
            self.compute(Word, format!("and.b32 {position}, 31")),
        )
    }

    fn start_of(&mut self, origin: Value) -> Address {
        if let Some(&start) = self.origins.starts.get(&origin) {
            return start;
        }
        let start = match self.origins.buffers.get(&origin) {
            Some(&argument) => self.buffer(origin, argument),
            None => self.declare(origin),
        };
        self.origins.starts.insert(origin, start);
        start
    }

    /// Whether `origin` is a buffer that the kernel never writes.
    pub(super) fn is_read_only(&self, origin: Value) -> bool {
        matches!(self.origins.buffers.get(&origin),
            Some(&Argument::Buffer(position)) if !self.shader.usage.buffers[position].writes)
    }

    fn buffer(&mut self, origin: Value, argument: Argument) -> Address {
        let space = if self.is_read_only(origin) { Space::ReadOnly } else { Space::Global };
        let is_misaligned = matches!(argument, Argument::Buffer(_))
            && self.shader.layout.misalignment == Misalignment::Narrow;
        let alignment = if is_misaligned { 1 } else { WIDEST_ACCESS };
        Address { space, base: self.argument(argument), offset: 0, alignment }
    }

    /// Makes the variable for a table, or for shared or private memory.
    fn declare(&mut self, origin: Value) -> Address {
        let source = self.source;
        let mut name = identifier("m", self.origins.starts.len(), &source.origin_name(origin));
        let bytes = |ty: &trilby_ir::Type| ty.size().max(1).next_multiple_of(WIDEST_ACCESS);
        let (Origins { outside, inside, .. }, interface, mut offset) =
            (&mut self.origins, &mut self.interface, 0);
        let space = match (source.def(origin), source.producer(origin).map(|data| &data.op)) {
            (Def::Table(table), _) => {
                outside.extend(table_declaration(&name, table));
                Space::ReadOnly
            }
            (_, Some(Op::Private(ty))) => {
                inside.push(format!(".local .align 16 .b8 {name}[{}];", bytes(ty)));
                Space::Local
            }
            (_, Some(Op::Shared(ty))) => {
                (name, offset) = (SHARED.into(), interface.shared_bytes as i64);
                interface.shared_bytes += bytes(ty);
                Space::Shared
            }
            _ => unreachable!("the base of an access is an origin"),
        };
        let (class, ty) = if space == Space::ReadOnly { (Long, "u64") } else { (Word, "u32") };
        let base = self.at_entry(|writer| writer.compute(class, format!("mov.{ty} {name}")));
        Address { space, base, offset, alignment: WIDEST_ACCESS }
    }
}

fn table_declaration(name: &str, table: &Table) -> Vec<String> {
    const WORDS_IN_LINE: usize = 8;
    let mut bytes = table.bytes.clone();
    bytes.resize(bytes.len().max(1).next_multiple_of(4), 0);
    let (words, _) = bytes.as_chunks::<4>();
    let mut lines = vec![format!(".global .align 16 .b32 {name}[{}] = {{", words.len())];
    let rows = words.chunks(WORDS_IN_LINE);
    for (left, row) in (0..rows.len()).rev().zip(rows) {
        let row: Vec<_> =
            row.iter().map(|&word| format!("{:#X}", u32::from_le_bytes(word))).collect();
        lines.push(row.join(", ") + if left > 0 { "," } else { "};" });
    }
    lines
}
