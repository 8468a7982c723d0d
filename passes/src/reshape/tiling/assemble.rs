//! Thread mapping: computes each thread's tile, or its one work-item of a border, from its number.

use trilby_ir::{
    Axis, BinaryOp, Builtin, CompareOp, Cursor, Function, Inst, Op, Scalar, Type, Value, Values,
    limits, rewrite,
};

use super::extent::{Bounds, GROUP, volume};
use crate::analysis::uniformity::{Scope, UniformityInfo};
use crate::transform::tidy;

/// The threads that a GPU runs in step.
const WARP: u32 = 32;

pub(super) struct Layout {
    /// The work-items that are in no tile.
    borders: Vec<Bounds>,
    /// The tiles on each axis.
    counts: [u32; 3],
    /// Consecutive threads take a block of so many tiles in x and y, row by row.
    block: [u32; 2],
}

impl Layout {
    /// `function` is the code of one tile, and the tiles cover `tiled`.
    pub(super) fn new(
        function: &Function,
        range: [u32; 3],
        tiled: &Bounds,
        counts: [u32; 3],
    ) -> Layout {
        let (mut borders, mut rest) = (Vec::new(), range.map(|extent| 0..extent));
        for axis in (0..3).rev() {
            for side in [0..tiled[axis].start, tiled[axis].end..range[axis]] {
                rest[axis] = side;
                borders.extend(Some(rest.clone()).filter(|border| volume(border) > 0));
            }
            rest[axis] = tiled[axis].clone();
        }
        Layout { borders, counts, block: block(function, counts) }
    }

    pub(super) fn untiled(&self) -> u64 {
        self.borders.iter().map(volume).sum()
    }

    /// Whether every thread of every group has a tile.
    pub(super) fn is_full(&self) -> bool {
        let tiles = volume(&self.counts.map(|count| 0..count));
        self.threads().map(u64::from) == Some(tiles) && tiles.is_multiple_of(GROUP.into())
    }

    /// The thread that takes the first tile. It starts a group.
    fn first_tile(&self) -> u64 {
        self.untiled().next_multiple_of(GROUP.into())
    }

    fn blocks(&self) -> [u32; 3] {
        let [x, y, z] = self.counts;
        [x.div_ceil(self.block[0]), y.div_ceil(self.block[1]), z]
    }

    /// How many threads there are, if a range can have as many.
    pub(super) fn threads(&self) -> Option<u32> {
        let extents = self.blocks().into_iter().chain(self.block);
        let threads = extents.map(u128::from).product::<u128>() + u128::from(self.first_tile());
        (threads <= limits::LENGTH.into()).then_some(threads as u32)
    }

    /// `general` does any one work-item. `tile` has the same parameters.
    pub(super) fn assemble(&self, general: &Function, tile: Function) -> Function {
        let mut whole = Function::new(&general.name);
        whole.span = general.span;
        let body = whole.body();
        for &param in tile.params() {
            let copy = whole.add_param(body, tile.ty(param).clone());
            whole.suggest_name(copy, tile.name(param).cloned());
        }
        let params = whole.params().to_vec();
        let (general, tile) = (with_item_parameters(general.clone()), with_item_parameters(tile));
        let run_if = |cursor: &mut Cursor, condition, function: &Function, item: [Value; 3]| {
            let item = item.map(|position| cursor.cast(position, Scalar::I32));
            let arguments = [&params[..], &item].concat();
            cursor.branch(condition, |cursor, runs| match runs {
                true => cursor.splice(function, &arguments, None),
                false => Values::new(),
            })
        };

        let cursor = &mut Cursor::new(&mut whole);
        let thread = cursor.value(Op::Context(Builtin::Item, Axis::X), &[]);
        let thread = cursor.cast(thread, Scalar::U32);
        let takes_tile = match self.borders.is_empty() {
            true => cursor.constant(true),
            false => cursor.compare_int(CompareOp::Ge, thread, self.first_tile().into()),
        };
        cursor.branch(takes_tile, |cursor, takes_tile| {
            let (function, (exists, item)) = match takes_tile {
                true => (&tile, self.find_tile(cursor, thread)),
                false => (&general, self.find_item(cursor, thread)),
            };
            run_if(cursor, exists, function, item)
        });
        tidy(&mut whole);
        whole
    }

