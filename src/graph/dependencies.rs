//! Which tasks must wait for which, from what their kernels read and write.

use std::collections::HashMap;

use super::Node;
use super::maxima::Maxima;
use crate::storage::Window;

/// The tasks by their depth, so that independent ones are neighbours and share a barrier.
///
/// A task lies one deeper than all that it waits for. Those may be most of the tasks before it, as
/// when each reads a table to which each adds a row, so they are not listed.
pub(super) fn schedule(tasks: &[Node]) -> Vec<usize> {
    let mut written = Maxima::new(tasks.iter().flat_map(Node::arrays).map(|array| array.window));
    let (mut used, mut depths) = (written.clone(), Vec::new());
    for arrays in tasks.iter().map(Node::arrays) {
        let awaited = arrays.iter().filter_map(|array| match array.writes() {
            true => used.get(array.window),
            false => written.get(array.window),
        });
        let depth = awaited.max().map_or(0, |deepest: usize| deepest + 1);
        for array in &arrays {
            used.note(array.window, depth);
            if array.writes() {
                written.note(array.window, depth);
            }
        }
        depths.push(depth);
    }
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by_key(|&task| depths[task]);
    order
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
