//! Sets of bytes.

use std::ops::Range;

use rangemap::RangeSet;

pub(crate) type Bytes = Range<usize>;

pub(crate) fn overlap(a: &Bytes, b: &Bytes) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub(crate) fn covers(outer: &Bytes, inner: &Bytes) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// A set of bytes. Unlike the [`RangeSet`] behind it, it takes empty ranges too.
#[derive(Debug, Default)]
pub(crate) struct Ranges(RangeSet<usize>);

impl Ranges {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn insert(&mut self, bytes: &Bytes) {
        if !bytes.is_empty() {
            self.0.insert(bytes.clone());
        }
    }

    pub(crate) fn remove(&mut self, bytes: &Bytes) {
        if !bytes.is_empty() {
            self.0.remove(bytes.clone());
        }
    }

    /// The parts of `bytes` that are in the set.
    pub(crate) fn within(&self, bytes: &Bytes) -> Vec<Bytes> {
        let touched = self.0.overlapping(bytes);
        let parts = touched.map(|range| range.start.max(bytes.start)..range.end.min(bytes.end));
        parts.filter(|part| !part.is_empty()).collect()
    }

    /// The parts of `bytes` that are not.
    pub(crate) fn gaps(&self, bytes: &Bytes) -> Vec<Bytes> {
        self.0.gaps(bytes).filter(|gap| !gap.is_empty()).collect()
    }
}
