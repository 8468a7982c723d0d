//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod demanded_bits;
mod interchange;
mod narrowing;
mod rare_updates;
mod reassociate;
mod specialise;
mod tiling;

pub use coarsen::coarsen;
pub use demanded_bits::narrow_by_demand;
pub use interchange::interchange_axes;
pub use narrowing::{Narrowing, narrow_by_range};
pub use rare_updates::branch_on_rare_updates;
pub use reassociate::reassociate;
pub use specialise::{Known, specialise};
pub use tiling::{Tiled, Tiler, estimate, estimate_each};

use trilby_ir::Function;

/// Computes in 32 bits what `core`, which has been lowered, need not compute in 64: because ranges
/// show that it fits, or because nothing needs its high half.
pub fn narrow_to_words(core: &mut Function) {
    narrow_by_range(core, Narrowing::Words);
    narrow_by_demand(core);
}
