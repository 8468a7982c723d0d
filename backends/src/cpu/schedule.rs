//! Orders the instructions of optimised code so that few registers are live at once.
//!
//! Cranelift computes each pure value just before its first use, but leaves loads where they are.
//! A long sum would then load all its terms first, and spill them. Here loads wait too.

use cranelift_codegen::ir::{Block, Function, Inst};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

pub(super) fn delay_loads(function: &mut Function) {
    let blocks: Vec<Block> = function.layout.blocks().collect();
    let mut waiting = EntitySet::new();
    for block in blocks {
        let insts: Vec<Inst> = function.layout.block_insts(block).collect();
        insts.iter().for_each(|&inst| function.layout.remove_inst(inst));
        let mut changeable = Vec::new();
        for &inst in &insts {
            waiting.insert(inst);
            let data = &function.dfg.insts[inst];
            let opcode = data.opcode();
            let due = if opcode.is_terminator() {
                // What nothing here uses comes first, so that a test stays beside its branch.
                let mut roots: FxHashSet<Inst> = insts.iter().copied().collect();
                let operands = insts.iter().flat_map(|&user| function.dfg.inst_values(user));
                for producer in operands.filter_map(|value| function.dfg.value_def(value).inst()) {
                    roots.remove(&producer);
                }
                insts.iter().copied().filter(|inst| roots.contains(inst)).collect()
            } else if opcode.can_store() || opcode.is_call() {
                changeable.drain(..).chain([inst]).collect()
            } else if opcode.can_trap() || opcode.other_side_effects() {
                vec![inst]
            } else {
                if data.memflags().is_some_and(|flags| !function.dfg.mem_flags[flags].readonly())
                    && opcode.can_load()
                {
                    changeable.push(inst);
                }
                continue;
            };
            due.into_iter().for_each(|inst| place(function, block, inst, &mut waiting));
        }
    }
}

/// Appends `root`, after whatever it needs that is still `waiting`.
fn place(function: &mut Function, block: Block, root: Inst, waiting: &mut EntitySet<Inst>) {
    let mut stack = vec![root];
    while let Some(&inst) = stack.last() {
        let needed =
            function.dfg.inst_values(inst).filter_map(|value| function.dfg.value_def(value).inst());
        let before = stack.len();
        stack.extend(needed.filter(|&producer| waiting.contains(producer)));
        stack[before..].reverse();
        if stack.len() == before {
            stack.pop();
            if waiting.remove(inst) {
                function.layout.append_inst(inst, block);
            }
        }
    }
}
