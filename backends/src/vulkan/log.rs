//! The words in which a launch reports its faults and its prints.
//!
//! A log starts as zeros. It has a header, then a list of faults, then a list of lines. An entry of
//! either list is a site, the work-item's x, y and z, and a low and a high word for each operand.

use trilby_ir::{Kernel, Op};

use crate::sites::Sites;
use crate::{Error, Fault, Report};

/// The word that holds the highest rank of any fault so far, and 0 before the first.
pub(super) const FAULT_RANK: u32 = 0;
/// The most operands of any check.
pub(super) const CHECK_OPERANDS: u32 = 3;

const HEADER_WORDS: u32 = 4;
/// The words of an entry before its operands.
const PREFIX_WORDS: u32 = 4;

/// Entries of one size.
#[derive(Clone, Copy)]
pub(super) struct List {
    /// The word that counts the entries that were offered.
    pub(super) counter: u32,
    pub(super) start: u32,
    pub(super) stride: u32,
    pub(super) capacity: u32,
}

impl List {
    fn new(counter: u32, start: u32, operands: u32, capacity: u32) -> List {
        List { counter, start, stride: PREFIX_WORDS + 2 * operands, capacity }
    }

    fn end(self) -> u64 {
        u64::from(self.start) + u64::from(self.stride) * u64::from(self.capacity)
    }

    fn entries(self, words: &[u32]) -> impl Iterator<Item = Entry<'_>> {
        let count = words[self.counter as usize].min(self.capacity);
        let entries = words[self.start as usize..].chunks_exact(self.stride as usize);
        entries.take(count as usize).map(Entry)
    }
}

struct Entry<'a>(&'a [u32]);

impl Entry<'_> {
    fn site(&self) -> u32 {
        self.0[0]
    }

    fn work_item(&self) -> [u32; 3] {
        [self.0[1], self.0[2], self.0[3]]
    }

    fn order(&self) -> [u32; 3] {
        [self.0[3], self.0[2], self.0[1]]
    }

    fn operands(&self) -> Vec<u64> {
        let (pairs, _) = self.0[PREFIX_WORDS as usize..].as_chunks();
        pairs.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low)).collect()
    }
}

/// The layout and the meaning of one kernel's log.
pub(super) struct Log {
    pub(super) sites: Sites,
    pub(super) faults: List,
    pub(super) lines: List,
}

impl Log {
    pub(super) fn of(core: &Kernel) -> Log {
        // A fault is entered only if it outranks all before it, so the list stays short.
        let faults = List::new(1, HEADER_WORDS, CHECK_OPERANDS, 40);
        let prints = core.function.insts().filter(|data| matches!(data.op, Op::Print(_)));
        let widest = prints.map(|data| data.operands.len() as u32).max();
        let capacity = widest.map_or(0, |_| Report::PRINTED_LINES as u32);
        let lines = List::new(2, faults.end() as u32, widest.unwrap_or(0), capacity);
        Log { sites: Sites::of(core), faults, lines }
    }

    pub(super) fn bytes(&self) -> u64 {
        4 * self.lines.end()
    }

    /// Adds a finished launch's lines to `report`, or gives its fault.
    pub(super) fn read(
        &self,
        words: &[u32],
        recorded_launch: usize,
        report: &mut Report,
    ) -> Result<(), Error> {
        if let Some(entry) = self.faults.entries(words).min_by_key(Entry::order) {
            let fault = self.sites.fault(entry.site(), &entry.operands(), entry.work_item());
            return Err(Fault { recorded_launch, ..fault }.into());
        }
        let mut entries: Vec<_> = self.lines.entries(words).collect();
        entries.sort_by_key(Entry::order);
        let lines = entries.iter().map(|entry| self.sites.line(entry.site(), &entry.operands()));
        report.printed.extend(lines);
        report.printed_cut |= words[self.lines.counter as usize] > self.lines.capacity;
        Ok(())
    }
}
