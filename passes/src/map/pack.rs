//! Packing: copies what a contraction reads into the order in which its work-items read it.
//!
//! ```text
//! for k in 0..n {                          pack    packed[kc.y][kc.x] = b[kc.x][kc.y];
//!     sum += a[kc.y][k] * b[kc.x][k]; ──►
//! }                                        main    for k in 0..n { sum += a[kc.y][k] * packed[k][kc.x]; }
//! ```
//!
//! The load depends on x and on the counters of loops, but on no other axis. So each element is copied
//! once, and read by every row of the range, with neighbours next to each other.

use rustc_hash::FxHashMap;
use trilby_ir::{
    Access, Axis, BinaryOp, Builtin, Cursor, ForLoop, Function, Inst, Lens, Scalar, Type, Values,
    rewrite,
};

use super::derive::{Items, add_param, context, divide, recompute, set_aside};

/// A load that is packed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Packed {
    pub(super) load: Inst,
    /// The loops whose counters it depends on, outermost first. Each counts `i32`s upwards by one, and
    /// its bounds are the same in all work-items.
    pub(super) loops: Vec<Inst>,
}

impl Packed {
    pub(super) fn element(&self, function: &Function) -> Scalar {
        function.scalar(function[self.load].results[0])
    }

    /// The two phases. Each takes [`Items`], and a buffer with a row for each iteration of the loops and
    /// a column for each x. The first has a work-item for each element of that.
    pub(super) fn apply(&self, function: &Function) -> Vec<Function> {
        let loops: Vec<ForLoop> =
            self.loops.iter().filter_map(|&inst| function.as_for(&function[inst])).collect();
        let (load, ty) = (function[self.load].clone(), self.element(function));
        let cell = Access::indexed(Lens::Elements, 2);
        let bounds = |cursor: &mut Cursor, counted: &ForLoop| {
            let [start, end] = [counted.range.start, counted.range.end]
                .map(|bound| recompute(cursor, bound, &mut FxHashMap::default()));
            (start, cursor.binary(BinaryOp::Sub, end, start))
        };

        let mut pack = function.clone();
        let items = Items::declare(&mut pack, 1);
        let packed = add_param(&mut pack, "packed", Type::buffer_mut(2, ty));
        set_aside(&mut pack);
        let cursor = &mut Cursor::new(&mut pack);
        cursor.span = load.span;
        let [x, row] = [Axis::X, Axis::Y].map(|axis| context(cursor, Builtin::Item, axis));
        let zero = cursor.constant(0);
        items.act_for(cursor, [x, zero, zero], |cursor| {
            let (mut rest, known) = (row, &mut FxHashMap::default());
            for (depth, counted) in loops.iter().enumerate().rev() {
                let ((start, trips), mut number) = (bounds(cursor, counted), rest);
                if depth > 0 {
                    [rest, number] = divide(cursor, rest, trips);
                }
                known.insert(counted.counter, cursor.binary(BinaryOp::Add, start, number));
            }
            let operands: Values =
                load.operands.iter().map(|&it| recompute(cursor, it, known)).collect();
            let value = cursor.value(load.op.clone(), &operands);
            cursor.store(cell.clone(), packed, &[row, x], value);
        });

        let mut main = function.clone();
        Items::declare(&mut main, 1);
        let packed = add_param(&mut main, "packed", Type::buffer(2, ty));
        rewrite(&mut main, |cursor, inst| {
            (inst == self.load).then_some(())?;
            let mut row = cursor.constant(0);
            for counted in &loops {
                let (start, trips) = bounds(cursor, counted);
                let number = cursor.binary(BinaryOp::Sub, counted.counter, start);
                let before = cursor.binary(BinaryOp::Mul, row, trips);
                row = cursor.binary(BinaryOp::Add, before, number);
            }
            let x = context(cursor, Builtin::Item, Axis::X);
            Some(Values::from_elem(cursor.load(cell.clone(), packed, &[row, x]), 1))
        });
        vec![pack, main]
    }
}
