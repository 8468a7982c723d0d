//! Lowers the `#[parallel]` loops that one thread runs by itself. They become ordinary loops, in which
//! a sum or a product of floats keeps the lanes of its [`Tree`](trilby_ir::reduction::Tree) in memory.
//!
//! ```text
//! #[parallel]                        let mut lanes = [-0.0; 32];
//! for i in 0..1000 {          ──►    for i in 0..1000 { lanes[i % 32] += v[i]; }
//!     sum += v[i];                   sum += /* the lanes, joined by halves */;
//! }
//! ```

use trilby_ir::reduction::identity;
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Access, BinaryOp, Count, Cursor, ForLoop, Function, Inst, Lens, Op, Scalar, Substitution, Type,
    Value, Values, rewrite,
};

use crate::analysis::integers::{Given, Integers};
use crate::map::parts::{Part, grain, levels_for};

pub(super) fn is_needed_for(op: &Op) -> bool {
    matches!(op, Op::Reduce(_) | Op::For { count: Count { parallel: true, .. }, .. })
}

/// The loops have been normalised.
pub(super) fn lower(function: &mut Function) {
    let integers = Integers::of(function, Given::Nothing);
    let plan = |inst: Inst| {
        let counted = function.as_for(&function[inst]).filter(|it| it.range.count.parallel)?;
        let positions = 0..counted.carried.params.len();
        let trees = positions.filter_map(|at| Some((at, counted.tree_operator(function, at)?)));
        let [start, end] =
            [counted.range.start, counted.range.end].map(|it| integers.range(function, it));
        Some((inst, trees.collect::<Vec<_>>(), (end.high - start.low).max(1) as u64))
    };
    let mut plans: Vec<_> = function.walk(function.body()).filter_map(plan).collect();
    let (body, mut arrays) = (function.body(), Vec::new());
    // An outer loop copies its body, so the loops in that come first.
    while let Some((inst, trees, most)) = plans.pop() {
        if let Op::For { count, .. } = &mut function[inst].op {
            count.parallel = false;
        }
        if !trees.is_empty() {
            replace(function, inst, |cursor, counted| {
                let mut lanes = Lanes { counted, trees: &trees, most, arrays: &mut arrays };
                lanes.whole(cursor)
            });
        }
    }
    function[body].insts.splice(..0, arrays);
    rewrite(function, |cursor, inst| {
        if let Op::Reduce(op) = cursor[inst].op {
            cursor[inst].op = Op::Binary(op);
        }
        None
    });
}

/// Turns the loop `inst` into a branch that is always taken, and that holds what `build` makes.
fn replace(
    function: &mut Function,
    inst: Inst,
    build: impl FnOnce(&mut Cursor, &ForLoop) -> Values,
) {
    let counted = function.as_for(&function[inst]).expect("it is a counted loop");
    let mut cursor = Cursor::new(function);
    cursor.span = cursor[inst].span;
    let then = cursor.region(&[], |cursor, _| build(cursor, &counted));
    let otherwise = cursor.region(&[], |_, _| counted.carried.entry.clone());
    cursor[inst].op = Op::If { then, otherwise };
    cursor[inst].operands = Values::from_elem(cursor.constant(true), 1);
}

struct Lanes<'a> {
    counted: &'a ForLoop,
    /// The position and the operator of each variable whose order matters.
    trees: &'a [(usize, BinaryOp)],
    /// No run of the loop has more iterations.
    most: u64,
    /// The declarations of all lanes, which go first in the function.
    arrays: &'a mut Vec<Inst>,
}

impl Lanes<'_> {
    fn whole(&mut self, cursor: &mut Cursor) -> Values {
        let entry = &self.counted.carried.entry;
        let all = Part::all(cursor, self.counted.range);
        let mut results = self.level(cursor, levels_for(self.most) - 1, all, entry);
        for &(at, op) in self.trees {
            results[at] = cursor.binary(op, entry[at], results[at]);
        }
        results
    }

    /// Runs the iterations of a `block` of this `level`. Gives the `carried` values
    /// that they leave, with its total for each tree.
    fn level(&mut self, cursor: &mut Cursor, level: u32, block: Part, carried: &[Value]) -> Values {
        let terms = self.most.div_ceil(grain(level));
        let width = terms.min(LANES.into()).next_power_of_two() as u32;
        let (element, mut carried) = (Access::indexed(Lens::Elements, 1), Values::from(carried));
        let mut arrays = Values::new();
        for &(at, op) in self.trees {
            let ty = cursor.scalar(carried[at]);
            carried[at] = cursor.constant(identity(op, ty).expect("a tree has one"));
            let array = cursor.value(Op::Private(Type::array(ty, width)), &[]);
            let region = cursor.region;
            self.arrays.extend(cursor[region].insts.pop());
            for lane in 0..width as i32 {
                let lane = cursor.constant(lane);
                cursor.store(element.clone(), array, &[lane], carried[at]);
            }
            arrays.push(array);
        }
        let identities = carried.clone();
        let mut carried = block.each(cursor, level, &carried, |cursor, number, part, carried| {
            let mut first = Values::from(carried);
            self.trees.iter().for_each(|&(at, _)| first[at] = identities[at]);
            let next = if level == 0 {
                let counter = self.counted.range.counter(cursor, part.first);
                let copies = &mut Substitution::default();
                cursor.duplicate_iteration(self.counted, counter, &first, copies).next
            } else {
                self.level(cursor, level - 1, part, &first)
            };
            let number = cursor.cast(number, Scalar::I32);
            let lane = cursor.binary_int(BinaryOp::And, number, (width - 1).into());
            for (&(at, op), &array) in self.trees.iter().zip(&arrays) {
                let before = cursor.load(element.clone(), array, &[lane]);
                let after = cursor.binary(op, before, next[at]);
                cursor.store(element.clone(), array, &[lane], after);
            }
            next
        });
        for (&(at, op), &array) in self.trees.iter().zip(&arrays) {
            let load = |lane| {
                let lane = cursor.constant(lane);
                cursor.load(element.clone(), array, &[lane])
            };
            let mut lanes: Vec<Value> = (0..width as i32).map(load).collect();
            while lanes.len() > 1 {
                let upper = lanes.split_off(lanes.len() / 2);
                lanes
                    .iter_mut()
                    .zip(upper)
                    .for_each(|(it, other)| *it = cursor.binary(op, *it, other));
            }
            carried[at] = lanes[0];
        }
        carried
    }
}
