//! Moves instructions between blocks: out of loops, and into the rare paths that alone need them.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::{
    Block, Function, Inst, InstructionData, Opcode, Type, Value, ValueDef,
};
use cranelift_codegen::loop_analysis::LoopAnalysis;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{Freedom, freedom, producers};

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
    let is_known = |value: Value| {
        let home = match function.dfg.value_def(value) {
            ValueDef::Param(home, _) => Some(home),
            def => function.layout.inst_block(def.unwrap_inst()),
        };
        home.is_none_or(|home| tree.block_dominates(home, before))
    };
    let end = function.layout.last_inst(before)?;
    let always_runs = block == header && function.dfg.insts[end].opcode() == Opcode::Jump;
    let may_move = always_runs || freedom(&function.dfg, inst) == Freedom::Pure;
    (may_move && !function.layout.is_cold(block) && function.dfg.inst_values(inst).all(is_known))
        .then_some(before)
}

/// Moves what only one cold block needs to the start of that block.
pub(super) fn sink(function: &mut Function, tree: &DominatorTree, needed: &EntitySet<Inst>) {
    // The block of all uses so far; the inner `None` stands for several.
    let mut wanted_in: SecondaryMap<Inst, Option<Option<Block>>> = SecondaryMap::new();
    for &block in tree.cfg_postorder() {
        let insts: Vec<Inst> =
            function.layout.block_insts(block).filter(|&inst| needed.contains(inst)).collect();
        for &inst in insts.iter().rev() {
            let mut home = block;
            if let Some(Some(cold)) = wanted_in[inst]
                && cold != block
                && function.layout.is_cold(cold)
                && freedom(&function.dfg, inst) == Freedom::Pure
            {
                let start = function.layout.first_inst(cold).expect("a block ends in a branch");
                function.layout.remove_inst(inst);
                function.layout.insert_inst(inst, start);
                home = cold;
            }
            for producer in producers(&function.dfg, inst) {
                let is_only = wanted_in[producer].is_none_or(|other| other == Some(home));
                wanted_in[producer] = Some(is_only.then_some(home));
            }
        }
    }
}
