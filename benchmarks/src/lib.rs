//! The benchmark suite of trilby.
