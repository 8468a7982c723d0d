//! What a user may choose about the CPU.

use std::num::NonZeroUsize;

/// How to open the CPU. Settings change only those results that the language leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Threads that work on one launch. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Work-items in a gang, whatever it costs: 1, 4, 8, 16 or 32. A group may allow only fewer.
    /// By default a cost model chooses for each kernel.
    pub lanes: Option<u32>,
    /// Whether every launch gets code for its own sizes, or none does. By default a large one does
    /// once it has been repeated.
    pub specialise: Option<bool>,
    /// Extensions of the instruction set to leave unused, by Cranelift's names: `avx`, `fma`.
    pub without: Vec<String>,
}
