//! One generation as a picture, or as text for a terminal.

use crate::picture::Picture;

/// A byte for each cell, row by row.
pub(crate) struct View {
    pub(crate) cells: Vec<u8>,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

impl View {
    fn is_alive(&self, x: usize, y: usize) -> bool {
        x < self.width && y < self.height && self.cells[y * self.width + x] != 0
    }

    pub(crate) fn population(&self) -> usize {
        self.cells.iter().filter(|&&cell| cell != 0).count()
    }

    /// Whether a live cell is next to the border.
    pub(crate) fn meets_border(&self) -> bool {
        let (right, bottom) = (self.width.saturating_sub(2), self.height.saturating_sub(2));
        (0..self.width).any(|x| self.is_alive(x, 1) || self.is_alive(x, bottom))
            || (0..self.height).any(|y| self.is_alive(1, y) || self.is_alive(right, y))
    }

    /// A small board is enlarged to about 512 pixels. A large one is shrunk to at most 1024, and a
    /// pixel is then lit if any of its cells is.
    pub(crate) fn picture(&self) -> Picture {
        let side = self.width.max(self.height);
        let (zoom, shrink) = ((512 / side).max(1), side.div_ceil(1024));
        let [width, height] = [self.width, self.height].map(|side| (side * zoom).div_ceil(shrink));
        let mut pixels = vec![0; width * height];
        for (cell, _) in self.cells.iter().enumerate().filter(|(_, cell)| **cell != 0) {
            let [x, y] = [cell % self.width, cell / self.width].map(|at| at * zoom / shrink);
            (y..y + zoom).for_each(|y| pixels[y * width + x..][..zoom].fill(1));
        }
        let palette = vec![[13, 17, 23], [126, 231, 135]];
        Picture { width: width as u16, height: height as u16, pixels, palette }
    }

    /// The centre of the board in Braille, whose characters hold 2x4 cells each.
    pub(crate) fn text(&self, most_columns: usize, most_lines: usize) -> Vec<String> {
        /// The x and y of each bit of a character.
        const DOTS: [(usize, usize); 8] =
            [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
        let columns = self.width.div_ceil(2).min(most_columns);
        let lines = self.height.div_ceil(4).min(most_lines);
        let (left, top) =
            (self.width.saturating_sub(2 * columns) / 2, self.height.saturating_sub(4 * lines) / 2);
        let symbol = |column: usize, line: usize| {
            let dot =
                |&(x, y): &(usize, usize)| self.is_alive(left + 2 * column + x, top + 4 * line + y);
            let bits = DOTS.iter().rfold(0, |bits, at| bits << 1 | u32::from(dot(at)));
            char::from_u32(0x2800 + bits).unwrap_or(' ')
        };
        (0..lines).map(|line| (0..columns).map(|column| symbol(column, line)).collect()).collect()
    }
}
