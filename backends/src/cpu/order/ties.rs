//! What holds an instruction where it is: its effects, and its operands.

use cranelift_codegen::ir::{Block, DataFlowGraph, Function, Inst, Opcode, Value, ValueDef};

/// The block that defines `value`. A constant is in none.
pub(super) fn home(function: &Function, value: Value) -> Option<Block> {
    match function.dfg.value_def(value) {
        ValueDef::Param(block, _) => Some(block),
        def => function.layout.inst_block(def.unwrap_inst()),
    }
}

/// How freely an instruction may move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freedom {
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

pub(super) fn freedom(dfg: &DataFlowGraph, inst: Inst) -> Freedom {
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
pub(super) fn producers(dfg: &DataFlowGraph, inst: Inst) -> impl DoubleEndedIterator<Item = Inst> {
    dfg.inst_values(inst).filter_map(|value| dfg.value_def(value).inst())
}
