//! What a host program sees of a file's items.

use trilby_ir::{Constant, Name, Span, Type};

/// An item that has a counterpart on the host.
#[derive(Debug)]
pub struct Export {
    /// Its name.
    pub name: Name,
    /// Where that is written.
    pub span: Span,
    /// Its doc comments.
    pub docs: String,
    /// What it is.
    pub kind: Exported,
}

/// The kinds of [`Export`].
#[derive(Debug)]
pub enum Exported {
    /// A kernel, with the parameters that take arguments.
    Kernel(Vec<Member>),
    /// A struct.
    Struct {
        /// Its fields.
        fields: Vec<Member>,
        /// Each path in its `#[derive]`s, and where that is written.
        derives: Vec<(String, Span)>,
    },
    /// An alias of data.
    Alias(Type),
    /// A scalar constant.
    Constant(Constant),
}

/// A field or a parameter.
#[derive(Debug)]
pub struct Member {
    /// Its name.
    pub name: Name,
    /// Its doc comments.
    pub docs: String,
    /// Its type, unless an error hides it.
    pub ty: Option<Type>,
}
