//! Sets of bytes.

use std::ops::Range;

pub(crate) type Bytes = Range<usize>;

pub(crate) fn overlap(a: &Bytes, b: &Bytes) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub(crate) fn covers(outer: &Bytes, inner: &Bytes) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Ranges in order. None is empty, and no two touch.
#[derive(Debug, Default)]
pub(super) struct Ranges(Vec<Bytes>);

impl Ranges {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, bytes: &Bytes) {
        if bytes.is_empty() {
            return;
        }
        let first = self.0.partition_point(|range| range.end < bytes.start);
        let last = self.0.partition_point(|range| range.start <= bytes.end);
        let joined = self.0[first..last]
            .iter()
            .fold(bytes.clone(), |all, range| all.start.min(range.start)..all.end.max(range.end));
        self.0.splice(first..last, [joined]);
    }

    pub(super) fn remove(&mut self, bytes: &Bytes) {
        let touched = self.touched_by(bytes);
        if let (Some(first), Some(last)) =
            (self.0[touched.clone()].first(), self.0[touched.clone()].last())
        {
            let ends = [first.start..bytes.start, bytes.end..last.end];
            self.0.splice(touched, ends.into_iter().filter(|end| !end.is_empty()));
        }
    }

    /// The parts of `bytes` that are in the set.
    pub(super) fn within(&self, bytes: &Bytes) -> Vec<Bytes> {
        let touched = self.0[self.touched_by(bytes)].iter();
        touched.map(|range| range.start.max(bytes.start)..range.end.min(bytes.end)).collect()
    }

    /// The parts of `bytes` that are not.
    pub(super) fn gaps(&self, bytes: &Bytes) -> Vec<Bytes> {
        let touched = &self.0[self.touched_by(bytes)];
        let starts = [bytes.start].into_iter().chain(touched.iter().map(|range| range.end));
        let ends = touched.iter().map(|range| range.start).chain([bytes.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
    }

    fn touched_by(&self, bytes: &Bytes) -> Range<usize> {
        if bytes.is_empty() {
            return 0..0;
        }
        let first = self.0.partition_point(|range| range.end <= bytes.start);
        first..self.0.partition_point(|range| range.start < bytes.end)
    }
}
