//! Which names came from which expansion of a `macro_rules!` macro.
//!
//! In Rust, a variable or a label that a macro's own text declares is not the one of the same name
//! in its arguments. Text cannot show that, so `#[kernels]` sends this table along with it.

use trilby_ir::Span;

/// The expansion that a name came from. Names mean the same variable only within one.
pub type Context = u32;

/// The context of each name of a file, by the line and column at which it starts. The rest are in context 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hygiene<'a>(pub &'a [((u32, u32), Context)]);

impl Hygiene<'_> {
    /// The context of the name at `span`. The table is in the order of the text.
    pub(super) fn context(self, span: Span) -> Context {
        let found = self.0.binary_search_by_key(&(span.line, span.column), |&(start, _)| start);
        found.ok().map_or(0, |index| self.0[index].1)
    }
}
