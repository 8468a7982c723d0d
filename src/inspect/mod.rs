//! Shows what the compiler did to a kernel: in words, as diffs, and as a page.

mod diff;
mod explanation;
mod folder;
mod html;
mod page;

pub use explanation::{Explanation, Remark, Section};
pub(crate) use folder::dump_if_asked;
