//! The selector for AVX2 and AVX-512.
//!
//! - `select` chooses instructions, each on values of one register, and [`order`] places them;
//! - `fold` turns loads into memory operands, and picks the operand that an instruction overwrites;
//! - `allocate` has regalloc2 assign the registers;
//! - `emit` lays out the frame and the blocks, and `encoding` has iced-x86 make the bytes.

mod allocate;
mod emit;
mod encoding;
mod features;
mod fold;
mod inst;
mod native;
mod pool;
mod select;

pub(super) use self::emit::MachineCode;
pub(super) use self::encoding::Encoder;
pub(super) use self::features::Features;
use super::graph::Flow;
use super::lister::Lister;
use super::timing::timed;
use super::{order, vir};
use crate::Error;

/// The code of `function`, which is legal. If there is a `lister`, it gets the assembly.
pub(super) fn compile(
    function: &vir::Function,
    flow: &Flow,
    encoder: &mut Encoder,
    lister: Option<&mut Lister>,
) -> Result<MachineCode, Error> {
    let features = encoder.features;
    let (mut graph, pool) = timed("selection", || select::select(function, flow, features));
    timed("ordering", || order::run(&mut graph, flow, features.registers() as usize));
    timed("folding", || fold::run(&mut graph, flow, encoder));
    let allocated = timed("register allocation", || allocate::run(&graph, features))?;
    timed("emission", || {
        emit::emit(&allocated, flow, pool, function.scratch_bytes, encoder, lister)
    })
}

fn failure(error: impl std::fmt::Debug) -> Error {
    Error::Driver(format!("the x86 selector cannot compile the kernel: {error:?}"))
}
