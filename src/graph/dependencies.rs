//! Which tasks must wait for which, from what their kernels read and write.

use std::collections::HashMap;

use super::Node;
use super::job::Job;
use super::maxima::Maxima;
use crate::storage::{Access, Window};

/// The jobs by their depth, so that independent ones are neighbours and share a barrier.
///
/// A job lies one deeper than all that it waits for. Those may be most of the jobs before it, as
/// when each reads a table to which each adds a row, so they are not listed. One that prints
/// also waits for the last that did.
pub(super) fn schedule(jobs: Vec<Job>) -> Vec<Job> {
    // The host has no barriers to save, and stops at the first fault.
    if !jobs.iter().any(|job| job.accelerator.queue().device.has_own_memory()) {
        return jobs;
    }
    let (mut timeline, mut last_print) = (Timeline::new(&jobs), None);
    let with_depth = |job: Job| {
        let prints = job.launch.kernel.compiled().usage().prints;
        let awaited = timeline.awaited(&job).chain(last_print.filter(|_| prints));
        let depth = awaited.max().map_or(0, |deepest| deepest + 1);
        last_print = prints.then_some(depth).or(last_print);
        timeline.note(&job, depth);
        (depth, job)
    };
    let mut jobs: Vec<_> = jobs.into_iter().map(with_depth).collect();
    jobs.sort_by_key(|&(depth, _)| depth);
    jobs.into_iter().map(|(_, job)| job).collect()
}

/// For each byte, the latest times at which jobs have used it and written it.
pub(super) struct Timeline {
    used: Maxima<usize>,
    written: Maxima<usize>,
}

impl Timeline {
    /// An empty one for the arrays of `jobs`.
    pub(super) fn new(jobs: &[Job]) -> Timeline {
        let used = Maxima::new(jobs.iter().flat_map(Job::windows));
        Timeline { written: used.clone(), used }
    }

    pub(super) fn note(&mut self, job: &Job, time: usize) {
        for (window, access) in &job.launch.arrays {
            self.used.note(window, time);
            if *access != Access::Read {
                self.written.note(window, time);
            }
        }
    }

    /// For each array of `job`, the latest use that it must keep its order with.
    pub(super) fn awaited(&self, job: &Job) -> impl Iterator<Item = usize> {
        job.launch.arrays.iter().filter_map(|(window, access)| match access {
            Access::Read => self.written.get(window),
            _ => self.used.get(window),
        })
    }

    /// For each array of `job`, the latest use of any kind.
    pub(super) fn shared(&self, job: &Job) -> impl Iterator<Item = usize> {
        job.windows().filter_map(|window| self.used.get(window))
    }
}

/// For each of `windows`, the last task that writes any of it, and the argument through which it does.
pub(super) fn last_writers(tasks: &[Node], windows: &[&Window]) -> Vec<Option<(usize, usize)>> {
    let arguments = tasks.iter().flat_map(Node::arrays).map(|array| array.window);
    let mut writers = Maxima::new(arguments.chain(windows.iter().copied()));
    for (task, arrays) in tasks.iter().map(Node::arrays).enumerate() {
        for (position, array) in arrays.iter().enumerate().filter(|(_, array)| array.writes()) {
            writers.note(array.window, (task, position));
        }
    }
    windows.iter().map(|window| writers.get(window)).collect()
}

/// Why one task waits for another.
pub(super) struct Hazard<'a> {
    pub(super) before: usize,
    pub(super) after: usize,
    /// The later task's parameter.
    pub(super) parameter: &'a str,
    /// Whether the earlier task writes it. If not, it only has to finish reading.
    pub(super) carries_data: bool,
}

/// The hazards one by one, to be drawn.
pub(super) fn hazards(tasks: &[Node]) -> Vec<Hazard<'_>> {
    type Uses<'a> = Vec<(&'a Window, usize)>;
    let (mut hazards, mut storages) = (Vec::new(), HashMap::<usize, (Uses, Uses)>::new());
    for (after, arrays) in tasks.iter().map(Node::arrays).enumerate() {
        for array in &arrays {
            let (reads, writes) = storages.entry(array.window.storage_key()).or_default();
            let readers = if array.writes() { &reads[..] } else { &[] };
            for (earlier, carries_data) in [(&writes[..], true), (readers, false)] {
                let overlapping = earlier.iter().filter(|(other, _)| other.overlaps(array.window));
                let parameter = array.name;
                hazards.extend(overlapping.map(|&(_, before)| Hazard {
                    before,
                    after,
                    parameter,
                    carries_data,
                }));
            }
        }
        for array in &arrays {
            let (reads, writes) = storages.entry(array.window.storage_key()).or_default();
            if array.writes() {
                // Whoever waits for this write has waited for all that it covers.
                reads.retain(|(earlier, _)| !array.window.covers(earlier));
                writes.retain(|(earlier, _)| !array.window.covers(earlier));
            }
            if array.writes() { writes } else { reads }.push((array.window, after));
        }
    }
    hazards
}
