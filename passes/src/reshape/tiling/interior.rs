//! Index-set splitting: finds the box of work-items that no test for a border concerns, and drops
//! those tests. Other code runs the rest.
//!
//! ```text
//! if x > 0 { v[(x + 1).min(999)] }   ──►   v[x + 1]       for x in 1..999
//! ```

use std::ops::Range;

use trilby_ir::{BinaryOp, CompareOp, Function, Op, Value, rewrite};

use super::extent::Bounds;
use crate::analysis::integers::{Affine, Given, Integers, Interval, interval};
use crate::reshape::specialise::simplify;

/// A border takes at most this part of an axis, on each side.
const WIDEST_BORDER: u32 = 8;

/// Settles each comparison, `min` and `max` that has one outcome except near the ends of an axis.
/// Gives the work-items for which the function is still right.
pub(super) fn clear_borders(function: &mut Function, range: [u32; 3]) -> Bounds {
    let items = range.map(|extent| 0..extent);
    let mut interior =
        Interior { integers: Integers::of(function, Given::Items(&items)), items, range };
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        interior.integers.update(cursor, &data);
        let &[a, b] = &data.operands[..] else { return None };
        let mut settle = |op| interior.settle(cursor, op, [a, b]);
        let value = match data.op {
            Op::Binary(BinaryOp::Min) => {
                if settle(CompareOp::Le)? {
                    a
                } else {
                    b
                }
            }
            Op::Binary(BinaryOp::Max) => {
                if settle(CompareOp::Ge)? {
                    a
                } else {
                    b
                }
            }
            Op::Compare(op) => {
                let outcome = settle(op)?;
                cursor.constant(outcome)
            }
            _ => return None,
        };
        Some([value][..].into())
    });
    simplify(function);
    interior.items
}

struct Interior {
    integers: Integers,
    /// The work-items that are clear of the borders that have been found so far.
    items: Bounds,
    range: [u32; 3],
}

impl Interior {
    /// The outcome of `a op b`, if there is one once the box has been narrowed for it.
    fn settle(&mut self, function: &Function, op: CompareOp, [a, b]: [Value; 2]) -> Option<bool> {
        let integers = &mut self.integers;
        let difference = integers.exact(function, a)?.plus(-1, &integers.exact(function, b)?)?;
        if let Some(outcome) = outcome(integers, function, op, &difference) {
            return Some(outcome);
        }
        let [(axis, _)] = difference.axes(function)[..] else { return None };
        let (whole, border) = (self.items[axis].clone(), self.range[axis].div_ceil(WIDEST_BORDER));
        let mut within = |items: Range<u32>| {
            integers.restrict_items(axis, items);
            let found = outcome(integers, function, op, &difference);
            integers.restrict_items(axis, whole.clone());
            found
        };
        let middle = whole.start.max(border)..whole.end.min(self.range[axis] - border);
        let found = within(Some(middle.clone()).filter(|middle| !middle.is_empty())?)?;
        let start = first(whole.start..middle.start, |start| within(start..middle.end).is_some());
        let end = first(middle.end..whole.end, |end| within(start..end + 1).is_none());
        integers.restrict_items(axis, start..end);
        self.items[axis] = start..end;
        Some(found)
    }
}

/// The first of `numbers` from which `test` holds, or else their end.
fn first(mut numbers: Range<u32>, mut test: impl FnMut(u32) -> bool) -> u32 {
    while !numbers.is_empty() {
        let middle = numbers.start.midpoint(numbers.end);
        if test(middle) { numbers.end = middle } else { numbers.start = middle + 1 }
    }
    numbers.end
}

/// `difference op 0`, if that is the same in all work-items.
fn outcome(
    integers: &Integers,
    function: &Function,
    op: CompareOp,
    difference: &Affine,
) -> Option<bool> {
    interval::compare(op, integers.extremes(function, difference), Interval::point(0))
}
