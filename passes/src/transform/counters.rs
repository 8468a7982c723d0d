//! Loop canonicalisation: gives a counted loop one form, whether it was written out or is an iterator's.
//!
//! ```text
//! if a < b { for i in a..b { .. } }         ──►   for i in a..b { .. }
//! for i in 0..n.max(0) { .. }               ──►   for i in 0..n { .. }
//! for i in 0..n - 1 { f(i + 1) }            ──►   for i in 1..n { f(i) }
//! for .. { (hit, at) = (c, i); if c { break; } }  for .. { at = c.select(i, at); if c { break; } }
//! hit.select(at, -1)                        ──►   at, which starts as -1
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{
    BinaryOp, Branch, CompareOp, Cursor, Def, ForLoop, Function, Inst, InstData, LoopRange, Op,
    Region, UseCounts, Value, Values, rewrite,
};

use super::{algebra, prune, tidy};
use crate::analysis::integers::{Given, Integers, Interval};

/// How many minima inside one another a loop's end is searched through.
const MINIMA: usize = 3;

pub(crate) fn run(function: &mut Function) {
    if !function.insts().any(|inst| matches!(inst.op, Op::For { .. })) {
        return;
    }
    // An iterator leaves its state behind, which would count as uses.
    prune::run(function);
    remove_guards(function);
    let mut loops = Loops::of(function);
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        let replaced = match data.op {
            Op::For { .. } => {
                loops.rebase(cursor, inst);
                None
            }
            Op::Select => loops.exit_value(cursor, &data).map(|value| [value][..].into()),
            _ => loops.counters.get(data.results.first()?).map(|&counter| [counter][..].into()),
        };
        replaced.inspect(|_| loops.has_changed = true)
    });
    if loops.has_changed {
        tidy(function);
    }
}

/// Gives each branch that only skips an empty loop a constant condition, by which `fold` removes it.
fn remove_guards(function: &mut Function) {
    let guard = |inst: Inst| {
        let branch = function[inst].as_branch()?;
        Some((inst, guarded_arm(function, branch)? == branch.then))
    };
    let guards: Vec<_> = function.walk(function.body()).filter_map(guard).collect();
    for &(inst, truth) in &guards {
        function[inst].operands[0] = function.constant(truth);
    }
    if !guards.is_empty() {
        tidy(function);
    }
}

/// The arm of `branch` that holds a loop, if all that the branch does is to skip that when it has no iterations.
fn guarded_arm(function: &Function, branch: Branch) -> Option<Region> {
    let test = function.producer(branch.condition)?;
    let (&Op::Compare(op), &[a, b]) = (&test.op, &test.operands[..]) else { return None };
    let Branch { then, otherwise, .. } = branch;
    let (looping, idle, op) = match function[then].insts.is_empty() {
        true => (otherwise, then, op.negated()),
        false => (then, otherwise, op),
    };
    let (&[inst], []) = (&function[looping].insts[..], &function[idle].insts[..]) else {
        return None;
    };
    let ForLoop { range, carried, .. } = function.as_for(&function[inst])?;
    let runs = if range.count.inclusive { CompareOp::Le } else { CompareOp::Lt };
    let is_own_test = [(op, a, b), (op.swapped(), b, a)].contains(&(runs, range.start, range.end));
    let mut yields = function[looping].yields.iter().zip(&function[idle].yields);
    let passes_on = yields.all(|(result, skipped)| {
        carried.results.iter().zip(&carried.entry).any(|pair| pair == (result, skipped))
    });
    (is_own_test && passes_on && !range.count.parallel).then_some(looping)
}

struct Loops {
    uses: UseCounts,
    /// For a value, the result and the constant of a sum of the two.
    sums: FxHashMap<Value, (Value, i128)>,
    /// Found if a loop could be rebased.
    integers: Option<Integers>,
    /// The sums that have become their loops' counters.
    counters: FxHashMap<Value, Value>,
    /// The position of each instruction in the text.
    order: FxHashMap<Inst, usize>,
    has_changed: bool,
}

