use std::cmp::Ordering;
use std::fmt::Display;
use std::hash::Hash;
use std::iter::{Product, repeat_n};

#[derive(Clone, Copy)]
struct Wrapped(u32);

impl Product for Wrapped {
    fn product<I: Iterator<Item = Wrapped>>(factors: I) -> Wrapped {
        Wrapped(factors.fold(1, |all, factor| all.wrapping_mul(factor.0)))
    }
}

struct Countdown(usize);

impl Iterator for Countdown {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0, Some(self.0))
    }
}

impl ExactSizeIterator for Countdown {}

/// Only its first part is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry([i32; 2]);

impl Ord for Entry {
    fn cmp(&self, other: &Entry) -> Ordering {
        self.0[0].cmp(&other.0[0])
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Entry) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<'a> IntoIterator for &'a Entry {
    type Item = &'a i32;
    type IntoIter = std::slice::Iter<'a, i32>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

trait Signed {
    fn signum(&self) -> i32;
}

impl Signed for i32 {
    fn signum(&self) -> i32 {
        self * 7
    }
}

fn middle<T: Display + Hash + Send + Sync, I>(mut items: I) -> Option<T>
where
    I: DoubleEndedIterator<Item = T> + ExactSizeIterator,
{
    while items.len() > 2 {
        drop((items.next(), items.next_back()));
    }
    items.next()
}

fn digest(all: &[i32]) -> u32 {
    all.iter().rfold(0, |all: u32, &n| all.wrapping_mul(31).wrapping_add(n as u32))
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let (mut own, mut next) = ([0; 7], ints[0]);
    own.as_mut_slice().clone_from_slice(&ints[..7]);
    own.chunks_exact_mut(4).into_remainder().fill_with(|| {
        next += 3;
        next
    });
    if let Some((first, rest)) = own.split_first_mut()
        && let Some((last, _)) = rest.split_last_mut()
    {
        std::mem::swap(first, last);
    }
    out[0] = digest(&own);
    own.sort_unstable_by_key(|n| -n);
    out[1] = digest(&own);
    out[2] = own.binary_search_by(|n| ints[1].cmp(n)).is_err_and(|at| at > 2) as u32;
    out[3] = own.binary_search_by_key(&0, |n| -2 * n + 1).unwrap_or_else(|at| at) as u32;

    let mut seen = 0;
    let mut found = ints.iter().copied().inspect(|_| seen += 1).rfind(|n| n % 5 == 0);
    out[4] = found.ok_or_else(|| seen * 2).unwrap_or_else(|count| count) as u32;
    *found.insert(seen) += 1;
    out[5] = found.unwrap() as u32;

    let mut rest = ints.iter().peekable();
    while let Some(n) = rest.next_if(|n| **n < 20) {
        out[6] += n.unsigned_abs();
    }
    out[7] = middle(rest).map_or(0, |&n| n as u32);
    out[8] = repeat_n(Wrapped(ints[2] as u32), (ints[3] & 7) as usize).product::<Wrapped>().0;
    out[9] = ints.iter().skip((ints[4] & 31) as usize).size_hint().0 as u32;
    out[10] = (0..ints[5]).size_hint().1.unwrap_or(99) as u32;
    out[11] = Countdown((ints[6] & 7) as usize).skip(2).len() as u32;
    out[12] = ints.iter().map(|n| n.signum() + (*n).signum()).sum::<i32>() as u32;
    out[13] = *ints.iter().reduce(|a, b| a.max(b)).unwrap() as u32;
    for n in &Entry([ints[7] % 3, 100]).clamp(Entry([-1, 200]), Entry([1, 300])) {
        out[14] = out[14].wrapping_add(*n as u32);
    }

    let scale = |n: i32| 2 * n;
    out[15] = {
        fn scale(n: i32) -> i32 {
            3 * n
        }
        scale(ints[8]) as u32
    } ^ scale(ints[9]) as u32;
}
