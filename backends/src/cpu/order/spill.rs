//! In a loop that is short of registers, spills the loop-invariant values.
//!
//! The allocator might otherwise spill a loop-carried value, which costs a store in every iteration.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::{
    Function, Inst, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value,
};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ties::home;
use crate::cpu::select::ADDRESS;

/// Registers that an iteration needs for its own values.
const WORKING_REGISTERS: usize = 5;

/// An instruction, the position of one of its operands, and that operand.
type Use = (Inst, usize, Value);

pub(super) fn run(
    function: &mut Function,
    tree: &DominatorTree,
    loops: &LoopAnalysis,
    registers: usize,
) {
    for (innermost, uses) in invariant_uses(function, tree, loops).iter() {
        let (header, dfg) = (loops.loop_header(innermost), &function.dfg);
        let carried =
            dfg.block_params(header).iter().filter(|&&param| dfg.value_type(param).is_vector());
        let invariants: FxHashSet<Value> = uses.iter().map(|&(.., value)| value).collect();
        if carried.count() + invariants.len() + WORKING_REGISTERS > registers
            && let Some(entry) =
                tree.idom(header).and_then(|before| function.layout.last_inst(before))
        {
            reload(function, entry, uses);
        }
    }
}

/// For each loop that holds no other, its uses of vectors from outside it.
fn invariant_uses(
    function: &Function,
    tree: &DominatorTree,
    loops: &LoopAnalysis,
) -> SecondaryMap<Loop, Vec<Use>> {
    let mut uses: SecondaryMap<Loop, Vec<Use>> = SecondaryMap::new();
    for block in function.layout.blocks() {
        let Some(innermost) = loops.innermost_loop(block) else { continue };
        let header = loops.loop_header(innermost);
        let is_invariant = |value| {
            function.dfg.value_type(value).is_vector()
                && home(function, value).is_some_and(|home| !tree.block_dominates(header, home))
        };
        for inst in function.layout.block_insts(block) {
            let operands = function.dfg.inst_args(inst).iter().enumerate();
            let operands = operands.map(|(position, &value)| (inst, position, value));
            uses[innermost].extend(operands.filter(|&(.., value)| is_invariant(value)));
        }
    }
    loops
        .loops()
        .filter_map(|inner| loops.loop_parent(inner))
        .for_each(|outer| uses[outer].clear());
    uses
}

/// Stores each value before `entry`, and loads it for each of its `uses`.
fn reload(function: &mut Function, entry: Inst, uses: &[Use]) {
    let mut slots = FxHashMap::default();
    for &(inst, position, value) in uses {
        let (ty, flags) = (function.dfg.value_type(value), MemFlagsData::trusted());
        let slot = *slots.entry(value).or_insert_with(|| {
            let data = StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                ty.bytes(),
                ty.bytes().ilog2() as u8,
            );
            let slot = function.create_sized_stack_slot(data);
            let mut cursor = FuncCursor::new(function).at_inst(entry);
            let address = cursor.ins().stack_addr(ADDRESS, slot, 0);
            cursor.ins().store(flags, value, address, 0);
            slot
        });
        let mut cursor = FuncCursor::new(function).at_inst(inst);
        let address = cursor.ins().stack_addr(ADDRESS, slot, 0);
        let reloaded = cursor.ins().load(ty, flags.with_readonly(), address, 0);
        function.dfg.inst_args_mut(inst)[position] = reloaded;
    }
}
