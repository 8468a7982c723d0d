//! A kernel compiler.

pub mod npy;
