//! Facts about a kernel. An analysis changes nothing.

pub mod bounds;
pub mod cost;
pub(crate) mod flow;
pub mod footprint;
pub mod integers;
pub(crate) mod origins;
pub mod roles;
pub mod uniformity;
pub mod usage;
