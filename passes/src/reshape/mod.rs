//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod demanded_bits;
mod interchange;
mod narrowing;
mod software_pipelining;
mod specialise;
mod tiling;

pub use coarsen::coarsen;
pub use demanded_bits::narrow_by_demand;
pub use interchange::interchange_axes;
pub use narrowing::narrow_by_range;
pub use software_pipelining::pipeline_loops;
pub use specialise::{Known, specialise};
pub use tiling::{Tiled, Tiler, estimate};
