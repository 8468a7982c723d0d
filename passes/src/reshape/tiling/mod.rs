//! Gives each thread of a GPU a *tile* of work-items, so that they share loads and reach memory
//! 16 bytes at a time.
//!
//! It works on a [specialised](super::specialise) function, in which most indices are affine in the
//! work-item and the loop counters:
//!
//! 1. `interior` finds the box of work-items that no test for a border concerns, and drops those tests.
//! 2. [`reassociate`] and `unroll` lighten loops, and [`coarsen`] puts the work-items of a tile side by side.
//! 3. `widen` joins the accesses that then lie together, and `staging` shares streams.
//! 4. `assemble` numbers the threads. The first take the work-items that are in no tile, one each.
//!
//! Each work-item does the same arithmetic in the same order, so its results keep their bits.

mod assemble;
mod cost;
mod extent;
mod interior;
mod staging;
mod unroll;
mod vectorisation;
mod widen;

use trilby_ir::{Axis, BinaryOp, Builtin, Cursor, Function, Op, rewrite};

use self::assemble::Layout;
pub use self::cost::{estimate, estimate_each};
use self::extent::{Bounds, volume};
use super::specialise::simplify;
use super::{Known, coarsen, reassociate};
use crate::transform::tidy;

/// The most operations in the code of one tile.
const MAX_OPERATIONS: usize = 12_000;
/// The tiles that are tried, in the order of their sizes.
const TILES: [[u32; 2]; 11] =
    [[1, 1], [2, 1], [1, 2], [4, 1], [1, 4], [4, 2], [8, 1], [4, 4], [16, 1], [4, 8], [16, 2]];
/// With fewer threads than this, a large GPU is partly idle.
const MIN_THREADS: u32 = 1 << 15;
/// With fewer than twice as many, it has too few to hide their waiting, which costs this factor.
const UNHIDDEN: f64 = 1.15;
/// A tile of more work-items than this leaves room for few threads on a core, which costs this factor.
const CROWDED: (usize, f64) = (16, 1.25);
/// A larger tile takes more registers, so it must cost less than this share of a smaller one.
const WORTHWHILE: f64 = 0.93;

/// A function whose work-items are threads, along x alone.
#[derive(Clone, Debug)]
pub struct Tiled {
    /// The code. It has more buffer parameters, after all the others.
    pub function: Function,
    /// For each of those, the position of the buffer whose memory it is. So no pass may assume
    /// that the function's buffers are apart.
    pub aliases: Vec<usize>,
    /// The work-items of a tile, in x and y.
    pub tile: [u32; 2],
    /// Its range. Its group must be [`Tiler::GROUP`].
    pub threads: u32,
    /// The [`estimate`] for the whole launch.
    pub cost: f64,
}

/// What all tilings of one function share.
pub struct Tiler<'a> {
    general: &'a Function,
    known: &'a Known,
    interior: Function,
    bounds: Bounds,
}

impl<'a> Tiler<'a> {
    /// The threads that should run as one group.
    pub const GROUP: u32 = extent::GROUP;

    /// `function` is specialised to `known`. There is no result if [`coarsen`] would have none, or
    /// the function is very large.
    pub fn new(function: &'a Function, known: &'a Known) -> Option<Tiler<'a>> {
        let fits = function.insts().count() <= MAX_OPERATIONS;
        let mut interior = fits.then(|| coarsen(function, Axis::X, 1)).flatten()?;
        let bounds = interior::clear_borders(&mut interior, known.range);
        reassociate(&mut interior);
        Some(Tiler { general: function, known, interior, bounds })
    }

    /// The usual tilings that keep a GPU busy, smallest first.
    pub fn candidates(&self) -> Vec<Tiled> {
        let busy = |tile: &[u32; 2]| {
            *tile == [1, 1]
                || volume(&self.bounds) / u64::from(tile[0] * tile[1]) >= MIN_THREADS.into()
        };
        TILES.into_iter().filter(busy).filter_map(|tile| self.tile(tile)).collect()
    }

    /// The one of the [`candidates`](Tiler::candidates) that the cost model expects to be fastest.
    pub fn best(&self) -> Option<Tiled> {
        let better = |best: Tiled, next: Tiled| match next.cost < WORTHWHILE * best.cost {
            true => next,
            false => best,
        };
        self.candidates().into_iter().reduce(better)
    }

    /// The tiling by `tile`, unless the range or the code is the wrong size for it.
    pub fn tile(&self, tile: [u32; 2]) -> Option<Tiled> {
        let extents = [tile[0], tile[1], 1];
        let mut starts = self.bounds.clone().map(|axis| axis.start);
        starts[0] += widen::steps_to_alignment(&self.interior, starts[0], tile[0]);
        let counts: [u32; 3] = std::array::from_fn(|axis| {
            self.bounds[axis].end.saturating_sub(starts[axis]) / extents[axis]
        });
        let items = (tile[0] as usize).checked_mul(tile[1] as usize)?;

        let mut function = self.interior.clone();
        unroll::run(&mut function, items);
        if counts.contains(&0) || function.insts().count().saturating_mul(items) > MAX_OPERATIONS {
            return None;
        }
        for (&axis, factor) in Axis::ALL.iter().zip(tile).filter(|&(_, factor)| factor > 1) {
            function = coarsen(&function, axis, factor)?;
        }
        number_tiles(&mut function, starts, extents);
        widen::normalise(&mut function);
        simplify(&mut function);
        let aliases = widen::run(&mut function, self.known, counts);
        tidy(&mut function);

        let tiled =
            std::array::from_fn(|axis| starts[axis]..starts[axis] + counts[axis] * extents[axis]);
        let layout = Layout::new(&function, self.known.range, &tiled, counts);
        let cost = cost::of_tile(&function, tile[0]) * volume(&counts.map(|count| 0..count)) as f64
            + estimate(self.general) * layout.untiled() as f64;
        let threads = layout.threads()?;
        if layout.is_full() {
            staging::run(&mut function);
        }
        let cost = if threads < 2 * MIN_THREADS { cost * UNHIDDEN } else { cost };
        let cost = if items > CROWDED.0 { cost * CROWDED.1 } else { cost };
        Some(Tiled {
            function: layout.assemble(self.general, function),
            aliases,
            tile,
            threads,
            cost,
        })
    }
}

/// Makes the function's work-item the number of a tile, where it was the tile's first work-item.
fn number_tiles(function: &mut Function, starts: [u32; 3], extents: [u32; 3]) {
    let mut cursor = Cursor::new(function);
    let rest = cursor.take_insts();
    let tiles =
        [Axis::X, Axis::Y, Axis::Z].map(|axis| cursor.value(Op::Context(Builtin::Item, axis), &[]));
    rest.into_iter().for_each(|inst| cursor.keep(inst));
    rewrite(function, |cursor, inst| {
        let Op::Context(Builtin::Item, axis) = cursor[inst].op else { return None };
        let axis = Some(axis as usize).filter(|&axis| cursor[inst].results[0] != tiles[axis])?;
        let before = cursor.binary_int(BinaryOp::Mul, tiles[axis], extents[axis].into());
        Some([cursor.binary_int(BinaryOp::Add, before, starts[axis].into())][..].into())
    });
}
