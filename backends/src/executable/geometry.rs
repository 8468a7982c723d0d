//! Settles the range and the work-group of a launch, in the same way for every device.

use trilby_ir::subgroup::LANES;
use trilby_ir::{Axis, Constant, limits};
use trilby_passes::{Compiled, RangeKernel};

use super::default_range::default_range;
use crate::backend::{Dispatch, Program};
use crate::interp::Interpreted;
use crate::{Buffer, DeviceInfo, Error, Memory, Request};

/// The range that was asked for, or the one that the kernel implies.
pub(super) fn range(compiled: &Compiled, launch: &Request) -> Result<[u32; 3], Error> {
    let name = compiled.kernel().name();
    let range = match (launch.range, compiled.range()) {
        (Some(range), None) => range.map(u64::from),
        (None, Some(loops)) => count_turns(compiled, loops, launch)?,
        (Some(_), Some(_)) => {
            return Err(Error::Launch(format!(
                "`{name}` takes its range from its `#[parallel]` loops"
            )));
        }
        (None, None) => default_range(compiled, launch)?,
    };
    let limit = limits::LENGTH;
    if let Some((axis, items)) = Axis::ALL.iter().zip(range).find(|&(_, items)| items > limit) {
        return Err(Error::Limit(format!(
            "the range has {items} work-items in {axis}, past the limit of {limit}"
        )));
    }
    if range.into_iter().try_fold(1, u64::checked_mul).is_none_or(|items| items > i64::MAX as u64) {
        return Err(Error::Limit(format!(
            "the range {range:?} passes the limit of 2^63 work-items"
        )));
    }
    Ok(range.map(|items| items as u32))
}

fn count_turns(
    compiled: &Compiled,
    loops: &RangeKernel,
    launch: &Request,
) -> Result<[u64; 3], Error> {
    let lengths = loops.lengths.iter().map(|&(buffer, lens, axis)| {
        let length = lens.length(
            compiled.usage().buffers[buffer].element(),
            &launch.buffers[buffer].shape,
            axis.into(),
        );
        Constant::from(length as i32)
    });
    let scalars: Vec<_> = launch.scalars.iter().copied().chain(lengths).collect();
    let mut counts = [1; 3];
    let buffers =
        &mut [Buffer { memory: Memory::Write(bytemuck::bytes_of_mut(&mut counts)), shape: &[3] }];
    let (timed, time_limit, workload) = Default::default();
    let dispatch =
        Dispatch { range: [1; 3], scalars: &scalars, buffers, timed, time_limit, workload };
    Interpreted::new(&loops.kernel, false).launch(dispatch)?.wait()?;
    Ok(counts)
}

/// The group, if one is asked for or the kernel could tell one from another.
pub(super) fn group(
    device: &DeviceInfo,
    compiled: &Compiled,
    asked: Option<[u32; 3]>,
    range: [u32; 3],
) -> Result<Option<[u32; 3]>, Error> {
    let (usage, name) = (compiled.usage(), compiled.kernel().name());
    let usual = match range {
        [_, 1, 1] => [64, 1, 1],
        [_, _, 1] => [8, 8, 1],
        _ => [4, 4, 4],
    };
    let Some(group) =
        asked.or(compiled.kernel().options.group).or(usage.sees_groups.then_some(usual))
    else {
        return Ok(None);
    };

    let (items, limit) =
        (group.iter().map(|&size| u128::from(size)).product::<u128>(), device.max_group_items);
    if items == 0 {
        return Err(Error::Launch("a group size is at least 1".into()));
    }
    if items > limit.into() {
        return Err(Error::Limit(format!(
            "a group of {items} work-items passes the limit of {limit} on {device}"
        )));
    }
    if usage.has_subgroups && !items.is_multiple_of(LANES.into()) {
        return Err(Error::Launch(format!(
            "`{name}` uses subgroups, so its group must have a multiple of {LANES} work-items, not {items}"
        )));
    }
    let (bytes, limit) = (usage.shared_bytes, device.max_shared_bytes);
    if bytes > limit {
        return Err(Error::Limit(format!(
            "`{name}` has {bytes} bytes of shared memory, past the limit of {limit} on {device}"
        )));
    }
    let mut axes = Axis::ALL.iter().zip(range.into_iter().zip(group));
    match axes.find(|(_, (items, size))| !items.is_multiple_of(*size)) {
        Some((axis, (items, size))) if usage.cooperates && !range.contains(&0) => {
            let what = if usage.has_subgroups { "subgroups" } else { "a barrier or shared memory" };
            Err(Error::Launch(format!(
                "`{name}` uses {what}, so its range must be a multiple of its group: \
             in {axis} the range is {items} and the group is {size}; the next multiple is {}",
                items.next_multiple_of(size)
            )))
        }
        _ => Ok(Some(group)),
    }
}
