//! Collects the lines of a listing, and gives each its source and its place among the loops.

use cranelift_entity::SecondaryMap;
use trilby_ir::{Function, Span};

use super::graph::{Block, Flow, Graph, Operation};
use crate::listing::{Line, LineKind, Provenance};

/// What the lines of a block have in common.
#[derive(Clone, Copy, Default)]
struct Traits {
    loop_depth: u32,
    /// What its terminator is for.
    end: Provenance,
    /// What the loop that it heads is for.
    heads: Option<Provenance>,
}

pub(super) struct Lister<'a> {
    source: &'a Function,
    blocks: SecondaryMap<Block, Traits>,
    current: Traits,
    pub(super) lines: Vec<Line>,
}

impl<'a> Lister<'a> {
    /// For the code of `source`, which has the blocks of `graph`.
    pub(super) fn new<O: Operation>(source: &'a Function, graph: &Graph<O>) -> Lister<'a> {
        let (flow, mut blocks) = (Flow::of(graph), SecondaryMap::<Block, Traits>::new());
        for &block in &graph.layout {
            let end = graph[graph.terminator(block)].provenance;
            blocks[block] = Traits { loop_depth: flow.loop_depth(block), end, heads: None };
            for &header in graph[block].successors.iter().filter(|&&to| flow.dominates(to, block)) {
                blocks[header].heads = Some(end);
            }
        }
        Lister { source, blocks, current: Traits::default(), lines: Vec::new() }
    }

    pub(super) fn declaration(&mut self, text: &str) {
        self.lines.push(Line::new(LineKind::Declaration, text));
    }

    /// Starts `block`.
    pub(super) fn label(&mut self, block: Block, text: &str) {
        self.current = self.blocks[block];
        match self.current.heads {
            Some(own) => self.push(LineKind::LoopHeader, text, own.span(self.source)),
            None => self.push(LineKind::Label, text, Span::NONE),
        }
    }

    pub(super) fn instruction(&mut self, text: &str, provenance: Provenance) {
        self.push(LineKind::Instruction, text, provenance.span(self.source));
    }

    /// What the terminator of the current block is for.
    pub(super) fn end(&self) -> Provenance {
        self.current.end
    }

    fn push(&mut self, kind: LineKind, text: &str, span: Span) {
        let (loop_depth, is_fault_path) =
            (self.current.loop_depth, self.current.end.is_fault_path());
        self.lines.push(Line { span, loop_depth, is_fault_path, ..Line::new(kind, text) });
    }
}
