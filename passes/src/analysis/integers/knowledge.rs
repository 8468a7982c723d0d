//! What is known of each integer at one point of the code, under the conditions that lead there.
//!
//! A condition narrows the values that it compares, and those that they were computed from. A
//! value that was computed before the condition is worked out again when it is asked for: that is
//! how `x > 0` makes an earlier `x - 1` a valid index. Each question looks only a few operations
//! back, so the whole analysis stays linear.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use trilby_ir::{BinaryOp, CompareOp, Function, InstData, Op, Scalar, UnaryOp, Value};

use super::bits::{self, KnownBits};
use super::interval::{self, Interval};
use super::relations;

/// How many operations back a question looks, and how many it visits in all.
const DEPTH: u32 = 6;
const EFFORT: u32 = 200;

/// What holds of an integer or a `bool` wherever it is in scope.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub(super) range: Interval,
    pub(super) bits: KnownBits,
}

impl Facts {
    /// `range` and `bits`, each sharpened by the other.
    fn new(range: Interval, bits: KnownBits, ty: Scalar) -> Facts {
        // Facts that contradict each other belong to code that never runs, where any will do.
        let range =
            Some(range.meet(bits.range(ty))).filter(|both| !both.is_empty()).unwrap_or(range);
        Facts { range, bits: bits.meet(KnownBits::of_range(range)) }
    }

    /// What was `found` of `value`, or else what follows from its being a constant, or from its type.
    pub(super) fn or_default(found: Option<Facts>, function: &Function, value: Value) -> Facts {
        found.unwrap_or_else(|| {
            let range = function
                .as_int(value)
                .map_or(Interval::of(function.scalar(value)), Interval::point);
            Facts { range, bits: KnownBits::of_range(range) }
        })
    }
}

pub(super) struct Knowledge<'f> {
    pub(super) function: &'f Function,
    /// What was found of each value where it is defined.
    facts: SecondaryMap<Value, Option<Facts>>,
    /// For a `u64` that may have wrapped below 0, its range as an `i64`.
    wrapped: FxHashMap<Value, Interval>,
    /// The results of the checks that always hold.
    passed: FxHashSet<Value>,
    /// The ranges that the conditions on the way here have narrowed.
    bounds: SecondaryMap<Value, Option<Interval>>,
    /// Comparisons that hold, each also with its operands exchanged.
    relations: FxHashSet<(CompareOp, Value, Value)>,
    nonzero: FxHashSet<Value>,
    /// How to forget what has been assumed, oldest first.
    trail: Vec<Undo>,
    effort: u32,
}

enum Undo {
    Bounds(Value, Option<Interval>),
    Relation((CompareOp, Value, Value)),
    Nonzero(Value),
}

/// A point to come back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

/// What was assumed cannot be, so the code under it never runs.
pub(super) struct Impossible;

