//! The `.kir` language.
//!
//! Text goes through four stages, each of which knows only those before it:
//!
//! 1. `syntax` has syn parse it, and keeps the subset of Rust that is the language.
//! 2. `check` infers types and resolves names and methods, which gives the tree in `typed`.
//! 3. `lower` drives the [builder](crate::builder) with that tree.
//! 4. `evaluate` runs the IR of a constant.
//!
//! `module` takes the items of a file through them, each after those that it uses.

mod check;
mod errors;
mod evaluate;
mod export;
mod hygiene;
pub mod limits;
mod loans;
mod lower;
mod module;
mod render;
mod spelling;
mod syntax;
mod ty;
mod typed;

use trilby_ir::{Diagnostic, Kernel};

#[doc(hidden)]
pub use export::{Export, Exported, Member};
#[doc(hidden)]
pub use hygiene::{Context, Hygiene};
#[doc(hidden)]
pub use module::Module;
pub use render::{render, render_files};

/// The kernels of a file, in order, or all of its errors. Each of `defines` overrides a `const`
/// or a `type`.
pub fn parse(
    file: &str,
    text: &str,
    defines: &[(&str, &str)],
) -> Result<Vec<Kernel>, Vec<Diagnostic>> {
    let Module { kernels, errors, .. } = Module::parse(file, text, defines);
    if errors.is_empty() { Ok(kernels) } else { Err(errors) }
}
