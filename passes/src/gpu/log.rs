//! The words in which a shader reports its faults and its prints.
//!
//! A log starts as zeros. It has a header, then a list of faults, then a list of lines. An entry of
//! either list is a site, the work-item's x, y and z, and a low and a high word for each operand.

use trilby_ir::{Function, Op, limits};

/// The word that holds the highest rank of any fault so far, and 0 before the first.
pub(super) const FAULT_RANK: u32 = 0;
/// The most operands of any check but an assertion.
pub(super) const CHECK_OPERANDS: usize = 3;

const HEADER_WORDS: u32 = 4;
/// A fault is entered only if it outranks all before it, so their list stays short.
const FAULTS: u32 = 40;

/// Entries of one size.
#[derive(Clone, Copy, Debug)]
pub struct List {
    /// The word that counts the entries that were offered.
    pub(super) counter: u32,
    pub(super) start: u32,
    pub(super) stride: u32,
    pub(super) capacity: u32,
}

impl List {
    /// The words of an entry before its operands.
    const PREFIX_WORDS: u32 = 4;

    fn new(counter: u32, start: u32, operands: usize, capacity: u32) -> List {
        List { counter, start, stride: List::PREFIX_WORDS + 2 * operands as u32, capacity }
    }

    fn end(self) -> u64 {
        u64::from(self.start) + u64::from(self.stride) * u64::from(self.capacity)
    }

    /// The site, the work-item and the operands' bits of each entry in a finished log.
    pub fn entries(self, log: &[u32]) -> impl Iterator<Item = (u32, [u32; 3], Vec<u64>)> {
        let count = log[self.counter as usize].min(self.capacity);
        let entries = log[self.start as usize..].chunks_exact(self.stride as usize);
        entries.take(count as usize).map(|entry| {
            let (pairs, _) = entry[List::PREFIX_WORDS as usize..].as_chunks();
            let operands = pairs.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low));
            (entry[0], [entry[1], entry[2], entry[3]], operands.collect())
        })
    }

    /// Whether more entries were offered than it has room for.
    pub fn has_overflowed(self, log: &[u32]) -> bool {
        log[self.counter as usize] > self.capacity
    }
}

/// The layout of one shader's log.
#[derive(Clone, Copy, Debug)]
pub struct Log {
    /// The checks that failed.
    pub faults: List,
    /// The lines of `println!`.
    pub lines: List,
}

impl Log {
    pub(super) fn of(core: &Function) -> Log {
        let checks = core.insts().filter(|data| matches!(data.op, Op::Check(_)));
        let widest = checks.map(|data| data.operands.len()).fold(CHECK_OPERANDS, usize::max);
        let faults = List::new(1, HEADER_WORDS, widest, FAULTS);
        let prints = core.insts().filter(|data| matches!(data.op, Op::Print(_)));
        let widest = prints.map(|data| data.operands.len()).max();
        let capacity = widest.map_or(0, |_| limits::PRINTED_LINES as u32);
        Log { faults, lines: List::new(2, faults.end() as u32, widest.unwrap_or(0), capacity) }
    }

    /// Its length.
    pub fn words(&self) -> u64 {
        self.lines.end()
    }
}
