//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod narrow;
mod shorten;
mod stagger;

pub use coarsen::coarsen;
pub use narrow::narrow;
pub use shorten::shorten;
pub use stagger::stagger;
