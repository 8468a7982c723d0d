//! Which tasks must wait for which, from what their kernels read and write.

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::Node;
use crate::storage::Window;

/// Why one task waits for another.
pub(super) struct Hazard {
    /// The later task's parameter.
    pub(super) parameter: String,
    /// Whether the earlier task writes it. If not, it only has to finish reading.
    pub(super) carries_data: bool,
}

/// A node for each task, in order. Every edge runs from an earlier task to a later one.
pub(super) struct Dependencies(DiGraph<(), Hazard>);

impl Dependencies {
    pub(super) fn of(tasks: &[Node]) -> Dependencies {
        let mut graph = DiGraph::new();
        let (mut reads, mut writes): (Vec<(&Window, NodeIndex)>, Vec<_>) = Default::default();
        for task in tasks {
            let (node, arrays) = (graph.add_node(()), task.arrays());
            for array in &arrays {
                let readers = if array.writes() { &reads[..] } else { &[] };
                for (earlier, carries_data) in [(&writes[..], true), (readers, false)] {
                    for (_, before) in
                        earlier.iter().filter(|(other, _)| other.overlaps(array.window))
                    {
                        graph.add_edge(
                            *before,
                            node,
                            Hazard { parameter: array.name.into(), carries_data },
                        );
                    }
                }
            }
            for array in &arrays {
                if array.writes() {
                    // Whoever waits for this write has waited for all that it covers.
                    reads.retain(|(earlier, _)| !array.window.covers(earlier));
                    writes.retain(|(earlier, _)| !array.window.covers(earlier));
                }
                if array.writes() { &mut writes } else { &mut reads }.push((array.window, node));
            }
        }
        Dependencies(graph)
    }

    /// The tasks by their depth, so that independent ones are neighbours and share a barrier.
    pub(super) fn schedule(&self) -> Vec<usize> {
        let mut depths: Vec<usize> = Vec::new();
        for node in self.0.node_indices() {
            let before = self.0.neighbors_directed(node, Incoming);
            depths.push(before.map(|task| depths[task.index()] + 1).max().unwrap_or(0));
        }
        let mut order: Vec<usize> = (0..depths.len()).collect();
        order.sort_by_key(|&task| depths[task]);
        order
    }

    /// Each earlier task, later task and reason.
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize, &Hazard)> {
        let edges = self.0.edge_references();
        edges.map(|edge| (edge.source().index(), edge.target().index(), edge.weight()))
    }
}
