//! Interval arithmetic: on the least and the greatest value of an integer or a `bool`.
//!
//! Bounds are computed exactly, in `i128`. A result that may not fit its type may have wrapped,
//! and is then anything of that type.

use std::ops::Range;

use trilby_ir::{BinaryOp, CompareOp, Constant, Op, Scalar, UnaryOp, eval};

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    /// The least.
    pub low: i128,
    /// The greatest.
    pub high: i128,
}

impl Interval {
    /// The numbers from `low` to `high`.
    pub const fn new(low: i128, high: i128) -> Interval {
        Interval { low, high }
    }

    /// One number.
    pub const fn point(value: i128) -> Interval {
        Interval::new(value, value)
    }

    /// Every value of `ty`.
    pub const fn of(ty: Scalar) -> Interval {
        Interval::new(ty.range().0, ty.range().1)
    }

    /// The positions of some work-items along an axis.
    pub(crate) fn of_items(items: &Range<u32>) -> Interval {
        Interval::new(items.start.into(), i128::from(items.end) - 1)
    }

    /// Its number, if it has just one.
    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether it holds no number.
    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// Whether it holds all of `other`.
    pub fn covers(self, other: Interval) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The numbers in both.
    pub fn meet(self, other: Interval) -> Interval {
        Interval::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The least interval that covers both.
    pub fn hull(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The exact sums.
    pub fn plus(self, other: Interval) -> Interval {
        Interval::new(self.low + other.low, self.high + other.high)
    }

    /// The exact differences.
    pub fn minus(self, other: Interval) -> Interval {
        Interval::new(self.low - other.high, self.high - other.low)
    }

    /// The exact multiples.
    pub fn scaled(self, factor: i128) -> Interval {
        self.corners(Interval::point(factor), i128::saturating_mul)
    }

    /// What these exact results are once they are a `ty`.
    pub fn wrapped(self, ty: Scalar) -> Interval {
        if Interval::of(ty).covers(self) { self } else { Interval::of(ty) }
    }

    fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    /// The results of a function that only rises or only falls in each operand.
    fn corners(self, other: Interval, function: impl Fn(i128, i128) -> i128) -> Interval {
        let side = |a| {
            Interval::point(function(a, other.low)).hull(Interval::point(function(a, other.high)))
        };
        side(self.low).hull(side(self.high))
    }
}

/// The transfer function: the results, of type `result`, of `op` on integers or `bool`s
/// of these types and ranges.
pub fn evaluate(op: &Op, operands: &[(Scalar, Interval)], result: Scalar) -> Interval {
    let points = operands.iter().map(|&(ty, bounds)| Some(Constant::int(ty, bounds.as_point()?)));
    let points: Option<smallvec::SmallVec<[Constant; 3]>> = points.collect();
    if let Some(exact) = points.and_then(|points| eval::fold(op, &points)) {
        return Interval::point(exact.as_int());
    }
    let exact = match (op, operands) {
        (&Op::Unary(op), &[(ty, x)]) => unary(op, ty, x),
        (&Op::Binary(op), &[(ty, a), (_, b)]) => binary(op, ty, a, b),
        (&Op::Compare(op), &[(_, a), (_, b)]) => {
            compare(op, a, b).map(|truth| Interval::point(truth.into()))
        }
        (Op::Cast(_), &[(_, x)]) => Some(x),
        (Op::Select, &[_, (_, a), (_, b)]) => Some(a.hull(b)),
        (Op::Clamp, &[(_, x), (_, low), (_, high)]) if low.high <= high.low => {
            Some(x.corners(low, i128::max).corners(high, i128::min))
        }
        // A GPU runs on after the check has failed, and then gives either bound.
        (Op::Clamp, &[_, (_, low), (_, high)]) => Some(low.hull(high)),
        _ => None,
    };
    exact.map_or(Interval::of(result), |exact| exact.wrapped(result))
}

fn unary(op: UnaryOp, ty: Scalar, x: Interval) -> Option<Interval> {
    Some(match op {
        UnaryOp::Neg => Interval::point(0).minus(x),
        UnaryOp::Not => Interval::point(Constant::int(ty, -1).as_int()).minus(x),
        UnaryOp::Abs => Interval::new(x.low.max(-x.high).max(0), x.magnitude()),
        UnaryOp::Signum => Interval::new(x.low.signum(), x.high.signum()),
        UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => {
            Interval::new(0, ty.bits().into())
        }
        _ => return None,
    })
}

fn binary(op: BinaryOp, ty: Scalar, a: Interval, b: Interval) -> Option<Interval> {
    let is_count = Interval::new(0, i128::from(ty.bits()) - 1).covers(b);
    let has_one_sign = b.low > 0 || b.high < 0;
    let largest_remainder = (b.magnitude() - 1).max(0);
    let saturated =
        |exact: Interval| exact.corners(exact, |x, _| x.clamp(ty.range().0, ty.range().1));
    let all_bits = |x: i128| (x as u128 + 1).next_power_of_two() as i128 - 1;
    Some(match op {
        BinaryOp::Add => a.plus(b),
        BinaryOp::Sub => a.minus(b),
        BinaryOp::Mul => a.corners(b, i128::saturating_mul),
        BinaryOp::Div if has_one_sign => a.corners(b, |a, b| a / b),
        BinaryOp::DivEuclid if b.low > 0 => a.corners(b, i128::div_euclid),
        BinaryOp::Div if a.low >= 0 && b.low >= 0 => Interval::new(0, a.high),
        // Within one period, a remainder rises with its dividend.
        BinaryOp::Rem | BinaryOp::RemEuclid
            if let Some(period @ 1..) = b.as_point()
                && (a.low >= 0 && a.low / period == a.high / period) =>
        {
            Interval::new(a.low % period, a.high % period)
        }
        BinaryOp::Rem => {
            Interval::new(a.low.clamp(-largest_remainder, 0), a.high.clamp(0, largest_remainder))
        }
        BinaryOp::RemEuclid => Interval::new(
            0,
            if a.low >= 0 { a.high.min(largest_remainder) } else { largest_remainder },
        ),
        BinaryOp::And => {
            Interval::new(0, [a, b].iter().filter(|x| x.low >= 0).map(|x| x.high).min()?)
        }
        BinaryOp::Or if a.low >= 0 && b.low >= 0 => {
            Interval::new(a.low.max(b.low), all_bits(a.high.max(b.high)).min(a.high + b.high))
        }
        BinaryOp::Xor if a.low >= 0 && b.low >= 0 => Interval::new(0, all_bits(a.high.max(b.high))),
        BinaryOp::Shl if is_count => a.corners(b, |a, b| a.saturating_mul(1 << b)),
        BinaryOp::Shr if is_count => a.corners(b, |a, b| a >> b),
        BinaryOp::Shr => a.hull(Interval::point(0)),
        BinaryOp::Min => a.corners(b, i128::min),
        BinaryOp::Max => a.corners(b, i128::max),
        BinaryOp::SaturatingAdd => saturated(a.plus(b)),
        BinaryOp::SaturatingSub => saturated(a.minus(b)),
        _ => return None,
    })
}

/// The outcome of `a op b`, if it is always the same.
pub fn compare(op: CompareOp, a: Interval, b: Interval) -> Option<bool> {
    let can_be = |op| !restrict(op, a, b).is_empty();
    (!can_be(op) || !can_be(op.negated())).then(|| can_be(op))
}

/// The numbers of `a` for which `a op b` can hold.
pub fn restrict(op: CompareOp, a: Interval, b: Interval) -> Interval {
    let excluded = |end: i128| i128::from(b.as_point() == Some(end));
    a.meet(match op {
        CompareOp::Eq => b,
        CompareOp::Ne => Interval::new(a.low + excluded(a.low), a.high - excluded(a.high)),
        CompareOp::Lt => Interval::new(a.low, b.high - 1),
        CompareOp::Le => Interval::new(a.low, b.high),
        CompareOp::Gt => Interval::new(b.low + 1, a.high),
        CompareOp::Ge => Interval::new(b.low, a.high),
    })
}
