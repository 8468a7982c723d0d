//! The text of a kernel's files, line by line.

use trilby_ir::{Kernel, SourceFile, SourceLine};

/// The lines of each of a kernel's files. It has none if the builder made it.
pub(super) struct Lines<'a> {
    pub(super) kernel: &'a Kernel,
    by_file: Vec<Vec<&'a str>>,
}

impl<'a> Lines<'a> {
    pub(super) fn of(kernel: &'a Kernel) -> Lines<'a> {
        let lines =
            |file: &'a SourceFile| file.text.trim_start_matches('\u{feff}').lines().collect();
        Lines { kernel, by_file: kernel.files.iter().map(lines).collect() }
    }

    pub(super) fn text(&self, SourceLine { file, number }: SourceLine) -> Option<&'a str> {
        self.by_file.get(usize::from(file))?.get(number.checked_sub(1)? as usize).copied()
    }

    /// The name and the lines of each file.
    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &[&'a str])> {
        self.kernel.files.iter().zip(&self.by_file).map(|(file, lines)| (&*file.name, &**lines))
    }
}
