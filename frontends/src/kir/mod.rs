//! The `.kir` language.
//!
//! Text goes through these stages, each of which knows only those before it:
//!
//! 1. `syntax` has syn parse it, and keeps the subset of Rust that is the language.
//! 2. `resolve` finds the item that each name means, in the program and in the `library`.
//! 3. `check` infers types, and finds methods and `impl`s. For each instance of a function, that gives
//!    the tree in `typed`.
//! 4. `lower` drives the [builder](crate::builder) with that tree. It splits tuples and enums as
//!    `layout` says, and expands closures, so the IR has none of them.
//! 5. `evaluate` runs the IR of a constant.
//!
//! A type may need a constant, and a constant may call a function. So `check::Program` takes each item
//! through the last three stages when it is first needed, and `module` asks it for all of a file's.

mod check;
mod errors;
mod evaluate;
mod export;
mod exporter;
mod hygiene;
mod inference;
mod layout;
mod library;
pub mod limits;
mod loans;
mod lower;
mod module;
mod numbers;
mod render;
mod resolve;
mod spelling;
mod syntax;
mod ty;
mod typed;

use trilby_ir::{Diagnostic, Kernel};

#[doc(hidden)]
pub use export::{Data, Export, Exported, HostType, Member, Variant};
#[doc(hidden)]
pub use hygiene::{Context, Hygiene};
#[doc(hidden)]
pub use module::{Module, Options};
#[doc(hidden)]
pub use render::text_at;
pub use render::{render, render_files};
#[doc(hidden)]
pub use syntax::{Loader, tree::Style};

/// The kernels of a text that needs no other file, in order, or all of its errors. Each of `defines`
/// overrides a `const` or a `type`, or gives a generic parameter of the kernels.
pub fn parse(
    file: &str,
    text: &str,
    defines: &[(&str, &str)],
) -> Result<Vec<Kernel>, Vec<Diagnostic>> {
    let Module { kernels, errors, .. } =
        Module::parse(file, text, Options { defines, ..Options::default() });
    if errors.is_empty() { Ok(kernels) } else { Err(errors) }
}
