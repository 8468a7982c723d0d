//! The structured SSA form of trilby's kernels.
//!
//! A [`Kernel`] is a [`Function`] with launch options. A function is a tree of [`Region`]s, each
//! a list of [`Inst`]s with one entry and one exit; a [`Value`] leaves a region only as one of
//! its yields. [`Op`] lists every operation, and its doc comments are the specification.
//!
//! - [`builder`] makes IR from variables, `break` and `return`. People and front ends call it.
//! - [`Cursor`] appends operations as they are. Passes call it.
//! - [`Control`] and [`MemoryAccess`] name the parts of a branch, a loop or an access.
//! - [`verify`] checks the invariants, and [`print`](mod@print) writes IR as source text.
//! - [`eval`] gives every scalar operation its meaning, and [`subgroup`] every exchange.
//!
//! This crate knows no parser, pass or device.

mod access;
pub mod builder;
mod calls;
mod constant;
mod control;
mod cursor;
mod diagnostic;
pub mod eval;
mod float_mode;
mod format;
mod function;
mod kernel;
pub mod limits;
mod link;
mod loop_range;
mod memory_access;
mod op;
mod operator;
pub mod print;
pub mod reduction;
mod rewrite;
mod scalar;
pub mod small_float;
pub mod ssa;
mod stack;
pub mod subgroup;
mod substitution;
mod types;
mod typing;
mod verify;

pub use access::{Access, Items, Lens, Path, Step};
pub use calls::{CallSite, InlinedAt, InlinedCalls};
pub use constant::{Constant, Table};
pub use control::{Branch, Carried, Control, ForLoop, Iteration, Loop, ParallelNest, WhileLoop};
pub use cursor::Cursor;
pub use diagnostic::{Diagnostic, SourceLine, Span};
pub use float_mode::IeeeMode;
pub use format::{Format, FormatError, Piece};
pub use function::{Def, Function, Inst, InstData, Region, RegionData, UseCounts, Value, Values};
pub use kernel::{FileNames, Kernel, KernelOptions, SourceFile};
pub use loop_range::LoopRange;
pub use memory_access::MemoryAccess;
pub use op::{Axis, Builtin, Callee, Check, Count, Op};
pub use operator::{AtomicOp, BinaryOp, CompareOp, UnaryOp};
pub use rewrite::rewrite;
pub use scalar::Scalar;
pub use substitution::Substitution;
pub use types::{Field, Mutability, StructType, Type};
pub use verify::{verify, verify_function, verify_lowered};

/// A name from source text.
pub type Name = std::sync::Arc<str>;
