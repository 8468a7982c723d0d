//! Decides where each instruction stands: once, outside the loops that do not need it, and in
//! an order that suits the registers. It serves every selector.
//!
//! For Cranelift's code it stands in for Cranelift's optimiser. The passes have done the algebra, and
//! that optimiser sinks values into loops and leaves every load ahead of the arithmetic that uses it.

mod place;
mod schedule;
mod spill;

use cranelift_entity::EntitySet;

use super::graph::{Flow, Freedom, Graph, Inst, Operation};

/// An operation of a machine, whose values each take one register.
pub(super) trait Instruction: Operation {
    /// Whether values of this type compete for the vector registers.
    fn is_vector(ty: Self::Type) -> bool;

    fn role(&self) -> Role;

    /// What stores a `ty` in a stack slot of its own, and the type of that slot, which is its result.
    fn spill(ty: Self::Type) -> (Self, Self::Type);

    /// What takes such a slot, and gives the `ty` in it.
    fn reload(ty: Self::Type) -> Self;
}

/// What an instruction is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Load,
    /// It moves lanes about, and computes nothing.
    Shuffle,
    Compute,
}

/// Value numbering, loop-invariant code motion and dead-code elimination.
pub(super) fn simplify<O: Operation>(graph: &mut Graph<O>, flow: &Flow) {
    place::hoist(graph, flow);
    drop_unneeded(graph);
}

/// All that comes between selection and the allocation of so many vector `registers`.
pub(super) fn run<I: Instruction>(graph: &mut Graph<I>, flow: &Flow, registers: usize) {
    simplify(graph, flow);
    place::sink(graph, flow);
    spill::run(graph, flow, registers);
    schedule::run(graph);
}

/// Keeps only the instructions that have an effect, or lead to one.
fn drop_unneeded<O: Operation>(graph: &mut Graph<O>) {
    let has_effect = |&inst: &Inst| matches!(graph.freedom(inst), Freedom::Fixed(_));
    let (mut stack, mut needed) =
        (graph.insts().filter(has_effect).collect::<Vec<_>>(), EntitySet::new());
    while let Some(inst) = stack.pop() {
        if needed.insert(inst) {
            stack.extend(graph.producers(inst));
        }
    }
    for block in graph.layout.clone() {
        graph[block].insts.retain(|&inst| needed.contains(inst));
    }
}
