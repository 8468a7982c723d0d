//! Facts about a kernel. Only `UnprovedChecks::remove_others` and `Affine::emit` change one.

pub mod addressing;
pub mod bounds;
pub mod cost;
pub(crate) mod dependence;
mod exits;
pub(crate) mod extremes;
pub(crate) mod flow;
pub mod footprint;
pub(crate) mod independence;
pub(crate) mod induction;
pub mod integers;
pub(crate) mod loop_nest;
pub(crate) mod origins;
mod paths;
pub mod reciprocal;
pub mod roles;
pub(crate) mod termination;
pub mod uniformity;
pub mod usage;
pub mod workload;
