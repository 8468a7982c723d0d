//! Global code motion: moves instructions between blocks, out of loops, past them, and into rare paths.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Type, Value};
use cranelift_codegen::loop_analysis::LoopAnalysis;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::ties::{Freedom, freedom, home, producers};

/// Also drops each instruction that repeats one above it. Afterwards constants are in no block.
pub(super) fn hoist(function: &mut Function, tree: &DominatorTree, loops: &LoopAnalysis) {
    let mut replacements: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut latest: FxHashMap<(Type, InstructionData), Inst> = FxHashMap::default();
    for &block in tree.cfg_rpo() {
        for inst in function.layout.block_insts(block).collect::<Vec<_>>() {
            function.dfg.map_inst_values(inst, |value| replacements[value].unwrap_or(value));
            let freedom = freedom(&function.dfg, inst);
            if matches!(freedom, Freedom::Load | Freedom::Fixed) {
                continue;
            }
            let result = function.dfg.first_result(inst);
            let key = (function.dfg.value_type(result), function.dfg.insts[inst]);
            let is_above = |&&other: &&Inst| {
                function
                    .layout
                    .inst_block(other)
                    .is_none_or(|home| tree.block_dominates(home, block))
            };
            if let Some(&other) = latest.get(&key).filter(is_above) {
                replacements[result] = Some(function.dfg.first_result(other));
                function.layout.remove_inst(inst);
                continue;
            }
            latest.insert(key, inst);
            if freedom == Freedom::Constant {
                function.layout.remove_inst(inst);
                continue;
            }
            let outer = |&block: &Block| outside_loop(function, tree, loops, inst, block);
            if let Some(home) = std::iter::successors(outer(&block), outer).last() {
                let end = function.layout.last_inst(home).expect("a block ends in a branch");
                function.layout.remove_inst(inst);
                function.layout.insert_inst(inst, end);
            }
        }
    }
}

/// The block before the loop that holds `block`, if `inst` should move from one to the other.
fn outside_loop(
    function: &Function,
    tree: &DominatorTree,
    loops: &LoopAnalysis,
    inst: Inst,
    block: Block,
) -> Option<Block> {
    let header = loops.loop_header(loops.innermost_loop(block)?);
    let before = tree.idom(header)?;
    let is_known =
        |value| home(function, value).is_none_or(|home| tree.block_dominates(home, before));
    let end = function.layout.last_inst(before)?;
    let always_runs = block == header && function.dfg.insts[end].opcode() == Opcode::Jump;
    let may_move = always_runs || freedom(&function.dfg, inst) == Freedom::Pure;
    (may_move && !function.layout.is_cold(block) && function.dfg.inst_values(inst).all(is_known))
        .then_some(before)
}

/// Moves what only one block needs to the start of that block, if that is cold or lies past a loop.
/// A value that waits through a loop takes a register from it.
pub(super) fn sink(function: &mut Function, tree: &DominatorTree, loops: &LoopAnalysis) {
    let mut loops_before: SecondaryMap<Block, u32> = SecondaryMap::new();
    let mut count = 0;
    for &block in tree.cfg_rpo() {
        let carries_vectors = function
            .dfg
            .block_params(block)
            .iter()
            .any(|&param| function.dfg.value_type(param).is_vector());
        count += u32::from(carries_vectors && loops.is_loop_header(block).is_some());
        loops_before[block] = count;
    }
    // The block of all uses so far; the inner `None` stands for several.
    let mut wanted_in: SecondaryMap<Inst, Option<Option<Block>>> = SecondaryMap::new();
    for &block in tree.cfg_postorder() {
        for inst in function.layout.block_insts(block).rev().collect::<Vec<_>>() {
            let is_better = |&user: &Block| {
                let is_past_loop = loops_before[user] > loops_before[block]
                    && loops.innermost_loop(user) == loops.innermost_loop(block);
                user != block && (is_past_loop || function.layout.is_cold(user))
            };
            let may_move =
                matches!(freedom(&function.dfg, inst), Freedom::Pure | Freedom::Repeatable);
            let target = wanted_in[inst].flatten().filter(|user| may_move && is_better(user));
            if let Some(start) = target.and_then(|target| function.layout.first_inst(target)) {
                function.layout.remove_inst(inst);
                function.layout.insert_inst(inst, start);
            }
            let home = target.unwrap_or(block);
            for producer in producers(&function.dfg, inst) {
                let is_only = wanted_in[producer].is_none_or(|other| other == Some(home));
                wanted_in[producer] = Some(is_only.then_some(home));
            }
        }
    }
}
