//! Decides where each instruction stands: once, outside the loops that do not need it, and in
//! an order that suits the registers.
//!
//! This stands in for Cranelift's optimiser. The passes have done the algebra, and that optimiser
//! sinks values into loops and leaves every load ahead of the arithmetic that uses it.

mod place;
mod schedule;
mod spill;
mod ties;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{Function, Inst};
use cranelift_entity::EntitySet;

use self::ties::{Freedom, freedom, producers};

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

/// Dead-code elimination: keeps only the instructions that have an effect, or lead to one.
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
