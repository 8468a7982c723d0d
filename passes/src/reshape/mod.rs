//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod narrow;

pub use coarsen::coarsen;
pub use narrow::narrow;
