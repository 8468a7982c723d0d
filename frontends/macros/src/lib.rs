//! The macros that embed trilby kernels in Rust source.
