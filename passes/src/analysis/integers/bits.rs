//! Known bits: which bits of an integer or a `bool` are always 0, and which always 1.
//!
//! They say what a range cannot, such as that an address is a multiple of 16. Wrapping changes
//! only high bits, so the low ones stay known even where a range is lost.

use trilby_ir::{BinaryOp, Op, Scalar, UnaryOp};

use super::interval::Interval;

/// The bits of a number, which has been extended to 64 as the sign of its type says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    /// The bits that are always 1.
    ones: u64,
    /// The bits that may be either. The rest are always 0.
    unknown: u64,
}

impl KnownBits {
    /// Nothing is known.
    pub const ANY: KnownBits = KnownBits { ones: 0, unknown: u64::MAX };

    fn new(ones: u64, unknown: u64) -> KnownBits {
        KnownBits { ones: ones & !unknown, unknown }
    }

    /// Those of one number.
    pub fn point(number: i128) -> KnownBits {
        KnownBits::new(number as u64, 0)
    }

    /// The leading bits that all numbers of `range` share.
    pub fn of_range(range: Interval) -> KnownBits {
        let differing = (range.low ^ range.high) as u64;
        KnownBits::new(range.low as u64, u64::MAX.unbounded_shr(differing.leading_zeros()))
    }

    /// The least and the greatest `ty` that has these bits.
    pub fn range(self, ty: Scalar) -> Interval {
        let KnownBits { ones, unknown } = self.wrapped(ty);
        match ty.is_signed() {
            true if unknown.leading_zeros() == 0 => Interval::of(ty),
            true => Interval::new((ones as i64).into(), ((ones | unknown) as i64).into()),
            false => Interval::new(ones.into(), (ones | unknown).into()),
        }
    }

    /// Whether `number` has these bits.
    pub fn admits(self, number: i128) -> bool {
        number as u64 & !self.unknown == self.ones
    }

    /// How many low bits are always 0.
    pub fn trailing_zeros(self) -> u32 {
        (self.ones | self.unknown).trailing_zeros()
    }

    /// Only its lowest `count` bits.
    pub fn lowest(self, count: u32) -> KnownBits {
        KnownBits::new(self.ones, self.unknown | u64::MAX.unbounded_shl(count))
    }

    /// What is known of a number that has both sets of bits.
    pub fn meet(self, other: KnownBits) -> KnownBits {
        KnownBits::new(self.ones | other.ones, self.unknown & other.unknown)
    }

    /// What is known of a number that has either.
    pub fn join(self, other: KnownBits) -> KnownBits {
        KnownBits::new(self.ones, self.unknown | other.unknown | (self.ones ^ other.ones))
    }

    /// What is left of these bits once they are a `ty`.
    pub fn wrapped(self, ty: Scalar) -> KnownBits {
        let spare = u64::BITS - ty.bits();
        self.shifted_left(spare).shifted_right(spare, ty)
    }

    fn as_point(self) -> Option<u64> {
        (self.unknown == 0).then_some(self.ones)
    }

    fn inverted(self) -> KnownBits {
        KnownBits::new(!self.ones, self.unknown)
    }

    fn and(self, other: KnownBits) -> KnownBits {
        let (ones, possible) = (self.ones & other.ones, |x: KnownBits| x.ones | x.unknown);
        KnownBits::new(ones, possible(self) & possible(other) & !ones)
    }

    fn shifted_left(self, count: u32) -> KnownBits {
        KnownBits::new(self.ones << count, self.unknown << count)
    }

    fn shifted_right(self, count: u32, ty: Scalar) -> KnownBits {
        let shift = |x: u64| if ty.is_signed() { (x as i64 >> count) as u64 } else { x >> count };
        KnownBits::new(shift(self.ones), shift(self.unknown))
    }

    /// A carry is known where it is the same with all unknown bits clear as with all set.
    fn plus(self, other: KnownBits) -> KnownBits {
        let least = self.ones.wrapping_add(other.ones);
        let greatest = least.wrapping_add(self.unknown).wrapping_add(other.unknown);
        KnownBits::new(least, (least ^ greatest) | self.unknown | other.unknown)
    }

    fn negated(self) -> KnownBits {
        self.inverted().plus(KnownBits::point(1))
    }

    /// What is unknown in one factor starts higher up by the other's trailing zeros.
    fn times(self, other: KnownBits) -> KnownBits {
        let known = |a: KnownBits, b: KnownBits| a.unknown.trailing_zeros() + b.trailing_zeros();
        let product = KnownBits::new(self.ones.wrapping_mul(other.ones), 0);
        product.lowest(known(self, other).min(known(other, self)))
    }
}

/// The transfer function: the bits of the result, of type `ty`, of `op` on integers or `bool`s.
pub fn evaluate(op: &Op, operands: &[KnownBits], ty: Scalar) -> KnownBits {
    let bits = match (op, operands) {
        (Op::Unary(UnaryOp::Not), &[x]) => Some(x.inverted()),
        (Op::Unary(UnaryOp::Neg), &[x]) => Some(x.negated()),
        (&Op::Binary(op), &[a, b]) => binary(op, ty, a, b),
        (Op::Cast(_), &[x]) => Some(x),
        (Op::Select, &[_, a, b]) => Some(a.join(b)),
        _ => None,
    };
    bits.unwrap_or(KnownBits::ANY).wrapped(ty)
}

fn binary(op: BinaryOp, ty: Scalar, a: KnownBits, b: KnownBits) -> Option<KnownBits> {
    let count = b.as_point().map(|count| count as u32 % ty.bits());
    Some(match op {
        BinaryOp::Add => a.plus(b),
        BinaryOp::Sub => a.plus(b.negated()),
        BinaryOp::Mul => a.times(b),
        BinaryOp::And => a.and(b),
        BinaryOp::Or => a.inverted().and(b.inverted()).inverted(),
        BinaryOp::Xor => KnownBits::new(a.ones ^ b.ones, a.unknown | b.unknown),
        BinaryOp::Shl => a.shifted_left(count?),
        BinaryOp::Shr => a.shifted_right(count?, ty),
        BinaryOp::Min | BinaryOp::Max => a.join(b),
        // Without a remainder, a division by a power of two is a shift whatever the sign.
        BinaryOp::Div => {
            let power = b.as_point().filter(|&by| by.is_power_of_two() && by as i64 > 0)?.ilog2();
            (a.trailing_zeros() >= power).then(|| a.shifted_right(power, ty))?
        }
        _ => return None,
    })
}