impl Loops {
    fn of(function: &Function) -> Loops {
        let uses = function.use_counts();
        let sum = |inst: &InstData| {
            matches!(inst.op, Op::Binary(BinaryOp::Add | BinaryOp::Sub)).then_some(())?;
            let result = inst.results[0];
            let (base, amount) = algebra::offset(function, result);
            (inst.operands.contains(&base) && uses[base] == 1).then_some((base, (result, amount)))
        };
        let sums: FxHashMap<_, _> = function.insts().filter_map(sum).collect();
        let mut counted = function.insts().filter_map(|inst| function.as_for(inst));
        let integers = (counted.any(|it| sums.contains_key(&it.counter)))
            .then(|| Integers::of(function, Given::Nothing));
        let order = function.walk(function.body()).zip(0..).collect();
        Loops { uses, sums, integers, counters: FxHashMap::default(), order, has_changed: false }
    }

    /// Drops from the end of the loop `inst` what only keeps it from passing the start. If the counter is
    /// only used with a constant added, adds that to both bounds instead.
    fn rebase(&mut self, cursor: &mut Cursor, inst: Inst) -> Option<()> {
        let ForLoop { range, counter, .. } = cursor.as_for(&cursor[inst])?;
        (!range.count.parallel).then_some(())?;
        let idle = cursor.as_int(range.start).map(|it| it - i128::from(range.count.inclusive));
        let mut ends = Values::new();
        let is_stripped = least_of(cursor, range.end, idle, MINIMA, &mut ends);

        let whole = Interval::of(cursor.scalar(counter));
        let sum = self.sums.get(&counter).zip(self.integers.as_ref()).filter(|(sum, integers)| {
            let moved = |&bound: &Value| {
                // A bound with a sum is an outer counter, which has moved since its range was found.
                let earlier = self.sums.get(&bound).map_or(0, |it| it.1);
                integers.range(cursor, bound).plus(Interval::point(earlier + sum.1))
            };
            ends.iter().chain([&range.start]).all(|bound| whole.covers(moved(bound)))
        });
        let sum = sum.map(|(&sum, _)| sum);
        (is_stripped || sum.is_some()).then_some(())?;

        self.counters.extend(sum.map(|(result, _)| (result, counter)));
        let mut moved = |bound| cursor.binary_int(BinaryOp::Add, bound, sum.map_or(0, |it| it.1));
        let (start, ends) = (moved(range.start), ends.into_iter().map(moved).collect::<Values>());
        let end = ends.into_iter().reduce(|a, b| cursor.binary(BinaryOp::Min, a, b))?;
        cursor[inst].set_range(0, LoopRange { start, end, ..range });
        self.has_changed = true;
        Some(())
    }

    /// The value of `select`, if that chooses by whether a loop has stopped early, and the loop can carry it.
    fn exit_value(&self, cursor: &mut Cursor, select: &InstData) -> Option<Value> {
        let &[flag, found, otherwise] = &select.operands[..] else { return None };
        let &Def::Result(inst) = cursor.def(flag) else { return None };
        let ForLoop { stop, carried, .. } = cursor.as_for(&cursor[inst])?;
        let position = |result| carried.results.iter().position(|&it| it == result);
        let (flag, at) = (position(flag)?, position(found)?);
        let is_known_before = match cursor.def(otherwise) {
            Def::Result(earlier) => self.order.get(earlier)? < self.order.get(&inst)?,
            Def::Param(_) => cursor.params().contains(&otherwise),
            _ => true,
        };
        let tells_of_stop =
            carried.next[flag] == stop && cursor.as_int(carried.entry[flag]) == Some(0);
        let is_only_for_this = self.uses[found] == 1 && self.uses[carried.params[at]] == 0;
        (is_known_before && tells_of_stop && is_only_for_this).then_some(())?;
        Some(
            cursor
                .carry(inst, otherwise, |cursor, kept| cursor.select(stop, carried.next[at], kept)),
        )
    }
}

/// Adds to `bounds` the values of which `end` is the least, wherever it is above `idle`. Says whether
/// they can differ from it elsewhere.
fn least_of(
    function: &Function,
    end: Value,
    idle: Option<i128>,
    depth: usize,
    bounds: &mut Values,
) -> bool {
    let made = function.producer(end).filter(|_| depth > 0);
    let mut search = |bound| least_of(function, bound, idle, depth - 1, bounds);
    match made.map(|inst| (&inst.op, &inst.operands[..])) {
        Some((Op::Binary(BinaryOp::Min), &[a, b])) => search(a) | search(b),
        Some((Op::Binary(BinaryOp::Max), &[a, floor]))
            if function.as_int(floor).zip(idle).is_some_and(|(floor, idle)| floor <= idle) =>
        {
            search(a);
            true
        }
        _ => {
            bounds.push(end);
            false
        }
    }
}
