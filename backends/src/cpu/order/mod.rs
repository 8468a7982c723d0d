//! Decides where each instruction stands: once, outside the loops that do not change it, and in
//! an order that suits the registers.
//!
//! This stands in for Cranelift's optimiser. The passes have done the algebra, and that optimiser
//! sinks values into loops and leaves every load ahead of the arithmetic that uses it.

mod place;
mod schedule;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{DataFlowGraph, Function, Inst, Opcode};
use cranelift_entity::EntitySet;

/// `context` holds a function without unreachable blocks.
pub(super) fn run(context: &mut Context) {
    context.flowgraph();
    context.compute_loop_analysis();
    place::hoist(&mut context.func, &context.domtree, &context.loop_analysis);
    let needed = needed(&context.func);
    place::sink(&mut context.func, &context.domtree, &needed);
    schedule::run(&mut context.func, &needed);
}

/// The instructions that have an effect, or lead to one.
fn needed(function: &Function) -> EntitySet<Inst> {
    let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    let mut stack: Vec<Inst> =
        insts.filter(|&inst| freedom(&function.dfg, inst) == Freedom::Fixed).collect();
    let mut needed = EntitySet::new();
    while let Some(inst) = stack.pop() {
        if needed.insert(inst) {
            stack.extend(producers(&function.dfg, inst));
        }
    }
    needed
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
