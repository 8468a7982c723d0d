//! Facts about a kernel. An analysis changes nothing.

pub mod usage;
pub mod variance;