    /// Whether `thread` has a tile, and which.
    fn find_tile(&self, cursor: &mut Cursor, thread: Value) -> (Value, [Value; 3]) {
        let number = cursor.binary_int(BinaryOp::Sub, thread, self.first_tile().into());
        let ([width, height], [across, down, deep]) = (self.block, self.blocks());
        let [in_x, in_y, x, y, z] = digits(cursor, number, [width, height, across, down, deep]);
        let (mut exists, mut tile) = (cursor.constant(true), [x, y, z]);
        for (axis, within) in [in_x, in_y].into_iter().enumerate() {
            let first = cursor.binary_int(BinaryOp::Mul, tile[axis], self.block[axis].into());
            tile[axis] = cursor.binary(BinaryOp::Add, first, within);
            if !self.counts[axis].is_multiple_of(self.block[axis]) {
                let inside =
                    cursor.compare_int(CompareOp::Lt, tile[axis], self.counts[axis].into());
                exists = cursor.binary(BinaryOp::And, exists, inside);
            }
        }
        (exists, tile)
    }

    /// Whether `thread` has a work-item of a border, and which.
    fn find_item(&self, cursor: &mut Cursor, thread: Value) -> (Value, [Value; 3]) {
        let (mut item, mut first) = ([thread; 3], 0);
        for border in &self.borders {
            let reached = cursor.compare_int(CompareOp::Ge, thread, first);
            let number = cursor.binary_int(BinaryOp::Sub, thread, first);
            let within = digits(cursor, number, border.clone().map(|axis| axis.len() as u32));
            for axis in 0..3 {
                let position =
                    cursor.binary_int(BinaryOp::Add, within[axis], border[axis].start.into());
                item[axis] = cursor.select(reached, position, item[axis]);
            }
            first += i128::from(volume(border));
        }
        (cursor.compare_int(CompareOp::Lt, thread, first), item)
    }
}

/// The digits of `number` in these bases, lowest first. It is below their product.
fn digits<const N: usize>(cursor: &mut Cursor, mut number: Value, bases: [u32; N]) -> [Value; N] {
    std::array::from_fn(|position| {
        let (rest, base) = (number, bases[position].into());
        if bases[position + 1..].iter().all(|&base| base == 1) {
            number = cursor.constant(0u32);
            return rest;
        }
        number = cursor.binary_int(BinaryOp::Div, rest, base);
        cursor.binary_int(BinaryOp::Rem, rest, base)
    })
}

/// Threads in step wait for the slowest, so they lie along an axis on which their loops are alike,
/// or else in a compact patch. Without such loops they lie along x, as their memory does.
fn block(function: &Function, counts: [u32; 3]) -> [u32; 2] {
    let accesses = |body| function.walk(body).any(|inst| function[inst].op.access().is_some());
    // A counted loop without accesses is most often a rare path of the arithmetic.
    let is_long = |&inst: &Inst| match function[inst].op {
        Op::For { body, .. } => accesses(body),
        ref other => matches!(other, Op::While { .. }),
    };
    let parts = |axis| {
        let uniformity = UniformityInfo::of(function, Scope::Gang(axis));
        function.walk(function.body()).filter(is_long).any(|inst| uniformity.diverges(inst))
    };
    let block = match (parts(Axis::X), parts(Axis::Y)) {
        (true, false) => [1, WARP],
        (true, true) => [8, WARP / 8],
        (false, _) => [WARP, GROUP / WARP],
    };
    let fills = (0..2).all(|axis| {
        4 * counts[axis] as u64 >= 3 * u64::from(counts[axis].next_multiple_of(block[axis]))
    });
    if fills { block } else { [1, 1] }
}

/// `function` with three more parameters, which stand for the work-item.
fn with_item_parameters(mut function: Function) -> Function {
    let body = function.body();
    let item = [(); 3].map(|()| function.add_param(body, Type::I32));
    rewrite(&mut function, |cursor, inst| match cursor[inst].op {
        Op::Context(Builtin::Item, axis) => Some([item[axis as usize]][..].into()),
        _ => None,
    });
    function
}
