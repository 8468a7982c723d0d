//! Reduces a compiled kernel to the *core*: the part of the IR that a code generator must know.
//!
//! The core is valid IR, and means what it means to the interpreter. In it:
//!
//! - The parameters are the context, then the buffers in order, then the scalars of all other
//!   parameters in order.
//! - Values are scalars and origins. A vector is only ever the result of a `Load`, which feeds
//!   `Extract`s, or a `Construct`, which feeds one `Store`. `Private` and `Shared` stand first in
//!   the body.
//! - Small floats are only moved: loaded, stored, selected, carried, printed and `Bitcast`. A
//!   generator treats one as the unsigned integer of its size.
//! - `Context` asks for `Item`, `Range`, `Local` or `Group`; for the last two the kernel's options
//!   give the group. `Length` asks for one axis of a buffer.
//! - The base of a `Load`, `Store` or `Atomic` is an origin, and [`Access::address`] gives its
//!   place, unless it is through [`Lens::Bit`]: a `Store` may be, and a `Load` if the target has
//!   those. A buffer is taken by one leading index. Every index is an `i32`, and is in bounds unless a `Check` has failed.
//! - Any `Check` may remain, and so may `Barrier` and `Print`. Nothing else faults: an integer
//!   divisor is never 0 in a work-item that reaches the division.
//! - Only a target with subgroups has `Lane`, `Subgroup` and `Exchange`: a `Shuffle` or a `Broadcast`
//!   of a `u32` from a lane below 32, a `Ballot`, or a reduction or a scan of 32-bit integers.
//! - Only a target with fragments has those. In a buffer, their accesses are strided. After a failed
//!   check, such an access may be out of bounds.
//! - Control is `If`, `While`, and `For` upwards over `start..end` in constant steps of 1.
//! - Arithmetic, with the meaning that [`trilby_ir::eval`] gives it:
//!
//! | Operation | Types |
//! |---|---|
//! | `Add Sub Mul Div Min Max Neg Abs` | integers, `f32`, `f64` |
//! | `Rem`; `Shl Shr`, with a count of the first operand's type | integers |
//! | `And Or Xor Not` | integers, `bool` |
//! | `CountOnes LeadingZeros TrailingZeros` | `u32` |
//! | `Floor Ceil Trunc Sqrt`, `MulAdd` | `f32`, `f64` |
//! | `Compare` | integers, `f32`, `f64`; `==` and `!=` on `bool` |
//! | `Cast` | among integers, `f32` and `f64`; from `bool` |
//! | `Bitcast`, `Select` | all that they take |
//!
//! [`Target`] says where a device's own instructions differ from that, and what more it has.
//!
//! [`Access::address`]: trilby_ir::Access::address
//! [`Lens::Bit`]: trilby_ir::Lens::Bit

mod control;
mod invariants;
mod memory;
mod numbers;
mod signature;
mod subgroups;
mod target;

pub use subgroups::subgroup_remarks;
pub use target::Target;
use trilby_ir::{Diagnostic, Function, Kernel, verify};

use crate::transform::{fold, hoist, number, prune, tidy};

/// The core of `kernel`, which has been through every listed pass.
pub fn lower(kernel: &Kernel, target: &Target) -> Result<Kernel, Diagnostic> {
    let mut core = kernel.with_function(signature::flatten(&kernel.function));
    subgroups::lower_fragments(&mut core.function, target)?;
    control::lower(&mut core.function, kernel.options.group);
    memory::lower(&mut core.function, target.bit_loads);
    subgroups::lower_exchanges(&mut core.function, kernel.options.group, target);
    invariants::hoist(&mut core.function);
    // Arithmetic is lowered better where its operands are known.
    tidy(&mut core.function);
    numbers::lower(&mut core, target)?;
    optimise(&mut core.function);
    verify(&core).map_err(|error| error.with_help("this was found after lowering"))?;
    Ok(core)
}

fn optimise(function: &mut Function) {
    fold::run(function);
    hoist::run(function);
    number::run(function);
    prune::run(function);
}
