//! How large source text may be. Past a limit it is refused; below, work grows linearly.
//!
//! [`trilby_ir::limits`] has the limits on the kernels that it describes.

/// Bytes in one file.
pub const SOURCE_BYTES: usize = 16 << 20;

/// Brackets of any kind inside one another.
pub const BRACKETS: usize = 1000;

/// Tokens in one chain, such as a sum or a run of `else if`, with the chains round it. A pair of
/// brackets counts as one token, and each statement or list item starts a new chain.
///
/// Built without optimisation, syn takes about 35 KiB of stack for each `&` of a type.
pub const CHAIN: usize = 5000;

/// Characters in one name or number.
pub const WORD: usize = 1000;

/// Arrays, structs and tuples inside one another.
pub const TYPE_DEPTH: usize = 32;

/// Parts of a tuple that has a name or is in another, with the parts of the tuples inside it.
pub const TUPLE_PARTS: usize = 256;

/// Variables that `let` has declared without a value, and that are still waiting for one.
pub const UNASSIGNED: usize = 256;

/// Fields in one struct.
pub const FIELDS: usize = 1024;

/// Bytes in all constants of a file together.
pub const TABLE_BYTES: u64 = 64 << 20;

/// Errors that one run reports.
pub const ERRORS: usize = 100;
