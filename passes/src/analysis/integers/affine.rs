//! Affine forms: integers as a constant plus multiples of other values.

use smallvec::{SmallVec, smallvec};
use trilby_ir::{
    BinaryOp, Builtin, Constant, Cursor, Function, InstData, Op, Scalar, UnaryOp, Value,
};

use super::Interval;

/// A longer sum is not followed, so that the analysis stays linear in time.
const MAX_TERMS: usize = 6;
/// Nor is one with a larger factor, so that the extremes of any form fit an `i128`.
const MAX_FACTOR: u64 = 1 << 40;

/// Values and their factors, in the order of the values. No factor is 0.
pub type Terms = SmallVec<[(Value, i64); 4]>;

/// `constant + factor * value + ..`. The values are integers, which may differ in type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Affine {
    /// The part that is not constant.
    pub terms: Terms,
    /// The rest.
    pub constant: i64,
}

impl Affine {
    /// A form without terms.
    pub fn constant(constant: i64) -> Affine {
        Affine { terms: Terms::new(), constant }
    }

    /// `value` itself. A large unsigned constant becomes the negative one that has its bits.
    pub fn of_value(function: &Function, value: Value) -> Affine {
        match function.as_int(value) {
            Some(known) => Affine::constant(known as i64).wrapped(function.scalar(value)),
            None => Affine { terms: smallvec![(value, 1)], constant: 0 },
        }
    }

    /// Its range in exact arithmetic, given the `range` of each value in it.
    pub(super) fn extremes(&self, mut range: impl FnMut(Value) -> Interval) -> Interval {
        let term = |&(value, factor): &(Value, i64)| range(value).scaled(factor.into());
        self.terms.iter().map(term).fold(Interval::point(self.constant.into()), Interval::plus)
    }

    /// The transfer function: the result of `inst` as a form in its operands, if it is one. The
    /// two are equal in the wrapping arithmetic of the result's type.
    pub fn of_operation(function: &Function, inst: &InstData) -> Option<Affine> {
        let ty = function.ty(*inst.results.first()?).as_scalar().filter(|ty| ty.is_int())?;
        let (of, zero) = (|value| Affine::of_value(function, value), Affine::default());
        let known = |value| function.as_int(value).map(|_| of(value).constant);
        let form = match (&inst.op, &inst.operands[..]) {
            (Op::Unary(UnaryOp::Neg), &[x]) => zero.plus(-1, &of(x)),
            (Op::Unary(UnaryOp::Not), &[x]) => Affine::constant(-1).plus(-1, &of(x)),
            (Op::Binary(BinaryOp::Add), &[a, b]) => of(a).plus(1, &of(b)),
            (Op::Binary(BinaryOp::Sub), &[a, b]) => of(a).plus(-1, &of(b)),
            (Op::Binary(BinaryOp::Mul), &[a, b]) => match known(a) {
                Some(factor) => zero.plus(factor, &of(b)),
                None => zero.plus(known(b)?, &of(a)),
            },
            (Op::Binary(BinaryOp::Shl), &[a, count]) => {
                zero.plus(1 << (known(count)? as u32 % ty.bits()), &of(a))
            }
            _ => None,
        };
        Some(form?.wrapped(ty))
    }

    /// `self + factor * other` in exact arithmetic, unless that is too long or too large.
    pub fn plus(mut self, factor: i64, other: &Affine) -> Option<Affine> {
        let add = |sum: i64, part: i64| sum.checked_add(part.checked_mul(factor)?);
        self.constant = add(self.constant, other.constant)?;
        for &(value, part) in &other.terms {
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => self.terms[at].1 = add(self.terms[at].1, part)?,
                Err(at) => self.terms.insert(at, (value, add(0, part)?)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        let is_small = self.terms.iter().all(|term| term.1.unsigned_abs() <= MAX_FACTOR);
        (is_small && self.terms.len() <= MAX_TERMS).then_some(self)
    }

    /// The form with the smallest numbers that equals it in the wrapping arithmetic of `ty`.
    pub fn wrapped(mut self, ty: Scalar) -> Affine {
        let wrap = |number: i64| Constant::int(ty.signed(), number.into()).as_int() as i64;
        self.constant = wrap(self.constant);
        self.terms.iter_mut().for_each(|term| term.1 = wrap(term.1));
        self.terms.retain(|term| term.1 != 0);
        self
    }

    /// The value and the constant, if it is `value + constant`.
    pub fn as_offset(&self) -> Option<(Value, i64)> {
        if let [(value, 1)] = self.terms[..] { Some((value, self.constant)) } else { None }
    }

    /// The axes of the work-item in it, each with its factor.
    pub fn axes(&self, function: &Function) -> SmallVec<[(usize, i64); 3]> {
        let term = |&(value, factor)| Some((axis_of(function, value)?, factor));
        self.terms.iter().filter_map(term).collect()
    }

    /// Computes it as a `ty`: the terms in order, and then the constant. So forms that differ only
    /// in their constants share all but the last addition. `fold` removes what is trivial.
    pub fn emit(&self, cursor: &mut Cursor, ty: Scalar) -> Value {
        let mut sum = cursor.int(ty, 0);
        for &(value, factor) in &self.terms {
            let value = cursor.cast(value, ty);
            let term = cursor.binary_int(BinaryOp::Mul, value, factor.into());
            sum = cursor.binary(BinaryOp::Add, sum, term);
        }
        cursor.binary_int(BinaryOp::Add, sum, self.constant.into())
    }
}

/// The axis along which `value` is the work-item's position, if it is that.
pub(super) fn axis_of(function: &Function, value: Value) -> Option<usize> {
    let Op::Context(Builtin::Item, axis) = function.producer(value)?.op else { return None };
    Some(axis as usize)
}
