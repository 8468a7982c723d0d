//! Numbers the lines of all of a kernel's files in one sequence, which is all that the scripts know.

use serde_json::{Value, json};
use trilby_ir::SourceLine;

use crate::inspect::lines::Lines;

pub(super) struct Sources<'a> {
    pub(super) lines: &'a Lines<'a>,
    /// For each file, what is added to the numbers of its lines. That of the root is 0.
    bases: Vec<u32>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(lines: &'a Lines<'a>) -> Sources<'a> {
        // A span may lie just past the last line.
        let sizes = lines.files().map(|(_, lines)| lines.len() as u32 + 1);
        let bases = sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
        Sources { lines, bases: bases.collect() }
    }

    /// Its number in the sequence. 0 is nowhere.
    pub(super) fn number(&self, line: SourceLine) -> u32 {
        self.bases.get(usize::from(line.file)).unwrap_or(&0) + line.number
    }

    /// The files that hold any of the lines with these numbers, in order.
    pub(super) fn files_with(&self, numbers: impl Iterator<Item = u32>) -> Vec<Value> {
        let mut is_shown = vec![false; self.bases.len()];
        for number in numbers {
            if let Some(file) = self.bases.partition_point(|&base| base < number).checked_sub(1) {
                is_shown[file] = true;
            }
        }
        let files = self.lines.files().zip(&self.bases).zip(is_shown);
        files
            .filter(|&(_, is_shown)| is_shown)
            .map(|(((name, lines), base), _)| json!({ "name": name, "base": base, "lines": lines }))
            .collect()
    }
}
