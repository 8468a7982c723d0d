//! Lends Cranelift's instructions to [`order`], as a graph, and takes them back in their new order.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    self, DataFlowGraph, InstBuilder, InstructionData, MemFlagsData, Opcode, SourceLoc,
    StackSlotData, StackSlotKind, types,
};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;
use rustc_hash::FxHashMap;

use super::{ADDRESS, clif_block};
use crate::cpu::graph::{Flow, Freedom, Graph, InstData, Operation, Value, Values};
use crate::cpu::order::{self, Instruction, Role};
use crate::cpu::vir::{self, Memory};
use crate::listing::Provenance;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Op {
    /// An instruction with its controlling type. Its own arguments are blank, unless it is fixed.
    Clif(InstructionData, ir::Type, Freedom),
    Spill,
    Reload,
}

impl Operation for Op {
    type Type = ir::Type;

    fn freedom(&self) -> Freedom {
        match *self {
            Op::Clif(.., freedom) => freedom,
            Op::Spill => Freedom::Pure,
            Op::Reload => Freedom::Repeatable,
        }
    }
}

impl Instruction for Op {
    fn is_vector(ty: ir::Type) -> bool {
        ty.is_vector()
    }

    fn role(&self) -> Role {
        use Opcode::*;
        match self {
            Op::Reload => Role::Load,
            Op::Spill => Role::Shuffle,
            Op::Clif(data, ..) => match data.opcode() {
                Load => Role::Load,
                Bitcast | Shuffle | Splat | ScalarToVector | Insertlane | Extractlane => {
                    Role::Shuffle
                }
                UwidenLow | UwidenHigh | SwidenLow | SwidenHigh => Role::Shuffle,
                _ => Role::Compute,
            },
        }
    }

    fn spill(_: ir::Type) -> (Op, ir::Type) {
        (Op::Spill, types::INVALID)
    }

    fn reload(_: ir::Type) -> Op {
        Op::Reload
    }
}

/// `clif` has the blocks of `source`, whose flow is `flow`.
pub(super) fn run(clif: &mut ir::Function, source: &Graph<vir::Op>, flow: &Flow, registers: usize) {
    let mut graph = import(clif, source);
    order::run(&mut graph, flow, registers);
    export(&graph, clif);
}

fn import(clif: &mut ir::Function, source: &Graph<vir::Op>) -> Graph<Op> {
    let mut graph = Graph::shaped_like(source);
    let mut values = SecondaryMap::<ir::Value, Option<Value>>::new();
    for &block in &source.layout {
        for &param in clif.dfg.block_params(clif_block(block)) {
            values[param] = Some(graph.add_param(block, clif.dfg.value_type(param)));
        }
        for inst in clif.layout.block_insts(clif_block(block)).collect::<Vec<_>>() {
            let (provenance, dfg) = (Provenance(clif.srcloc(inst).bits()), &mut clif.dfg);
            let args = dfg.inst_values(inst).map(|arg| values[arg].expect("it is defined above"));
            let (args, mut data) = (args.collect::<Values>(), dfg.insts[inst]);
            let freedom = freedom(dfg, &data);
            if !matches!(freedom, Freedom::Fixed(_)) {
                data.arguments_mut(&mut dfg.value_lists).fill(ir::Value::reserved_value());
            }
            let results = dfg.inst_results(inst);
            let types: Vec<_> = results.iter().map(|&result| dfg.value_type(result)).collect();
            let op = Op::Clif(data, dfg.ctrl_typevar(inst), freedom);
            let own = graph.add_inst(op, &args, &types, provenance);
            graph.append(block, own);
            results
                .iter()
                .zip(&graph[own].results)
                .for_each(|(&old, &new)| values[old] = Some(new));
        }
    }
    graph
}

fn freedom(dfg: &DataFlowGraph, data: &InstructionData) -> Freedom {
    let flags = data.memflags().map(|flags| dfg.mem_flags[flags]);
    let region =
        flags.and_then(|flags| flags.alias_region()).map(|it| dfg.alias_regions[it].user_id);
    match data.opcode() {
        Opcode::Iconst | Opcode::F32const | Opcode::F64const | Opcode::Vconst => Freedom::Constant,
        Opcode::StackAddr => Freedom::Constant,
        Opcode::Load if flags.is_some_and(|flags| flags.can_move()) => Freedom::Pure,
        Opcode::Load => region.map_or(Freedom::Repeatable, Freedom::Load),
        opcode if opcode.is_call() => Freedom::Fixed(Some(Memory::SCRATCH_REGION)),
        opcode if opcode.can_store() || opcode.is_terminator() => Freedom::Fixed(region),
        opcode if opcode.can_trap() => Freedom::Repeatable,
        _ => Freedom::Pure,
    }
}

fn export(graph: &Graph<Op>, clif: &mut ir::Function) {
    let mut values = SecondaryMap::with_default(ir::Value::reserved_value());
    let mut slots = FxHashMap::default();
    clif.layout.clear();
    let mut cursor = FuncCursor::new(clif);
    for &block in &graph.layout {
        let own = clif_block(block);
        cursor.func.layout.append_block(own);
        if graph[block].is_cold {
            cursor.func.layout.set_cold(own);
        }
        cursor.goto_bottom(own);
        let params = graph[block].params.iter().zip(cursor.func.dfg.block_params(own));
        params.for_each(|(&param, &own)| values[param] = own);
        for &inst in &graph[block].insts {
            let InstData { op, args, results, provenance, .. } = &graph[inst];
            let (location, flags) = (SourceLoc::new(provenance.0), MemFlagsData::trusted());
            cursor.set_srcloc(location);
            match *op {
                Op::Clif(data, controlling, _) => {
                    let dfg = &mut cursor.func.dfg;
                    let new = dfg.make_inst(data);
                    dfg.overwrite_inst_values(new, args.iter().map(|&arg| values[arg]));
                    dfg.make_inst_results(new, controlling);
                    results
                        .iter()
                        .zip(dfg.inst_results(new))
                        .for_each(|(&it, &own)| values[it] = own);
                    cursor.insert_inst(new);
                    cursor.func.set_srcloc(new, location);
                }
                Op::Spill => {
                    let bytes = graph.ty(args[0]).bytes();
                    let data =
                        StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8);
                    let slot = *slots
                        .entry(results[0])
                        .or_insert(cursor.func.create_sized_stack_slot(data));
                    let address = cursor.ins().stack_addr(ADDRESS, slot, 0);
                    cursor.ins().store(flags, values[args[0]], address, 0);
                }
                Op::Reload => {
                    let address = cursor.ins().stack_addr(ADDRESS, slots[&args[0]], 0);
                    let ty = graph.ty(results[0]);
                    values[results[0]] = cursor.ins().load(ty, flags.with_readonly(), address, 0);
                }
            }
        }
    }
}
