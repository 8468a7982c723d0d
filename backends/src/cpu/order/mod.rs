//! Decides where each instruction stands: once, outside the loops that do not need it, and in
//! an order that suits the registers.
//!
//! This stands in for Cranelift's optimiser. The passes have done the algebra, and that optimiser
//! sinks values into loops and leaves every load ahead of the arithmetic that uses it.

mod place;
mod schedule;
mod spill;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{Block, DataFlowGraph, Function, Inst, Opcode, Value, ValueDef};
use cranelift_entity::EntitySet;

/// `context` holds a function without unreachable blocks.
pub(super) fn run(context: &mut Context, registers: usize) {
    context.flowgraph();
    context.compute_loop_analysis();
    place::hoist(&mut context.func, &context.domtree, &context.loop_analysis);
    drop_unneeded(&mut context.func);
    place::sink(&mut context.func, &context.domtree, &context.loop_analysis);
    spill::run(&mut context.func, &context.domtree, &context.loop_analysis, registers);
    schedule::run(&mut context.func);
}

/// Keeps only the instructions that have an effect, or lead to one.
fn drop_unneeded(function: &mut Function) {
    let insts: Vec<Inst> =
        function.layout.blocks().flat_map(|block| function.layout.block_insts(block)).collect();
    let mut stack: Vec<Inst> = insts
        .iter()
        .copied()
        .filter(|&inst| freedom(&function.dfg, inst) == Freedom::Fixed)
        .collect();
    let mut needed = EntitySet::new();
    while let Some(inst) = stack.pop() {
        if needed.insert(inst) {
            stack.extend(producers(&function.dfg, inst));
        }
    }
    insts
        .into_iter()
        .filter(|&inst| !needed.contains(inst))
        .for_each(|inst| function.layout.remove_inst(inst));
}

/// The block that defines `value`. A constant is in none.
fn home(function: &Function, value: Value) -> Option<Block> {
    match function.dfg.value_def(value) {
        ValueDef::Param(block, _) => Some(block),
        def => function.layout.inst_block(def.unwrap_inst()),
    }
}

/// How freely an instruction may move.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Freedom {
    /// It is made again wherever it is used.
    Constant,
    /// It may run wherever its operands are known.
    Pure,
    /// It always gives the same, but may trap where it was not asked for.
    Repeatable,
    /// It loads what a store may change.
    Load,
    /// It has an effect.
    Fixed,
}

fn freedom(dfg: &DataFlowGraph, inst: Inst) -> Freedom {
    let opcode = dfg.insts[inst].opcode();
    let flags = dfg.insts[inst].memflags().map(|flags| dfg.mem_flags[flags]);
    match opcode {
        Opcode::Iconst | Opcode::F32const | Opcode::F64const | Opcode::Vconst => Freedom::Constant,
        Opcode::StackAddr => Freedom::Constant,
        Opcode::Load if flags.is_some_and(|flags| flags.can_move()) => Freedom::Pure,
        Opcode::Load if flags.is_some_and(|flags| flags.readonly()) => Freedom::Repeatable,
        Opcode::Load => Freedom::Load,
        _ if opcode.can_store() || opcode.is_call() || opcode.is_terminator() => Freedom::Fixed,
        _ if opcode.can_trap() => Freedom::Repeatable,
        _ => Freedom::Pure,
    }
}

/// The instructions whose results `inst` takes.
fn producers(dfg: &DataFlowGraph, inst: Inst) -> impl DoubleEndedIterator<Item = Inst> {
    dfg.inst_values(inst).filter_map(|value| dfg.value_def(value).inst())
}
