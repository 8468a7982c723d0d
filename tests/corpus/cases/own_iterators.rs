//! `impl Iterator`, `IntoIterator` and `Sum` for one's own types.

use std::iter::Sum;

#[derive(Clone, Copy)]
struct Set(u32);

struct Members {
    left: u32,
}

impl Iterator for Members {
    type Item = usize;

    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        let lowest = self.left.trailing_zeros();
        self.left &= self.left - 1;
        Some(lowest as usize)
    }
}

impl IntoIterator for Set {
    type Item = usize;
    type IntoIter = Members;

    fn into_iter(self) -> Members {
        Members { left: self.0 }
    }
}

/// The differences between neighbours.
struct Deltas<I> {
    inner: I,
    previous: i32,
}

impl<I: Iterator<Item = i32>> Iterator for Deltas<I> {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        let value = self.inner.next()?;
        Some(value - std::mem::replace(&mut self.previous, value))
    }
}

impl Sum for Set {
    fn sum<I: Iterator<Item = Set>>(sets: I) -> Set {
        sets.fold(Set(0), |union, set| Set(union.0 | set.0))
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let set: Set = ints[..6].iter().map(|x| Set(1 << (x & 15))).sum();
    for member in set {
        out[member] = ints[member] as u32;
    }
    let deltas = Deltas { inner: set.into_iter().map(|member| ints[member]), previous: 0 };
    out[16] = deltas.skip(1).map(i32::abs).max().unwrap_or(0) as u32;
    out[17] = set.into_iter().position(|member| member > 7).unwrap_or(99) as u32;
}
