//! A value for each bit of an origin, kept as runs of equal ones.
//!
//! So its size follows the number of accesses that left different values, and not their width: a
//! work-item that sets a word costs one run, whether it stores the word, its bytes or its bits.

use std::collections::TryReserveError;
use std::ops::Range;

use smallvec::SmallVec;

/// The bits of an origin that one page stands for. No scalar crosses the end of a page.
const PAGE_BITS: u64 = 1 << 12;

/// The first bit of a run on its page, and the value from there on.
type Run<T> = (u16, T);

#[derive(Default)]
pub(super) struct Shadow<T> {
    /// The runs of each page, in order. The bits before the first have the default value.
    pages: Vec<Vec<Run<T>>>,
}

impl<T: Copy + Default + PartialEq> Shadow<T> {
    /// Whether nothing has been set.
    pub(super) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The runs within `bits`, which are on one page.
    pub(super) fn runs(&self, bits: Range<u64>) -> impl Iterator<Item = (Range<u64>, T)> {
        let (number, base) = page_of(bits.start);
        let page = self.pages.get(number).map_or(&[][..], Vec::as_slice);
        let (before, after) = split(page, bits.start - base);
        let (mut start, mut value, mut later) = (bits.start, last_value(before), after.iter());
        std::iter::from_fn(move || {
            let next = later.next().map(|&(first, value)| (base + u64::from(first), value));
            let (end, next_value) = next.unwrap_or((bits.end, value));
            let run = (start..end.min(bits.end), value);
            (start, value) = (end, next_value);
            (!run.0.is_empty()).then_some(run)
        })
    }

    /// Sets `bits`, which are on one page.
    pub(super) fn set(&mut self, bits: Range<u64>, value: T) -> Result<(), TryReserveError> {
        let (number, base) = page_of(bits.start);
        if self.pages.len() <= number {
            self.pages.try_reserve(number + 1 - self.pages.len())?;
            self.pages.resize_with(number + 1, Vec::new);
        }
        let (page, start, end) = (&mut self.pages[number], bits.start - base, bits.end - base);
        let first = page.partition_point(|&(first, _)| u64::from(first) < start);
        let (through_end, _) = split(page, end);
        let (replaced, resumed) = (first..through_end.len(), last_value(through_end));

        let mut runs = SmallVec::<[_; 2]>::new();
        runs.extend((last_value(&page[..first]) != value).then_some((start as u16, value)));
        runs.extend((end < PAGE_BITS && resumed != value).then_some((end as u16, resumed)));
        page.try_reserve(runs.len().saturating_sub(replaced.len()))?;
        page.splice(replaced, runs);
        Ok(())
    }
}

/// The number of the page that has `bit`, and that page's first bit.
fn page_of(bit: u64) -> (usize, u64) {
    ((bit / PAGE_BITS) as usize, bit - bit % PAGE_BITS)
}

/// The runs that start at or before `bit`, and the others.
fn split<T>(page: &[Run<T>], bit: u64) -> (&[Run<T>], &[Run<T>]) {
    page.split_at(page.partition_point(|&(first, _)| u64::from(first) <= bit))
}

fn last_value<T: Copy + Default>(runs: &[Run<T>]) -> T {
    runs.last().map_or_else(T::default, |&(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(shadow: &Shadow<u64>) -> usize {
        shadow.pages.iter().map(Vec::capacity).sum()
    }

    #[test]
    fn it_agrees_with_a_value_for_each_bit() {
        let (mut shadow, mut model) = (Shadow::default(), vec![0; 2 * PAGE_BITS as usize]);
        // Steps of coprime lengths, so that every width meets every other, at the ends of pages too.
        for step in 0..20_000u64 {
            let width = [1, 8, 1, 64, 16, 1, 32][step as usize % 7];
            let start = (PAGE_BITS - 128 + step * step % 257) / width * width;
            let found = shadow.runs(start..start + width);
            let bits = &mut model[start as usize..][..width as usize];
            assert!(
                found.flat_map(|(run, value)| run.map(move |_| value)).eq(bits.iter().copied())
            );
            shadow.set(start..start + width, step % 3).unwrap();
            bits.fill(step % 3);
        }
    }

    #[test]
    fn a_word_takes_one_run_however_it_is_set() {
        for width in [32, 8, 1] {
            let mut shadow = Shadow::default();
            for bit in (0..4 * PAGE_BITS).step_by(width as usize) {
                shadow.set(bit..bit + width, 1 + bit / 32).unwrap();
            }
            assert!(room(&shadow) as u64 <= 2 * 4 * PAGE_BITS / 32, "{width}");
        }
    }

    #[test]
    fn one_bit_does_not_split_its_neighbours() {
        let mut shadow = Shadow::default();
        (0..PAGE_BITS).step_by(64).for_each(|bit| shadow.set(bit..bit + 1, 1 + bit).unwrap());
        assert!(room(&shadow) as u64 <= 2 * PAGE_BITS / 64);
    }

    #[test]
    fn lack_of_memory_is_an_error() {
        assert!(Shadow::default().set(1 << 63..(1 << 63) + 1, 1u64).is_err());
    }
}
