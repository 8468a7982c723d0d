//! `PartialEq` and `Ord` written out, and the methods of `Ordering`: fractions.

use std::cmp::Ordering;

/// The denominator is positive.
#[derive(Clone, Copy)]
struct Ratio {
    numerator: i32,
    denominator: i32,
}

impl PartialEq for Ratio {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ratio {}

impl PartialOrd for Ratio {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Ratio {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numerator * other.denominator).cmp(&(other.numerator * self.denominator))
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let a = Ratio { numerator: ints[0] / 20, denominator: (ints[1] & 3) + 1 };
    let b = Ratio { numerator: ints[2] / 20, denominator: (ints[3] & 3) + 1 };
    out[0] = (a != b) as u32 + 2 * (a >= b) as u32;
    // Of two that are equal, `max` gives the second and `min` the first.
    out[1] = a.max(b).denominator as u32;
    out[2] = a.min(b).denominator as u32;
    out[3] = a.cmp(&b).then(a.denominator.cmp(&b.denominator).reverse()) as i32 as u32;
    out[4] = a.cmp(&b).then_with(|| ints[4].cmp(&ints[5])).is_lt() as u32;
}
