//! Boxes of work-items, and the size of a group of threads.

use std::ops::Range;

/// The threads that run as one group.
pub(super) const GROUP: u32 = 128;

/// Work-items, by their numbers on each axis.
pub(super) type Bounds = [Range<u32>; 3];

pub(super) fn volume(bounds: &Bounds) -> u64 {
    bounds.iter().map(|axis| axis.len() as u64).product()
}
