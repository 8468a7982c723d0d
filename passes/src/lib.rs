//! The passes and analyses of the trilby kernel compiler.
//!
//! [`compile`] runs [`PASSES`] in order. Their results are source text again, the same for every
//! device. A code generator then calls [`lower`](lower::lower), which leaves a small core of the
//! same IR.
//!
//! This crate knows no parser and no device.

pub mod analysis;
pub mod explain;
pub mod lower;
mod pipeline;
mod range;
pub mod reshape;
mod transform;

pub use pipeline::{Compiled, PASSES, Pass, compile, compile_observed};
pub use range::RangeKernel;
