//! In a loop that is short of registers, spills loop-invariant values.
//!
//! The allocator might otherwise spill a loop-carried value, which costs a store in every iteration.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Instruction;
use crate::cpu::graph::{Block, Flow, Graph, Value};

/// Registers that an iteration needs for its own values.
const WORKING_REGISTERS: usize = 5;

pub(super) fn run<I: Instruction>(graph: &mut Graph<I>, flow: &Flow, registers: usize) {
    for (header, blocks) in innermost_loops(graph, flow).iter() {
        let Some(before) = flow.dominator(header).filter(|_| !blocks.is_empty()) else { continue };
        let carried = graph[header].params.iter().filter(|&&param| I::is_vector(graph.ty(param)));
        let room = registers.saturating_sub(2 * carried.count().max(WORKING_REGISTERS) - 3);
        let mut slots = FxHashMap::default();
        for value in invariants(graph, flow, header, blocks).into_iter().skip(room) {
            let (op, slot) = I::spill(graph.ty(value));
            let provenance = graph[graph.terminator(before)].provenance;
            let spill = graph.add_inst(op, &[value], &[slot], provenance);
            graph.insert_before_terminator(before, spill);
            slots.insert(value, graph[spill].results[0]);
        }
        blocks.iter().for_each(|&block| reload(graph, block, &slots));
    }
}

/// The blocks of each loop that holds no other, by its header.
fn innermost_loops<I: Instruction>(
    graph: &Graph<I>,
    flow: &Flow,
) -> SecondaryMap<Block, Vec<Block>> {
    let mut loops = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in &graph.layout {
        flow.header(block).into_iter().for_each(|header| loops[header].push(block));
    }
    let headers = graph.layout.iter().filter(|&&block| flow.is_header(block));
    let outer = headers.filter_map(|&header| flow.header(flow.dominator(header)?));
    outer.for_each(|header| loops[header].clear());
    loops
}

/// The vectors from outside a loop that its hot blocks use, the most used first.
fn invariants<I: Instruction>(
    graph: &Graph<I>,
    flow: &Flow,
    header: Block,
    blocks: &[Block],
) -> Vec<Value> {
    let mut uses = FxHashMap::<Value, u32>::default();
    for &block in blocks.iter().filter(|&&block| !graph[block].is_cold) {
        for &value in graph[block].insts.iter().flat_map(|&inst| &graph[inst].args) {
            let is_outside = graph.home(value).is_some_and(|home| !flow.dominates(header, home));
            if is_outside && I::is_vector(graph.ty(value)) {
                *uses.entry(value).or_default() += 1;
            }
        }
    }
    let mut values: Vec<Value> = uses.keys().copied().collect();
    values.sort_by_key(|value| (std::cmp::Reverse(uses[value]), value.as_u32()));
    values
}

/// Loads a value from its slot for each use in `block`.
fn reload<I: Instruction>(graph: &mut Graph<I>, block: Block, slots: &FxHashMap<Value, Value>) {
    for inst in std::mem::take(&mut graph[block].insts) {
        for position in 0..graph[inst].args.len() {
            let value = graph[inst].args[position];
            if let Some(&slot) = slots.get(&value) {
                let (ty, provenance) = (graph.ty(value), graph[inst].provenance);
                let reload = graph.add_inst(I::reload(ty), &[slot], &[ty], provenance);
                graph.append(block, reload);
                graph[inst].args[position] = graph[reload].results[0];
            }
        }
        graph.append(block, inst);
    }
}
