//! Bounds inference: which bytes of each buffer the work-items of a *band* may reach. A band is a stretch of
//! one axis of a launch's range.
//!
//! ```text
//! a.get((kc.y - 1).max(0), kc.x) + a.get(kc.y + 1, kc.x)      kc.y in 8..16 reaches rows 7..17
//! ```
//!
//! The analysis of integers gives a range for each value in the whole launch. Only the few operations that lead from the
//! position to an index are worked out again for a band, so a question costs much less than that analysis.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use trilby_ir::{
    Axis, Builtin, Check, Control, Function, InstData, Lens, Op, Region, Scalar, Type, Value,
};

use super::position::plain_loops;
use crate::analysis::integers::{Given, Integers, Interval, LaunchFacts, interval};
use crate::analysis::usage::buffers;

/// The accesses of one launch, by band.
pub(crate) struct Reach {
    /// In an order in which each follows those that it needs.
    steps: Vec<Step>,
    accesses: Vec<Access>,
    /// The range in the whole launch of each value that those name, with its type.
    whole: FxHashMap<Value, (Scalar, Interval)>,
    /// The size of each buffer.
    pub(crate) bytes: Vec<u64>,
}

/// How a value follows from the position.
struct Step {
    result: Value,
    rule: Rule,
    operands: SmallVec<[Value; 3]>,
}

enum Rule {
    /// It is the position.
    Position,
    /// It is its operand, which has passed a check.
    Checked,
    /// It is the second or the third operand, as the first says.
    Choice,
    /// It counts from one operand to the other, or to just before that.
    Counter {
        inclusive: bool,
    },
    Operation(Op),
}

struct Access {
    buffer: usize,
    /// The outermost index and the bytes in one step of it, unless it may reach anywhere.
    index: Option<(Value, u64)>,
    /// The conditions of the branches round it, each with what it must be.
    guards: SmallVec<[(Value, bool); 2]>,
    writes: bool,
    /// Whether it is a store that a work-item makes at most once.
    is_lone_store: bool,
}

impl Reach {
    /// That of `launch` along `axis`. `function` has been through every pass. It needs a deep stack.
    pub(crate) fn of(function: &Function, launch: LaunchFacts, axis: usize) -> Reach {
        let size = |(buffer, shape): (Value, &&[u32])| match function.ty(buffer) {
            Type::Buffer(_, _, element) => Lens::Byte.length(element, shape, 0),
            _ => unreachable!("it is a buffer"),
        };
        let (steps, accesses, whole, moving, guards) = Default::default();
        let bytes = buffers(function).zip(launch.shapes).map(size).collect();
        let (reach, numbers) =
            (Reach { steps, accesses, whole, bytes }, buffers(function).zip(0..).collect());
        let mut walk = Walk { function, launch, axis, numbers, moving, guards, reach };
        walk.region(function.body(), false);

        let mut reach = walk.reach;
        let indices = reach.accesses.iter().flat_map(|it| it.index).map(|(index, _)| index);
        let conditions = reach.accesses.iter().flat_map(|it| &it.guards).map(|guard| guard.0);
        let mut needed: FxHashSet<Value> = indices.chain(conditions).collect();
        for step in reach.steps.iter().rev() {
            if needed.contains(&step.result) {
                needed.extend(&step.operands);
            }
        }
        reach.steps.retain(|step| needed.contains(&step.result));
        let integers = Integers::of(function, Given::Launch(launch));
        let facts = |value| (value, (function.scalar(value), integers.range(function, value)));
        reach.whole = needed.into_iter().map(facts).collect();
        reach
    }

    /// For each buffer, some bytes outside which the work-items of `band` reach none.
    pub(crate) fn of_band(&self, band: &Range<u32>) -> Vec<Range<u64>> {
        let mut reached = vec![0..0; self.bytes.len()];
        if band.is_empty() {
            return reached;
        }
        let mut known = self.whole.clone();
        for step in &self.steps {
            let operands: SmallVec<[_; 3]> = step.operands.iter().map(|it| known[it]).collect();
            let (ty, whole) = known[&step.result];
            let found = step.rule.apply(band, &operands, ty).meet(whole);
            // If that is empty the band never computes the value, and any range will do.
            known.insert(step.result, (ty, if found.is_empty() { whole } else { found }));
        }
        let may_be = |&(condition, truth): &(Value, bool)| {
            known[&condition].1.covers(Interval::point(truth.into()))
        };
        for access in self.accesses.iter().filter(|it| it.guards.iter().all(may_be)) {
            let size = self.bytes[access.buffer];
            let own = access.index.map_or(0..size, |(index, unit)| {
                let Interval { low, high } = known[&index].1;
                let byte = |index: i128| (index * i128::from(unit)).clamp(0, size.into()) as u64;
                byte(low)..byte(high + 1)
            });
            reached[access.buffer] = hull(&reached[access.buffer], &own);
        }
        reached
    }

