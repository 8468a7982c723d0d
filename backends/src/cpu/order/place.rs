//! Global code motion: moves instructions between blocks, out of loops, past them, and into rare paths.

use std::collections::hash_map::Entry;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Instruction;
use crate::cpu::graph::{Block, Flow, Freedom, Graph, Inst, Operation, Value, Values};

/// Also drops each instruction that repeats one above it.
pub(super) fn hoist<O: Operation>(graph: &mut Graph<O>, flow: &Flow) {
    let mut numbering = Numbering { replacements: SecondaryMap::new(), latest: Default::default() };
    for block in graph.layout.clone() {
        for inst in std::mem::take(&mut graph[block].insts) {
            for position in 0..graph[inst].args.len() {
                graph[inst].args[position] = numbering.leader(graph, graph[inst].args[position]);
            }
            if matches!(graph.freedom(inst), Freedom::Load(_) | Freedom::Fixed(_)) {
                graph.append(block, inst);
                continue;
            }
            if numbering.is_redundant(graph, inst, |home| flow.dominates(home, block)) {
                continue;
            }
            let outer = |&block: &Block| outside_loop(graph, flow, inst, block);
            match std::iter::successors(outer(&block), outer).last() {
                Some(home) => graph.insert_before_terminator(home, inst),
                None => graph.append(block, inst),
            }
        }
    }
}

type Key<O> = (O, Values, SmallVec<[<O as Operation>::Type; 4]>);

struct Numbering<O: Operation> {
    replacements: SecondaryMap<Value, Option<Value>>,
    latest: FxHashMap<Key<O>, Inst>,
}

impl<O: Operation> Numbering<O> {
    /// The value that stands for all that equal `value`.
    fn leader(&mut self, graph: &Graph<O>, value: Value) -> Value {
        // A constant is in no block, so it is first seen where it is used.
        if let (None, None, Some(constant)) =
            (self.replacements[value], graph.home(value), graph.producer(value))
            && !self.is_redundant(graph, constant, |_| true)
        {
            self.replacements[value] = Some(value);
        }
        self.replacements[value].unwrap_or(value)
    }

    /// Whether an equal instruction in a block that `is_above` can replace `inst`. If so, it will.
    fn is_redundant(
        &mut self,
        graph: &Graph<O>,
        inst: Inst,
        is_above: impl FnOnce(Block) -> bool,
    ) -> bool {
        let data = &graph[inst];
        match self.latest.entry((data.op.clone(), data.args.clone(), graph.types(&data.results))) {
            Entry::Occupied(other) if graph[*other.get()].block.is_none_or(is_above) => {
                for (&own, &kept) in data.results.iter().zip(&graph[*other.get()].results) {
                    self.replacements[own] = Some(kept);
                }
                true
            }
            entry => {
                entry.insert_entry(inst);
                false
            }
        }
    }
}

/// The block before the loop that holds `block`, if `inst` should move from one to the other.
fn outside_loop<O: Operation>(
    graph: &Graph<O>,
    flow: &Flow,
    inst: Inst,
    block: Block,
) -> Option<Block> {
    let header = flow.header(block)?;
    let before = flow.dominator(header)?;
    let is_known = |&value| graph.home(value).is_none_or(|home| flow.dominates(home, before));
    let always_runs = block == header && graph[before].successors.len() == 1;
    let may_move = always_runs || graph.freedom(inst) == Freedom::Pure;
    (may_move && !graph[block].is_cold && graph[inst].args.iter().all(is_known)).then_some(before)
}

/// Moves what only one block needs to the start of that block, if that is cold or lies past a loop.
/// A value that waits through a loop takes a register from it.
pub(super) fn sink<I: Instruction>(graph: &mut Graph<I>, flow: &Flow) {
    let (mut loops_before, mut count) = (SecondaryMap::<Block, u32>::new(), 0);
    for &block in &graph.layout {
        let carries_vectors =
            graph[block].params.iter().any(|&param| I::is_vector(graph.ty(param)));
        count += u32::from(carries_vectors && flow.is_header(block));
        loops_before[block] = count;
    }
    // The block that needs each instruction, or `Some(None)` if several do.
    let mut wanted_in = SecondaryMap::<Inst, Option<Option<Block>>>::new();
    // What each block ends up with, from its last instruction to its first.
    let mut reversed = SecondaryMap::<Block, Vec<Inst>>::new();
    for block in graph.layout.clone().into_iter().rev() {
        for inst in std::mem::take(&mut graph[block].insts).into_iter().rev() {
            let is_better = |&user: &Block| {
                let is_past_loop = loops_before[user] > loops_before[block]
                    && flow.header(user) == flow.header(block);
                is_past_loop || graph[user].is_cold
            };
            let may_move = matches!(graph.freedom(inst), Freedom::Pure | Freedom::Repeatable);
            let target = wanted_in[inst].flatten().filter(|user| may_move && is_better(user));
            let home = target.unwrap_or(block);
            reversed[home].push(inst);
            for producer in graph.producers(inst) {
                let is_only = wanted_in[producer].is_none_or(|other| other == Some(home));
                wanted_in[producer] = Some(is_only.then_some(home));
            }
        }
    }
    for (block, insts) in reversed.iter() {
        insts.iter().rev().for_each(|&inst| graph.append(block, inst));
    }
}
