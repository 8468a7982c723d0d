//! What passes between the host and generated code.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntitySet;
use smallvec::SmallVec;
use trilby_ir::{Def, Function, Table, Value, limits};

use super::log::Log;
use crate::backend::Dispatch;
use crate::{Error, Memory};

/// Declares a type of function that generated code is or calls, or such a function. On x86-64 it
/// follows System V's convention even on Windows, where Rust then saves the registers that only
/// Windows keeps.
macro_rules! foreign {
    ($($item:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        $crate::cpu::abi::with_convention! { "sysv64" $($item)* }
        #[cfg(not(target_arch = "x86_64"))]
        $crate::cpu::abi::with_convention! { "C" $($item)* }
    };
}

macro_rules! with_convention {
    ($abi:literal $(#[$doc:meta])* type $name:ident = fn $($rest:tt)*) => {
        $(#[$doc])* pub(super) type $name = unsafe extern $abi fn $($rest)*
    };
    ($abi:literal $(#[$doc:meta])* fn $($rest:tt)*) => {
        $(#[$doc])* pub(super) unsafe extern $abi fn $($rest)*
    };
}

pub(super) use {foreign, with_convention};

/// A cache line, and the widest register. Memory that is the gang's own starts at a multiple of it.
pub(super) const ALIGNMENT: u32 = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([u8; ALIGNMENT as usize]);

/// Memory for a thread's `contents`. Its `bytes` are whole lines.
pub(super) fn zeroed(bytes: u64, contents: &str) -> Result<Vec<Line>, Error> {
    bytemuck::allocation::try_zeroed_vec(bytes as usize / size_of::<Line>())
        .map_err(|()| Error::Limit(format!("there is no memory for {bytes} bytes of {contents}")))
}

foreign! {
    /// Generated code.
    ///
    /// That of a kernel that cooperates runs one gang from a barrier to the next, and gives that
    /// barrier's number or [`FINISHED`]. Any other runs the gangs of `start..end`, and gives the x of
    /// the first that it has not run: `end`, unless a guard has failed. Either may give [`FAULTED`].
    type Entry = fn(&Call) -> u32;
}

/// The end of the kernel, and also its start. Barriers count from 1.
pub(super) const FINISHED: u32 = 0;

/// A work-item has faulted, and is in the log.
pub(super) const FAULTED: u32 = u32::MAX;

foreign! {
    /// Gives 0 if the work-item is to go on.
    type Reporter = fn(&Call, *const Record) -> u32;
}

/// What a work-item prints, or how it has faulted. A word follows it for each operand of the site.
#[repr(C, align(8))]
pub(super) struct Record {
    pub(super) site: u32,
    /// The x, the y and the z of the work-item.
    pub(super) item: [u32; 3],
    /// The number of those words.
    pub(super) count: u32,
}

/// The argument of an [`Entry`].
#[repr(C)]
pub(super) struct Call<'a> {
    /// The result of [`words`].
    pub(super) words: *const u64,
    /// The work-group's shared memory.
    pub(super) shared: *mut u8,
    /// The gang's private arrays, and the values that it keeps over a barrier.
    pub(super) storage: *mut u8,
    pub(super) log: &'a Log<'a>,
    pub(super) print: Reporter,
    pub(super) fault: Reporter,
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) y: u32,
    pub(super) z: u32,
    /// The barrier to go on from.
    pub(super) resume: u32,
}

/// Words that hold the range.
pub(super) const RANGE_WORDS: u32 = 3;

/// Words that hold one buffer: its address, then the length of each axis.
pub(super) const BUFFER_WORDS: u32 = 1 + limits::AXES as u32;

/// Those of the buffer at this position.
pub(super) fn buffer_words(buffer: usize) -> Range<usize> {
    let start = RANGE_WORDS as usize + buffer * BUFFER_WORDS as usize;
    start..start + BUFFER_WORDS as usize
}

/// Where generated code finds the buffer of a validated launch.
pub(crate) fn address_of(memory: &mut Memory) -> usize {
    match memory {
        Memory::Read(bytes) => bytes.as_ptr().expose_provenance(),
        Memory::Write(bytes) => bytes.as_mut_ptr().expose_provenance(),
        Memory::Device(..) => unreachable!("a validated launch has host memory"),
    }
}

/// The range, the buffers, the scalars and the addresses of the tables, in that order.
pub(super) fn words(dispatch: &mut Dispatch, tables: &[Arc<Table>]) -> SmallVec<[u64; 32]> {
    let mut words: SmallVec<_> = dispatch.range.into_iter().map(u64::from).collect();
    for buffer in dispatch.buffers.iter_mut() {
        let end = words.len() + BUFFER_WORDS as usize;
        words.push(address_of(&mut buffer.memory) as u64);
        words.extend(buffer.shape.iter().map(|&length| u64::from(length)));
        words.resize(end, 0);
    }
    words.extend(dispatch.scalars.iter().map(|scalar| scalar.bits()));
    words.extend(tables.iter().map(|table| table.bytes.as_ptr().expose_provenance() as u64));
    words
}

/// The tables that `function` reads, in the order of their words.
pub(super) fn tables(function: &Function) -> Vec<(Value, Arc<Table>)> {
    let mut seen = EntitySet::new();
    let table = |value| match function.def(value) {
        Def::Table(table) if seen.insert(value) => Some((value, table.clone())),
        _ => None,
    };
    let mut tables: Vec<_> = function.uses().filter_map(table).collect();
    tables.sort_by_key(|table| table.0);
    tables
}
