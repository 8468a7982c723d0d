//! Symbolic bounds: proves orders that ranges alone cannot, by Fourier–Motzkin elimination.
//!
//! ```text
//! let m = n.min(k);                      to prove          n - 1 - (m - 1 - i) >= 0
//! for i in 0..m { v[m - 1 - i] }         less n - m        i >= 0, which its range shows
//! ```
//!
//! An inequality is an affine form that is never negative, in exact arithmetic. The known ones come
//! from the latest conditions and from the definitions of values. Each step takes one of them from the
//! goal so that a term cancels, until ranges settle the rest. A proof has a few steps and a
//! fixed effort, so the analysis stays linear.

use smallvec::{SmallVec, smallvec};
use trilby_ir::{BinaryOp, CompareOp, Op, Value};

use super::affine::Affine;
use super::interval::Interval;
use super::knowledge::Knowledge;

/// The most steps in a proof, and the most that are tried in the search for one.
const STEPS: u32 = 5;
const EFFORT: u32 = 100;
/// How many conditions are used, and how many operations back a value is written out.
const CONDITIONS: usize = 12;
const DEPTH: u32 = 6;
/// It stands for the end of a 64-bit type, and leaves room in the constant of a form.
const FAR: i128 = 1 << 62;

/// Whether `a op b` is certain, for `<` or `<=`. Without `a`, it is about 0.
pub(super) fn proves(known: &mut Knowledge, op: CompareOp, a: Option<Value>, b: Value) -> bool {
    let mut prover = Prover { known, conditions: Vec::new(), effort: EFFORT };
    for (op, a, b) in prover.known.latest_orders(CONDITIONS) {
        let inequality = prover.order(op, Some(a), b, Wraps::ByRange);
        prover.conditions.extend(inequality);
    }
    prover.order(op, a, b, Wraps::ByProof).is_some_and(|goal| prover.prove(&goal, STEPS))
}

/// How an operation is shown not to wrap.
#[derive(Clone, Copy, PartialEq)]
enum Wraps {
    ByRange,
    ByProof,
}

struct Prover<'k, 'f> {
    known: &'k mut Knowledge<'f>,
    conditions: Vec<Affine>,
    effort: u32,
}

impl Prover<'_, '_> {
    /// `a op b` as an inequality.
    fn order(&mut self, op: CompareOp, a: Option<Value>, b: Value, wraps: Wraps) -> Option<Affine> {
        let gap = Affine::constant(-i64::from(op == CompareOp::Lt));
        let above = gap.plus(1, &self.form(b, wraps, DEPTH))?;
        above.plus(-1, &a.map(|a| self.form(a, wraps, DEPTH)).unwrap_or_default())
    }

    /// A form that equals `value` in exact arithmetic.
    fn form(&mut self, value: Value, wraps: Wraps, depth: u32) -> Affine {
        let value = self.known.unchecked(value);
        if let Some(number) = self.known.get(value).as_point().and_then(|it| it.try_into().ok()) {
            return Affine::constant(number);
        }
        let expanded = depth.checked_sub(1).and_then(|depth| self.expand(value, wraps, depth));
        expanded.unwrap_or(Affine { terms: smallvec![(value, 1)], constant: 0 })
    }

    /// The same in terms of its operands, if it is a sum or a cast that does not wrap.
    fn expand(&mut self, value: Value, wraps: Wraps, depth: u32) -> Option<Affine> {
        let function = self.known.function;
        let inst = function.producer(value)?;
        let shallow = match (&inst.op, &inst.operands[..]) {
            (Op::Cast(_), &[x]) if function.scalar(x).is_int() => Affine::of_value(function, x),
            _ => Affine::of_operation(function, inst)?,
        };
        // To wrap is to move by the size of the type, which the ranges may leave no room for.
        let whole = Interval::of(function.scalar(value));
        let both = self.extremes(&shallow).hull(self.known.get(value));
        let is_exact = both.high - both.low <= whole.high - whole.low;
        let mut form = Affine::constant(shallow.constant);
        for &(operand, factor) in &shallow.terms {
            form = form.plus(factor, &self.form(operand, wraps, depth))?;
        }
        let mut is_inside = |end: i128, sign: i64| {
            let end = Affine::constant(end.clamp(-FAR, FAR) as i64);
            let room = Affine::default().plus(sign, &form).and_then(|it| it.plus(-sign, &end));
            room.is_some_and(|it| self.prove(&it, if wraps == Wraps::ByProof { STEPS } else { 0 }))
        };
        (is_exact || (is_inside(whole.low, 1) && is_inside(whole.high, -1))).then_some(form)
    }

