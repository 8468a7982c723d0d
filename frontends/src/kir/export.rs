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
    /// A struct, with its fields.
    Struct(Vec<Member>),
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