impl<'f> Knowledge<'f> {
    pub(super) fn new(function: &'f Function) -> Knowledge<'f> {
        let (relations, nonzero, wrapped, passed) = Default::default();
        Knowledge {
            function,
            bounds: SecondaryMap::new(),
            relations,
            nonzero,
            wrapped,
            passed,
            facts: SecondaryMap::new(),
            trail: Vec::new(),
            effort: 0,
        }
    }

    /// Whether `value` is an integer or a `bool`. Nothing else has bounds.
    pub(super) fn tracks(&self, value: Value) -> bool {
        self.function.ty(value).as_scalar().is_some_and(|ty| !ty.is_float())
    }

    pub(super) fn into_facts(self) -> SecondaryMap<Value, Option<Facts>> {
        self.facts
    }

    pub(super) fn define(&mut self, value: Value, range: Interval) {
        self.define_with_bits(value, range, KnownBits::ANY);
    }

    pub(super) fn define_with_bits(&mut self, value: Value, range: Interval, bits: KnownBits) {
        self.facts[value] = Some(Facts::new(range, bits, self.function.scalar(value)));
    }

    pub(super) fn bits(&self, value: Value) -> KnownBits {
        Facts::or_default(self.facts[value], self.function, value).bits
    }

    /// Defines the result of `inst`, if it is a scalar operation on integers.
    pub(super) fn compute(&mut self, inst: &InstData) {
        self.effort = EFFORT;
        let depth = if inst.op == Op::Select { DEPTH } else { 0 };
        let Some(range) = self.evaluate(inst, depth) else { return };
        let range = self.difference(inst, range).unwrap_or(range);
        let operands: SmallVec<[_; 3]> = inst.operands.iter().map(|&x| self.bits(x)).collect();
        let result = inst.results[0];
        let bits = bits::evaluate(&inst.op, &operands, self.function.scalar(result));
        self.define_with_bits(result, range, bits);
        if range.high > i64::MAX.into()
            && let Some(signed) = self.evaluate_signed(inst, |at| self.stored(inst.operands[at]))
        {
            self.wrapped.insert(result, signed);
        }
    }

    /// A better `range` for `inst`, if it is a difference of `u64`s that only symbolic bounds keep from
    /// wrapping, as `n - k.min(n)` is.
    fn difference(&mut self, inst: &InstData, range: Interval) -> Option<Interval> {
        let (Op::Binary(BinaryOp::Sub), &[a, b]) = (&inst.op, &inst.operands[..]) else {
            return None;
        };
        (range == Interval::of(Scalar::U64) && self.holds(CompareOp::Le, b, a))
            .then(|| Interval::new(0, (self.get(a).high - self.get(b).low).max(0)))
    }

    /// Notes that the check which gives `result` always holds.
    pub(super) fn note_passed(&mut self, result: Value) {
        self.passed.insert(result);
    }

    /// `value`, or what it equals if it is the result of a check that always holds.
    pub(super) fn unchecked(&self, mut value: Value) -> Value {
        while let Some(check) =
            self.function.producer(value).filter(|_| self.passed.contains(&value))
        {
            value = check.operands[0];
        }
        value
    }

    /// The range of `value` here.
    pub(super) fn get(&mut self, value: Value) -> Interval {
        self.effort = EFFORT;
        self.current(value, DEPTH)
    }

    /// The same, with a `u64` read as an `i64`.
    pub(super) fn signed(&mut self, value: Value) -> Interval {
        let range = self.get(value);
        self.as_signed(value, range)
    }

    /// Whether `value` is known not to be negative.
    pub(super) fn is_natural(&mut self, value: Value) -> bool {
        self.get(value).low >= 0 || relations::proves(self, CompareOp::Le, None, value)
    }

    /// The latest `<` and `<=` between integers that have been assumed, up to `count` of them.
    pub(super) fn latest_orders(&self, count: usize) -> Vec<(CompareOp, Value, Value)> {
        let order = |undo: &Undo| match *undo {
            Undo::Relation((_, a, _)) if !self.function.scalar(a).is_int() => None,
            Undo::Relation((CompareOp::Eq, a, b)) => Some((CompareOp::Le, a, b)),
            Undo::Relation(order @ (CompareOp::Lt | CompareOp::Le, ..)) => Some(order),
            _ => None,
        };
        self.trail.iter().rev().take(EFFORT as usize).filter_map(order).take(count).collect()
    }

    /// Whether `a op b` is known, for `<` or `<=`.
    pub(super) fn holds(&mut self, op: CompareOp, a: Value, b: Value) -> bool {
        let assumed = [op, CompareOp::Lt].iter().any(|&op| self.relations.contains(&(op, a, b)));
        assumed
            || (a == b && op == CompareOp::Le)
            || interval::restrict(op.negated(), self.get(a), self.get(b)).is_empty()
            || relations::proves(self, op, Some(a), b)
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> bool {
        self.nonzero.contains(&value) || !self.get(value).covers(Interval::point(0))
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.trail.len())
    }

    pub(super) fn forget(&mut self, since: Mark) {
        for undo in self.trail.drain(since.0..).rev() {
            match undo {
                Undo::Bounds(value, bounds) => self.bounds[value] = bounds,
                Undo::Relation(relation) => _ = self.relations.remove(&relation),
                Undo::Nonzero(value) => _ = self.nonzero.remove(&value),
            }
        }
    }

    /// Takes `condition` to be `truth`.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) -> Result<(), Impossible> {
        self.effort = EFFORT;
        self.suppose(condition, truth)
    }