    fn extremes(&mut self, form: &Affine) -> Interval {
        form.extremes(|value| self.known.get(value))
    }

    /// Whether `goal` is never negative.
    fn prove(&mut self, goal: &Affine, steps: u32) -> bool {
        let range = self.extremes(goal);
        if range.low >= 0 || range.high < 0 || steps == 0 || self.effort == 0 {
            return range.low >= 0;
        }
        self.effort -= 1;
        goal.terms.iter().rev().any(|&(value, factor)| {
            let mut inequalities = self.definition(value);
            inequalities.extend(self.conditions.iter().cloned());
            let mut rests = inequalities.iter().filter_map(|it| eliminate(goal, it, value, factor));
            rests.any(|rest| self.prove(&rest, steps - 1))
                || self.by_cases(goal, value, factor, steps)
        })
    }

    /// The inequalities that follow from how `value` was made.
    fn definition(&mut self, value: Value) -> Vec<Affine> {
        let function = self.known.function;
        let Some((op, a, b)) = self.binary(value) else { return Vec::new() };
        let (least, divisor) = (self.known.get(a).low, self.known.get(b));
        let mut order = |op, a, b| self.order(op, Some(a), b, Wraps::ByRange);
        let found: SmallVec<[_; 2]> = match op {
            BinaryOp::Min => [a, b].map(|above| order(CompareOp::Le, value, above)).into(),
            BinaryOp::Max => [a, b].map(|below| order(CompareOp::Le, below, value)).into(),
            BinaryOp::Rem if divisor.low >= 0 && least >= 0 => {
                smallvec![order(CompareOp::Le, value, a), order(CompareOp::Lt, value, b)]
            }
            BinaryOp::Div | BinaryOp::Shr if least >= 0 => {
                let bits = function.scalar(a).bits();
                let size = match (op, divisor.as_point()) {
                    (BinaryOp::Div, Some(size @ 1..=0x7FFF_FFFF)) => size as i64,
                    (BinaryOp::Shr, Some(count @ 0..32)) => 1 << (count as u32 % bits),
                    _ => return Vec::new(),
                };
                let quotient = Affine::of_value(function, value);
                let remainder = self.form(a, Wraps::ByRange, DEPTH).plus(-size, &quotient);
                let rest =
                    remainder.as_ref().and_then(|it| Affine::constant(size - 1).plus(-1, it));
                smallvec![remainder, rest]
            }
            _ => SmallVec::new(),
        };
        found.into_iter().flatten().collect()
    }

    /// A minimum or a maximum is one of its operands, so a goal that holds of each holds of it.
    fn by_cases(&mut self, goal: &Affine, value: Value, factor: i64, steps: u32) -> bool {
        let wanted = if factor > 0 { BinaryOp::Min } else { BinaryOp::Max };
        let Some((_, a, b)) = self.binary(value).filter(|it| it.0 == wanted) else { return false };
        let others = goal.clone().plus(-factor, &Affine::of_value(self.known.function, value));
        [a, b].into_iter().all(|operand| {
            if self.known.get(operand).meet(self.known.get(value)).is_empty() {
                return true;
            }
            let form = self.form(operand, Wraps::ByRange, DEPTH);
            let case = others.clone().and_then(|others| others.plus(factor, &form));
            case.is_some_and(|case| self.prove(&case, steps - 1))
        })
    }

    fn binary(&self, value: Value) -> Option<(BinaryOp, Value, Value)> {
        let inst = self.known.function.producer(value)?;
        let (&Op::Binary(op), &[a, b]) = (&inst.op, &inst.operands[..]) else { return None };
        Some((op, a, b))
    }
}

/// What is left to prove of `goal`, where `value` has this `factor`, once `known` has cancelled that.
fn eliminate(goal: &Affine, known: &Affine, value: Value, factor: i64) -> Option<Affine> {
    let &(_, own) = known.terms.iter().find(|it| it.0 == value && (it.1 > 0) == (factor > 0))?;
    Affine::default().plus(own.abs(), goal)?.plus(-factor.abs(), known)
}
