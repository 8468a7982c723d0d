//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod narrow;
mod shorten;
mod specialise;
mod stagger;
mod tiling;
mod turn;

pub use coarsen::coarsen;
pub use narrow::narrow;
pub use shorten::shorten;
pub use specialise::{Known, specialise};
pub use stagger::stagger;
pub use tiling::{Tiled, Tiler, estimate};
pub use turn::turn;