    /// Takes `a op b` to hold.
    pub(super) fn assume_order(
        &mut self,
        op: CompareOp,
        a: Value,
        b: Value,
    ) -> Result<(), Impossible> {
        self.effort = EFFORT;
        self.suppose_order(op, a, b)
    }

    fn stored(&self, value: Value) -> Interval {
        self.bounds[value]
            .unwrap_or_else(|| Facts::or_default(self.facts[value], self.function, value).range)
    }

    fn spend(&mut self) -> bool {
        self.effort = self.effort.saturating_sub(1);
        self.effort > 0
    }

    fn current(&mut self, value: Value, depth: u32) -> Interval {
        let stored = self.stored(value);
        if depth == 0 || self.trail.is_empty() || stored.as_point().is_some() || !self.spend() {
            return stored;
        }
        let again = self.function.producer(value).and_then(|inst| self.evaluate(inst, depth - 1));
        // Bounds that contradict each other mean that this code never runs, and any will do.
        again.map(|again| again.meet(stored)).filter(|both| !both.is_empty()).unwrap_or(stored)
    }

    fn evaluate(&mut self, inst: &InstData, depth: u32) -> Option<Interval> {
        let is_scalar = matches!(
            inst.op,
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Cast(_) | Op::Clamp | Op::Select
        );
        if !is_scalar || !inst.operands.iter().chain(&inst.results).all(|&value| self.tracks(value))
        {
            return None;
        }
        if let (Op::Select, &[condition, a, b]) = (&inst.op, &inst.operands[..]) {
            let arms = [(true, a), (false, b)].map(|(truth, arm)| {
                let mark = self.mark();
                let bounds = self.suppose(condition, truth).map(|()| self.current(arm, depth));
                self.forget(mark);
                bounds.ok()
            });
            return arms.into_iter().flatten().reduce(Interval::hull);
        }
        let ty = self.function.scalar(inst.results[0]);
        let operands: SmallVec<[_; 3]> = inst
            .operands
            .iter()
            .map(|&x| (self.function.scalar(x), self.current(x, depth)))
            .collect();
        let range = if let (Op::Binary(BinaryOp::Sub), &[a, b]) = (&inst.op, &inst.operands[..]) {
            let mut exact = operands[0].1.minus(operands[1].1);
            for op in [CompareOp::Gt, CompareOp::Ge] {
                if self.relations.contains(&(op, a, b)) {
                    exact = interval::restrict(op, exact, Interval::point(0));
                }
            }
            (!exact.is_empty()).then(|| exact.wrapped(ty))?
        } else {
            interval::evaluate(&inst.op, &operands, ty)
        };
        // What has wrapped below 0 may come back, as `x - 1 + 1` does.
        let has_wrapped =
            range == Interval::of(ty) && operands.iter().any(|it| it.0 == Scalar::U64);
        let signed = has_wrapped.then(|| self.evaluate_signed(inst, |at| operands[at].1)).flatten();
        Some(signed.filter(|&signed| range.covers(signed)).unwrap_or(range))
    }

    /// `range`, which is that of `value`, with a `u64` read as an `i64`.
    fn as_signed(&self, value: Value, range: Interval) -> Interval {
        match [range.low, range.high].map(|end| end > i64::MAX.into()) {
            [_, false] => range,
            [true, _] => range.minus(Interval::point(1 << 64)),
            _ => self.wrapped.get(&value).copied().unwrap_or(Interval::of(Scalar::I64)),
        }
    }

