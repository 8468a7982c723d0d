//! How large a kernel may be. Past a limit the compiler refuses; below it, work grows linearly.

pub use crate::stack::{on_deep_thread, with_deep_stack};

/// Branches and loops inside one another, after inlining. What follows an early exit counts as
/// one level deeper.
pub const NESTING: usize = 400;

/// Helpers that call one another in a chain.
pub const CALL_DEPTH: usize = 200;

/// Operations in one kernel, after inlining and after aggregates are split.
pub const OPERATIONS: usize = 500_000;

/// Places that one view may refer to: origins, and fields within them.
pub const ORIGINS: usize = 256;

/// Reduction variables of one `#[parallel]` loop.
pub const REDUCTION_VARIABLES: usize = 1024;

/// Bytes in one struct or fixed array that is held as a value, and in all private arrays of a
/// work-item.
pub const PRIVATE_BYTES: u64 = 256 << 10;

/// Elements in a buffer or a view. Lengths are `i32`.
pub const LENGTH: u64 = i32::MAX as u64;

/// Axes of a buffer.
pub const AXES: u8 = 4;

/// The lines of `println!` that one launch keeps.
pub const PRINTED_LINES: usize = 1 << 14;
