//! The transcendental functions to about 100 bits, as a reference for `f64`.
//!
//! Taylor series in pairs of floats. It shares no constant or method with the code that it judges.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::LazyLock;

use trilby_ir::{BinaryOp, Op, UnaryOp};

/// A number that is the sum of two floats, the second far the smaller.
#[derive(Clone, Copy)]
pub(crate) struct Pair(pub(crate) f64, pub(crate) f64);

impl From<f64> for Pair {
    fn from(x: f64) -> Pair {
        Pair(x, 0.0)
    }
}

fn sum(a: f64, b: f64) -> Pair {
    let (high, part) = (a + b, (a + b) - a);
    Pair(high, (a - (high - part)) + (b - part))
}

impl<T: Into<Pair>> Add<T> for Pair {
    type Output = Pair;

    fn add(self, other: T) -> Pair {
        let other = other.into();
        let high = sum(self.0, other.0);
        sum(high.0, high.1 + self.1 + other.1)
    }
}

impl<T: Into<Pair>> Sub<T> for Pair {
    type Output = Pair;

    fn sub(self, other: T) -> Pair {
        let other = other.into();
        self + Pair(-other.0, -other.1)
    }
}

impl<T: Into<Pair>> Mul<T> for Pair {
    type Output = Pair;

    fn mul(self, other: T) -> Pair {
        let other = other.into();
        let high = self.0 * other.0;
        sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

impl<T: Into<Pair>> Div<T> for Pair {
    type Output = Pair;

    fn div(self, other: T) -> Pair {
        let other = other.into();
        let high = self.0 / other.0;
        sum(high, (self - other * high).0 / other.0)
    }
}

/// `x * 2^exponent`.
pub(crate) fn scale(x: f64, exponent: i32) -> f64 {
    x * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

/// `1 + x / d(1) * (1 + x / d(2) * (...))`.
fn series(x: Pair, terms: u8, divisor: impl Fn(f64) -> f64) -> Pair {
    (1..=terms).rev().fold(1.0.into(), |rest, term| rest * x / divisor(term.into()) + 1.0)
}

/// `ln(x)`, for `x` from 1/2 to 2.
fn near_ln(x: f64) -> Pair {
    let s = sum(x, -1.0) / sum(x, 1.0);
    let term = |rest: Pair, k: u8| rest * s * s + Pair::from(2.0) / f64::from(2 * k + 1);
    (0..33).rev().fold(0.0.into(), term) * s
}

static LN_2: LazyLock<Pair> = LazyLock::new(|| near_ln(2.0));

fn ln(x: f64) -> Pair {
    let exponent = x.log2().round();
    *LN_2 * exponent + near_ln(scale(x, -exponent as i32))
}

fn exp(x: Pair) -> (Pair, i32) {
    let exponent = (x.0 / LN_2.0).round();
    (series(x - *LN_2 * exponent, 22, |k| k), exponent as i32)
}

fn tanh(x: f64) -> Pair {
    let doubled = Pair::from(2.0 * x.clamp(-50.0, 50.0));
    let (power, exponent) = exp(doubled);
    let less_one = if exponent == 0 {
        series(doubled, 22, |k| k + 1.0) * doubled
    } else {
        power * scale(1.0, exponent) - 1.0
    };
    less_one / (less_one + 2.0)
}

/// The bits of `1 / (2 pi)` after the point, in digits of 32. By Ramanujan, `16 / pi` is the sum of
/// `(42n + 5) * binomial(2n, n)^3 / 4096^n`.
static TURN: LazyLock<[u64; 42]> = LazyLock::new(|| {
    let (mut term, mut total) = ([0u64; 42], [0u64; 42]);
    term[0] = 1 << 27;
    for n in 0..230u64 {
        total.iter_mut().zip(term).for_each(|(total, digit)| *total += digit * (42 * n + 5));
        let (divisor, mut left) = (u128::from(512 * (n + 1).pow(3)), 0);
        for digit in &mut term {
            left = (left << 32) + u128::from(*digit) * u128::from((2 * n + 1).pow(3));
            (*digit, left) = ((left / divisor) as u64, left % divisor);
        }
    }
    for at in (1..42).rev() {
        total[at - 1] += total[at] >> 32;
    }
    total.map(|digit| digit & 0xFFFF_FFFF)
});

/// The first 128 bits of the fraction of `2^exponent / (2 pi)`.
fn turns_in(exponent: i32) -> u128 {
    let (first, shift) = (exponent.div_euclid(32), exponent.rem_euclid(32));
    let digit = |at: i32| usize::try_from(first + at).map_or(0, |at| u128::from(TURN[at]));
    (0..4).fold(0, |bits, at| bits << 32 | digit(at)) << shift | digit(4) >> (32 - shift)
}

fn sin_cos(x: f64) -> (Pair, Pair) {
    let (mut r, mut quadrant) = (Pair::from(x.abs()), 0);
    if r.0 > 0.75 {
        let (bits, exponent) = (r.0.to_bits() | 1 << 52, (r.0.to_bits() >> 52) as i32 - 1075);
        let parts = (0..53).filter(|bit| bits >> bit & 1 == 1).map(|bit| turns_in(exponent + bit));
        let turns = parts.fold(0, u128::wrapping_add);
        let rest = (turns << 2) as i128;
        let quarter_turn = Pair(std::f64::consts::FRAC_PI_2, std::f64::consts::FRAC_PI_2.cos());
        r = Pair(rest as f64, (rest - rest as f64 as i128) as f64)
            * scale(1.0, -128)
            * quarter_turn;
        quadrant = turns.wrapping_add(1 << 125) >> 126;
    }
    let sin = series(r * r, 14, |k| -2.0 * k * (2.0 * k + 1.0)) * r;
    let cos = series(r * r, 14, |k| -2.0 * k * (2.0 * k - 1.0));
    let (sin, cos) = (0..quadrant).fold((sin, cos), |(sin, cos), _| (cos, sin * -1.0));
    (sin * x.signum(), cos)
}

/// Corrects the host's angle by the tangent of what it misses.
fn atan2(y: f64, x: f64) -> Pair {
    let exponent = 500 - y.abs().max(x.abs()).log2() as i32;
    let (angle, y, x) = (y.atan2(x), scale(y, exponent), scale(x, exponent));
    let (sin, cos) = sin_cos(angle);
    (cos * y - sin * x) / (cos * x + sin * y) + angle
}

/// The value of a function, as a pair times two to a power. The operands and the result are finite,
/// and not 0.
pub(crate) fn eval(op: &Op, x: f64, y: f64) -> (Pair, i32) {
    let unscaled = match op {
        Op::Unary(UnaryOp::Exp) => return exp(x.into()),
        Op::Unary(UnaryOp::Exp2) => return exp(*LN_2 * x),
        Op::Binary(BinaryOp::Powf) => {
            let (size, exponent) = exp(ln(x.abs()) * y);
            return (size * x.powf(y).signum(), exponent);
        }
        Op::Unary(UnaryOp::Ln) => ln(x),
        Op::Unary(UnaryOp::Log2) => ln(x) / *LN_2,
        Op::Unary(UnaryOp::Sin) => sin_cos(x).0,
        Op::Unary(UnaryOp::Cos) => sin_cos(x).1,
        Op::Unary(UnaryOp::Tan) => sin_cos(x).0 / sin_cos(x).1,
        Op::Unary(UnaryOp::Tanh) => tanh(x),
        Op::Binary(BinaryOp::Atan2) => atan2(x, y),
        _ => unreachable!("{op:?} is exact"),
    };
    (unscaled, 0)
}
