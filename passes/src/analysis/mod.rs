//! Facts about a kernel. An analysis changes nothing.

pub mod bounds;
pub(crate) mod cost;
pub(crate) mod flow;
pub mod footprint;
pub mod interval;
pub(crate) mod origins;
pub mod roles;
pub mod uniformity;
pub mod usage;
