//! The board, laid out as each kernel wants it. It stays on the device until `view` asks for it.

use std::mem::swap;

use clap::ValueEnum;
use trilby::{Array, Array2, Call, Result};

use super::view::View;

mod life {
    trilby::include_kernels!("../kernels/life.kir");
}

/// The kernels of `life.kir`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Variant {
    /// `get` and `set` on one flat buffer
    Accessors,
    /// 2-D views of two buffers
    Views,
    /// A byte view, and the rule as a table
    Lookup,
    /// Bit views, with one bit a cell
    Bits,
}

impl Variant {
    /// Refuses a board that the kernel could not index with an `i32`.
    pub(crate) fn check_size(self, width: usize, height: usize) -> Result<(), String> {
        let limit = match self {
            Variant::Accessors | Variant::Lookup => i32::MAX / 2,
            Variant::Views => i32::MAX,
            Variant::Bits => i32::MAX / 32 * 32,
        };
        if width.saturating_mul(height) <= limit as usize {
            return Ok(());
        }
        Err(format!("a board of size {width}x{height} is too large: the limit is {limit} cells"))
    }
}

pub(crate) struct Board {
    width: usize,
    height: usize,
    layout: Layout,
}

enum Layout {
    /// One buffer, whose halves take turns.
    Halves {
        grid: Array<u8>,
        control: life::Control,
        by_table: bool,
    },
    Bytes {
        now: Array2<u8>,
        next: Array2<u8>,
    },
    Bits {
        now: Array<u32>,
        next: Array<u32>,
    },
}

impl Board {
    /// `cells` has 0 or 1 for each cell, row by row.
    pub(crate) fn new(
        variant: Variant,
        width: usize,
        height: usize,
        cells: &[u8],
    ) -> Result<Board> {
        let layout = match variant {
            Variant::Accessors | Variant::Lookup => {
                let mut grid = Array::new(2 * cells.len())?;
                grid.write()?[..cells.len()].copy_from_slice(cells);
                let (width, height, to) = (width as i32, height as i32, cells.len() as i32);
                let control = life::Control { width, height, from: 0, to };
                Layout::Halves { grid, control, by_table: matches!(variant, Variant::Lookup) }
            }
            Variant::Views => Layout::Bytes {
                now: Array2::from_shape([height, width], cells)?,
                next: Array2::new([height, width])?,
            },
            Variant::Bits => {
                let word =
                    |cells: &[u8]| cells.iter().rfold(0, |word, &cell| word << 1 | cell as u32);
                let now: Array<u32> = cells.chunks(32).map(word).collect();
                Layout::Bits { next: Array::new(now.len())?, now }
            }
        };
        Ok(Board { width, height, layout })
    }

    /// The launch that computes the next generation.
    pub(crate) fn call(&mut self) -> Call<'_> {
        let (width, height) = (self.width, self.height);
        match &mut self.layout {
            Layout::Halves { grid, control, by_table: false } => {
                life::accessors(*control, grid).range(width * height)
            }
            Layout::Halves { grid, control, .. } => {
                life::lookup(*control, grid).range([width, height])
            }
            Layout::Bytes { now, next } => life::views(now, next),
            Layout::Bits { now, next } => life::bits(now, next).range([width, height]),
        }
    }

    /// Makes the next generation the present one.
    pub(crate) fn advance(&mut self) {
        match &mut self.layout {
            Layout::Halves { control, .. } => swap(&mut control.from, &mut control.to),
            Layout::Bytes { now, next } => swap(now, next),
            Layout::Bits { now, next } => swap(now, next),
        }
    }

    /// The present generation.
    pub(crate) fn view(&self) -> Result<View> {
        Ok(View { cells: self.cells()?, width: self.width, height: self.height })
    }

    fn cells(&self) -> Result<Vec<u8>> {
        let count = self.width * self.height;
        match &self.layout {
            Layout::Halves { grid, control, .. } => {
                Ok(grid.read()?[control.from as usize..][..count].into())
            }
            Layout::Bytes { now, .. } => now.to_vec(),
            Layout::Bits { now, .. } => {
                let words = now.read()?;
                Ok((0..count).map(|cell| (words[cell / 32] >> (cell % 32) & 1) as u8).collect())
            }
        }
    }
}
