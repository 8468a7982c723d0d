//! Covers a range with groups, and groups with dispatches.

use ash::vk;

/// A range below this is over so soon that a better group would not repay compiling.
const SMALL_RANGE: u64 = 1 << 16;

pub(super) fn items(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |items, &extent| items.saturating_mul(extent.into()))
}

pub(super) fn fits(group: [u32; 3], limits: &vk::PhysicalDeviceLimits) -> bool {
    items(group) <= limits.max_compute_work_group_invocations.into()
        && (0..3).all(|axis| group[axis] <= limits.max_compute_work_group_size[axis])
}

/// A group like `wanted` that the device allows.
pub(super) fn shrink(mut wanted: [u32; 3], limits: &vk::PhysicalDeviceLimits) -> [u32; 3] {
    while !fits(wanted, limits) {
        let longest = (0..3).max_by_key(|&axis| wanted[axis]).unwrap_or_default();
        wanted[longest] /= 2;
    }
    wanted
}

/// How many groups cover the range on each axis.
pub(super) fn counts(range: [u32; 3], group: [u32; 3]) -> [u32; 3] {
    std::array::from_fn(|axis| range[axis].div_ceil(group[axis]))
}

/// The `usual` group, unless a large range would leave much of it idle. Then a group of the same
/// size takes what it can use of x, whose neighbours are neighbours in memory, then of y and z.
pub(super) fn for_range(
    range: [u32; 3],
    usual: [u32; 3],
    limits: &vk::PhysicalDeviceLimits,
) -> [u32; 3] {
    let started = items(counts(range, usual)).saturating_mul(items(usual));
    if started < SMALL_RANGE || started / 2 < items(range) {
        return usual;
    }
    let mut room = items(usual) as u32;
    std::array::from_fn(|axis| {
        let most = room.min(limits.max_compute_work_group_size[axis]);
        let extent = range[axis].min(most).next_power_of_two().min(most);
        room /= extent;
        extent
    })
}

/// The first group and the counts of each dispatch, of at most `most` groups on each axis.
pub(super) fn dispatches(
    counts: [u32; 3],
    most: [u32; 3],
) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let starts = move |axis: usize| (0..counts[axis]).step_by(most[axis] as usize);
    let firsts =
        starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    firsts.map(move |first| {
        (first, std::array::from_fn(|axis| most[axis].min(counts[axis] - first[axis])))
    })
}
