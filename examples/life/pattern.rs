//! A pattern of live cells, and the ones that are built in.

use std::ops::Range;

/// A stretch of live cells: its row and its columns.
pub(crate) type Run = (i64, Range<i64>);

/// Patterns by name, as RLE.
pub(crate) const BUILT_IN: [(&str, &str); 6] = [
    ("r-pentomino", "b2o$2o$bo!"),
    ("glider", "bo$2bo$3o!"),
    ("acorn", "bo$3bo$2o2b3o!"),
    ("diehard", "6bo$2o$bo3b3o!"),
    ("pentadecathlon", "2bo4bo$2ob4ob2o$2bo4bo!"),
    (
        "gosper-gun",
        "24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$10bo5bo7bo$\
         11bo3bo$12b2o!",
    ),
];

/// The live cells of a pattern.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// The least row is 0, and so is the least column.
    runs: Vec<(u64, Range<u64>)>,
}

impl Pattern {
    /// The runs may be anywhere, and in any order.
    pub(crate) fn new(runs: Vec<Run>) -> Pattern {
        let top = runs.iter().map(|(row, _)| *row).min().unwrap_or(0);
        let left = runs.iter().map(|(_, columns)| columns.start).min().unwrap_or(0);
        let moved =
            |(row, run): Run| (row.abs_diff(top), run.start.abs_diff(left)..run.end.abs_diff(left));
        Pattern { runs: runs.into_iter().map(moved).collect() }
    }

    /// The width and height of the box round its live cells.
    pub(crate) fn size(&self) -> (u64, u64) {
        let width = self.runs.iter().map(|(_, columns)| columns.end).max().unwrap_or(0);
        (width, self.runs.iter().map(|(row, _)| row + 1).max().unwrap_or(0))
    }

    /// A board with the pattern in its centre: a byte for each cell, row by row.
    pub(crate) fn centred(&self, width: usize, height: usize) -> Result<Vec<u8>, String> {
        let (wide, high) = self.size();
        // The border never changes, so no live cell may lie on it.
        if !self.runs.is_empty() && (wide + 2 > width as u64 || high + 2 > height as u64) {
            return Err(format!(
                "the pattern's size is {wide}x{high}, which is too large for a board of \
                 {width}x{height}: with its border, it needs {}x{}",
                wide + 2,
                high + 2
            ));
        }
        let (left, top) = ((width - wide as usize) / 2, (height - high as usize) / 2);
        let mut cells = vec![0; width * height];
        for (row, columns) in &self.runs {
            let origin = (top + *row as usize) * width + left;
            cells[origin + columns.start as usize..origin + columns.end as usize].fill(1);
        }
        Ok(cells)
    }
}
