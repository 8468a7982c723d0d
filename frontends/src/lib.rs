//! The ways to write a kernel: as `.kir` text, or with the builder.

pub mod kir;

pub use trilby_ir::builder;
