//! 32-bit integers as sums of multiples of other values.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trilby_ir::{BinaryOp, Builtin, Cursor, Function, InstData, Op, Scalar, UnaryOp, Value};

use super::extent::Bounds;

/// A longer sum, or one with a larger factor, is not followed.
const MAX_TERMS: usize = 6;
const MAX_FACTOR: u64 = 1 << 40;

/// Values and their factors, in the order of the values.
pub(super) type Terms = SmallVec<[(Value, i64); 4]>;

/// A sum that equals a value, but for a multiple of 2^32.
#[derive(Clone, Debug, Default)]
pub(super) struct Linear {
    pub(super) terms: Terms,
    pub(super) constant: i64,
}

impl Linear {
    /// `self + factor * other`.
    pub(super) fn plus(mut self, factor: i64, other: &Linear) -> Option<Linear> {
        let add = |sum: i64, part: i64| {
            sum.checked_add(part.checked_mul(factor)?)
                .filter(|sum| sum.unsigned_abs() <= MAX_FACTOR)
        };
        self.constant = add(self.constant, other.constant)?;
        for &(value, part) in &other.terms {
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => self.terms[at].1 = add(self.terms[at].1, part)?,
                Err(at) => self.terms.insert(at, (value, add(0, part)?)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        (self.terms.len() <= MAX_TERMS).then_some(self)
    }

    /// The axes of the work-item in it, each with its factor.
    pub(super) fn axes(&self, function: &Function) -> SmallVec<[(usize, i64); 3]> {
        let term = |&(value, factor)| Some((axis_of(function, value)?, factor));
        self.terms.iter().filter_map(term).collect()
    }
}

/// Computes a sum of terms as `i32`.
pub(super) fn emit(cursor: &mut Cursor, terms: &[(Value, i64)]) -> Value {
    let mut sum = cursor.constant(0);
    for &(value, factor) in terms {
        let value = cursor.cast(value, Scalar::I32);
        let term = cursor.binary_int(BinaryOp::Mul, value, factor.into());
        sum = cursor.binary(BinaryOp::Add, sum, term);
    }
    sum
}

fn axis_of(function: &Function, value: Value) -> Option<usize> {
    let Op::Context(Builtin::Item, axis) = function.producer(value)?.op else { return None };
    Some(axis as usize)
}

pub(super) fn is_word(function: &Function, value: Value) -> bool {
    matches!(function.ty(value).as_scalar(), Some(Scalar::I32 | Scalar::U32))
}

/// The sums of a function's values.
pub(super) struct Sums {
    /// The work-items that run.
    pub(super) items: Bounds,
    sums: FxHashMap<Value, Linear>,
    counters: FxHashMap<Value, (i128, i128)>,
}

impl Sums {
    pub(super) fn new(items: Bounds) -> Sums {
        Sums { items, sums: FxHashMap::default(), counters: FxHashMap::default() }
    }

    /// Those of all of `function`.
    pub(super) fn of(function: &Function, items: Bounds) -> Sums {
        let mut sums = Sums::new(items);
        function.insts().for_each(|inst| sums.note(function, inst));
        sums
    }

    pub(super) fn get(&self, function: &Function, value: Value) -> Linear {
        match (function.as_int(value), self.sums.get(&value)) {
            (Some(constant), _) => {
                Linear { terms: Terms::new(), constant: (constant as i32).into() }
            }
            (None, Some(sum)) => sum.clone(),
            (None, None) => Linear { terms: smallvec![(value, 1)], constant: 0 },
        }
    }

    /// The sum for `value`, if it is certain that nothing has wrapped.
    pub(super) fn exact(&self, function: &Function, value: Value) -> Option<Linear> {
        let sum = is_word(function, value).then(|| self.get(function, value))?;
        let ((low, high), (least, greatest)) =
            (self.extremes(function, &sum), function.scalar(value).range());
        (least <= low && high <= greatest).then_some(sum)
    }

    pub(super) fn extremes(&self, function: &Function, sum: &Linear) -> (i128, i128) {
        let constant = i128::from(sum.constant);
        sum.terms.iter().fold((constant, constant), |(low, high), &(value, factor)| {
            let (first, last) = match (axis_of(function, value), self.counters.get(&value)) {
                (Some(axis), _) => {
                    (self.items[axis].start.into(), i128::from(self.items[axis].end) - 1)
                }
                (None, Some(&counted)) => counted,
                (None, None) => function.scalar(value).range(),
            };
            let [first, last] = [first, last].map(|end| end * i128::from(factor));
            (low + first.min(last), high + first.max(last))
        })
    }

    /// Takes in the next instruction.
    pub(super) fn note(&mut self, function: &Function, inst: &InstData) {
        if let Op::For { body, .. } = inst.op {
            let bound = |at: usize| {
                Some(self.extremes(function, &self.exact(function, inst.operands[at])?))
            };
            if let Some(((low, _), (_, end))) = bound(0).zip(bound(1)) {
                self.counters.insert(function[body].params[0], (low, low.max(end - 1)));
            }
        } else if let [result] = inst.results[..]
            && inst.operands.iter().chain([&result]).all(|&value| is_word(function, value))
            && let Some(sum) = self.combine(function, inst)
        {
            self.sums.insert(result, sum);
        }
    }

    fn combine(&self, function: &Function, inst: &InstData) -> Option<Linear> {
        let (of, zero) = (|at: usize| self.get(function, inst.operands[at]), Linear::default());
        let constant =
            |at: usize| Some(of(at)).filter(|sum| sum.terms.is_empty()).map(|sum| sum.constant);
        match inst.op {
            Op::Cast(_) => Some(of(0)),
            Op::Unary(UnaryOp::Neg) => zero.plus(-1, &of(0)),
            Op::Binary(BinaryOp::Add) => of(0).plus(1, &of(1)),
            Op::Binary(BinaryOp::Sub) => of(0).plus(-1, &of(1)),
            Op::Binary(BinaryOp::Shl) => zero.plus(1 << (constant(1)? & 31), &of(0)),
            Op::Binary(BinaryOp::Mul) => match constant(0) {
                Some(factor) => zero.plus(factor, &of(1)),
                None => zero.plus(constant(1)?, &of(0)),
            },
            _ => None,
        }
    }
}
