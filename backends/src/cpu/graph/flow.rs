//! Dominators and natural loops.
//!
//! A gang that resumes at a barrier enters a loop in its middle. Such a cycle counts as no loop.

use cranelift_entity::SecondaryMap;

use super::{Block, Graph, Operation};

#[derive(Clone, Copy, Default)]
struct Node {
    /// Its position in the layout.
    rank: usize,
    dominator: Option<Block>,
    /// Its position in a preorder walk of the dominator tree, and the size of its subtree.
    preorder: u32,
    descendants: u32,
    /// The header of the innermost loop that holds it.
    header: Option<Block>,
    loop_depth: u32,
}

/// What follows from a graph's edges. It holds for any graph [of that shape](Graph::shaped_like).
pub(in crate::cpu) struct Flow(SecondaryMap<Block, Node>);

impl Flow {
    pub(in crate::cpu) fn of<O: Operation>(graph: &Graph<O>) -> Flow {
        let (mut flow, predecessors) = (Flow(SecondaryMap::new()), graph.predecessors());
        graph.layout.iter().enumerate().for_each(|(rank, &block)| flow.0[block].rank = rank);
        while flow.refine_dominators(&graph.layout, |block| &predecessors[block]) {}
        flow.number(&graph.layout);
        for &header in &graph.layout {
            let is_latch = |&from: &Block| flow.dominates(header, from);
            let mut stack: Vec<_> = predecessors[header].iter().copied().filter(is_latch).collect();
            if !stack.is_empty() {
                flow.enter(header, header);
            }
            while let Some(block) = stack.pop() {
                if flow.0[block].header != Some(header) {
                    flow.enter(block, header);
                    stack.extend(&predecessors[block]);
                }
            }
        }
        flow
    }

    /// One round of Cooper, Harvey and Kennedy's "A simple, fast dominance algorithm". Gives whether
    /// anything changed.
    fn refine_dominators<'p>(
        &mut self,
        layout: &[Block],
        predecessors: impl Fn(Block) -> &'p [Block],
    ) -> bool {
        let mut has_changed = false;
        for &block in &layout[1..] {
            let is_reached = |&from: &Block| from == layout[0] || self.dominator(from).is_some();
            // From the last to the first, the common dominator climbs the tree only once.
            let reached = predecessors(block).iter().rev().copied().filter(is_reached);
            let dominator = reached.reduce(|a, b| self.common_dominator(a, b));
            has_changed |= std::mem::replace(&mut self.0[block].dominator, dominator) != dominator;
        }
        has_changed
    }

    fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.0[a].rank > self.0[b].rank { &mut a } else { &mut b };
            *later = self.dominator(*later).expect("only the entry has no dominator");
        }
        a
    }

    fn number(&mut self, layout: &[Block]) {
        for &block in layout.iter().rev() {
            if let Some(parent) = self.dominator(block) {
                // For now, this is the distance from its parent.
                self.0[block].preorder = 1 + self.0[parent].descendants;
                self.0[parent].descendants += 1 + self.0[block].descendants;
            }
        }
        for &block in layout {
            if let Some(parent) = self.dominator(block) {
                self.0[block].preorder += self.0[parent].preorder;
            }
        }
    }

    fn enter(&mut self, block: Block, header: Block) {
        self.0[block].header = Some(header);
        self.0[block].loop_depth += 1;
    }

    /// The immediate dominator.
    pub(in crate::cpu) fn dominator(&self, block: Block) -> Option<Block> {
        self.0[block].dominator
    }

    /// Whether every path to `block` passes through `above`, or ends there.
    pub(in crate::cpu) fn dominates(&self, above: Block, block: Block) -> bool {
        let Node { preorder, descendants, .. } = self.0[above];
        (preorder..=preorder + descendants).contains(&self.0[block].preorder)
    }

    /// The header of the innermost loop that holds `block`.
    pub(in crate::cpu) fn header(&self, block: Block) -> Option<Block> {
        self.0[block].header
    }

    pub(in crate::cpu) fn is_header(&self, block: Block) -> bool {
        self.header(block) == Some(block)
    }

    /// How many loops hold `block`.
    pub(in crate::cpu) fn loop_depth(&self, block: Block) -> u32 {
        self.0[block].loop_depth
    }
}