    /// The result of `inst` with every `u64` read as an `i64`, if the bits are the same that way.
    /// `range` gives that of the operand at a position.
    fn evaluate_signed(
        &self,
        inst: &InstData,
        range: impl Fn(usize) -> Interval,
    ) -> Option<Interval> {
        let signed = |ty| if ty == Scalar::U64 { Scalar::I64 } else { ty };
        let operand = |(at, &x)| (signed(self.function.scalar(x)), self.as_signed(x, range(at)));
        let operands: SmallVec<[_; 3]> = inst.operands.iter().enumerate().map(operand).collect();
        let ty = signed(self.function.scalar(inst.results[0]));
        Some(match inst.op {
            Op::Cast(_) => interval::evaluate(&Op::Cast(ty), &operands, ty),
            Op::Binary(BinaryOp::Min | BinaryOp::Max) => operands[0].1.hull(operands[1].1),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)
            | Op::Unary(UnaryOp::Neg | UnaryOp::Not)
            | Op::Select => interval::evaluate(&inst.op, &operands, ty),
            _ => return None,
        })
    }

    fn suppose(&mut self, condition: Value, truth: bool) -> Result<(), Impossible> {
        self.narrow(condition, Interval::point(truth.into()), 0)?;
        let Some(inst) = self.function.producer(condition).filter(|_| self.spend()) else {
            return Ok(());
        };
        match (&inst.op, &inst.operands[..]) {
            (Op::Unary(UnaryOp::Not), &[opposite]) => self.suppose(opposite, !truth),
            (&Op::Binary(op), &[a, b])
                if op == if truth { BinaryOp::And } else { BinaryOp::Or } =>
            {
                self.suppose(a, truth).and_then(|()| self.suppose(b, truth))
            }
            (&Op::Compare(op), &[a, b]) if self.tracks(a) => {
                self.suppose_order(if truth { op } else { op.negated() }, a, b)
            }
            _ => Ok(()),
        }
    }

    fn suppose_order(&mut self, op: CompareOp, a: Value, b: Value) -> Result<(), Impossible> {
        for (op, a, b) in [(op, a, b), (op.swapped(), b, a)] {
            let other = self.current(b, 2);
            let allowed = interval::restrict(op, self.current(a, 2), other);
            self.narrow(a, allowed, DEPTH)?;
            if self.relations.insert((op, a, b)) {
                self.trail.push(Undo::Relation((op, a, b)));
            }
            if op == CompareOp::Ne && other == Interval::point(0) && self.nonzero.insert(a) {
                self.trail.push(Undo::Nonzero(a));
            }
        }
        Ok(())
    }

    /// Takes `value` to be in `allowed`, and what it was made of to be such that it can.
    fn narrow(&mut self, value: Value, allowed: Interval, depth: u32) -> Result<(), Impossible> {
        let (function, before) = (self.function, self.stored(value));
        let bounds = before.meet(allowed);
        if bounds.is_empty() {
            return Err(Impossible);
        }
        if bounds == before {
            return Ok(());
        }
        self.trail.push(Undo::Bounds(value, self.bounds[value].replace(bounds)));

        let Some(inst) = function.producer(value).filter(|_| depth > 0 && self.spend()) else {
            return Ok(());
        };
        let ty = function.scalar(value);
        match (&inst.op, &inst.operands[..]) {
            (&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[a, b]) => {
                let (left, right) = (self.stored(a), self.stored(b));
                let (exact, first, second) = match op {
                    BinaryOp::Add => (left.plus(right), bounds.minus(right), bounds.minus(left)),
                    _ => (left.minus(right), bounds.plus(right), left.minus(bounds)),
                };
                if Interval::of(ty).covers(exact) {
                    self.narrow(a, first, depth - 1)?;
                    self.narrow(b, second, depth - 1)?;
                }
                Ok(())
            }
            (Op::Cast(_), &[x]) if self.tracks(x) => {
                // The second case is the idiom `(i as u32) < n`.
                let from = function.scalar(x);
                let is_same = Interval::of(ty).covers(self.stored(x))
                    || (ty.size() >= from.size() && Interval::of(from).covers(bounds));
                if is_same { self.narrow(x, bounds, depth - 1) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }
}