    /// Whether a work-item that writes `buffer` may run again while others read what it wrote: it stores
    /// to one place, and does nothing else there.
    pub(crate) fn is_idempotent(&self, buffer: usize) -> bool {
        let own = || self.accesses.iter().filter(|access| access.buffer == buffer);
        !own().any(|it| it.writes) || (own().count() == 1 && own().all(|it| it.is_lone_store))
    }
}

/// The least range that holds all of both.
pub(crate) fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

impl Rule {
    fn apply(&self, band: &Range<u32>, operands: &[(Scalar, Interval)], ty: Scalar) -> Interval {
        let range = |position: usize| operands[position].1;
        match self {
            Rule::Position => Interval::of_items(band),
            Rule::Checked => range(0),
            Rule::Choice => match range(0).as_point() {
                Some(truth) => range(if truth != 0 { 1 } else { 2 }),
                None => range(1).hull(range(2)),
            },
            Rule::Counter { inclusive } => {
                Interval::new(range(0).low, range(1).high - i128::from(!inclusive))
            }
            Rule::Operation(op) => interval::evaluate(op, operands, ty),
        }
    }
}

struct Walk<'a> {
    function: &'a Function,
    launch: LaunchFacts<'a>,
    axis: usize,
    /// Each buffer's place among them.
    numbers: FxHashMap<Value, usize>,
    /// The values that have a step.
    moving: FxHashSet<Value>,
    guards: SmallVec<[(Value, bool); 2]>,
    reach: Reach,
}

impl Walk<'_> {
    fn region(&mut self, region: Region, is_in_loop: bool) {
        let function = self.function;
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            match function.as_control(inst) {
                Some(Control::If(branch)) => {
                    for (arm, truth) in branch.arms() {
                        self.guards.push((branch.condition, truth));
                        self.region(arm, is_in_loop);
                        self.guards.pop();
                    }
                    for (position, &result) in inst.results.iter().enumerate() {
                        let [a, b] = branch.arms().map(|(arm, _)| function[arm].yields[position]);
                        self.step(result, Rule::Choice, &[branch.condition, a, b]);
                    }
                }
                Some(Control::For(counted)) => {
                    let (range, inclusive) = (counted.range, counted.range.count.inclusive);
                    self.step(
                        counted.counter,
                        Rule::Counter { inclusive },
                        &[range.start, range.end],
                    );
                    self.region(counted.body, true);
                }
                Some(Control::While(tested)) => {
                    self.region(tested.header, true);
                    self.region(tested.body, true);
                }
                Some(Control::Parallel(nest)) => {
                    if let Some((_, counter)) = plain_loops(function, &nest)[self.axis] {
                        self.step(counter, Rule::Position, &[]);
                    }
                    self.region(nest.body, is_in_loop);
                }
                None => self.operation(inst, is_in_loop),
            }
        }
    }

    fn operation(&mut self, inst: &InstData, is_in_loop: bool) {
        let (rule, operands) = match inst.op {
            Op::Context(Builtin::Item, axis) if axis == Axis::ALL[self.axis] => {
                (Rule::Position, &[][..])
            }
            Op::Check(Check::Index(_)) => (Rule::Checked, &inst.operands[..1]),
            Op::Select => (Rule::Choice, &inst.operands[..]),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Cast(_) | Op::Clamp => {
                (Rule::Operation(inst.op.clone()), &inst.operands[..])
            }
            _ => return self.access(inst, is_in_loop),
        };
        self.step(inst.results[0], rule, operands);
    }

    /// Notes how `result` comes about, if it is an integer or a `bool` that moves with the position.
    fn step(&mut self, result: Value, rule: Rule, operands: &[Value]) {
        let is_whole =
            |&it: &Value| self.function.ty(it).as_scalar().is_some_and(|ty| !ty.is_float());
        let moves = operands.is_empty() || operands.iter().any(|it| self.moving.contains(it));
        if moves && operands.iter().chain([&result]).all(is_whole) {
            self.moving.insert(result);
            self.reach.steps.push(Step { result, rule, operands: operands.into() });
        }
    }

    fn access(&mut self, inst: &InstData, is_in_loop: bool) {
        let Some(parts) = inst.as_access() else { return };
        let (Some(&buffer), Type::Buffer(_, _, element)) =
            (self.numbers.get(&parts.base), self.function.ty(parts.base))
        else {
            return;
        };
        let is_by_elements =
            matches!(parts.access.lens, Lens::Elements | Lens::Flat) && !inst.op.is_on_fragments();
        let length = parts.access.lens.length(element, self.launch.shapes[buffer], 0);
        let unit = self.reach.bytes[buffer].checked_div(length).filter(|_| is_by_elements);
        self.reach.accesses.push(Access {
            buffer,
            index: parts.indices.first().copied().zip(unit),
            guards: self.guards.clone(),
            writes: inst.op.writes(),
            is_lone_store: matches!(inst.op, Op::Store(_)) && is_by_elements && !is_in_loop,
        });
    }
}
