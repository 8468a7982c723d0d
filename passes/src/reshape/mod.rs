//! Rewrites that pay only when neighbouring work-items run as one. A code generator picks them.

mod coarsen;
mod loads;
mod narrow;
mod shorten;

pub use coarsen::coarsen;
pub use loads::hoist_loads;
pub use narrow::narrow;
pub use shorten::shorten;
