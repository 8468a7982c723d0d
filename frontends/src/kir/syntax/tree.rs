//! The syntax tree: the part of Rust's that the language has, with a span on every node.

use trilby_ir::{BinaryOp, CompareOp, Mutability, Name, Piece, Scalar, Span, UnaryOp};

#[derive(Clone)]
pub(crate) struct Ident {
    pub(crate) text: Name,
    pub(crate) span: Span,
}

/// Which kind of item a name stands for, as its position shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Namespace {
    Type,
    Constant,
    Function,
}

pub(crate) struct Item {
    pub(crate) name: Ident,
    pub(crate) kind: ItemKind,
    /// Its doc comments.
    pub(crate) docs: String,
    /// The paths in its `#[derive]`s.
    pub(crate) derives: Vec<(String, Span)>,
    /// Every name inside it that may be another item's.
    pub(crate) uses: Vec<(Namespace, Ident)>,
}

pub(crate) enum ItemKind {
    Constant(Type, Expr),
    Alias(Type),
    Struct(Vec<Field>),
    Function(Function),
    /// It has been reported, and its uses are not.
    Error,
}

pub(crate) struct Field {
    pub(crate) name: Ident,
    pub(crate) ty: Type,
    pub(crate) docs: String,
}

pub(crate) struct Function {
    pub(crate) kernel: Option<KernelAttribute>,
    pub(crate) params: Vec<(Pattern, Type)>,
    pub(crate) result: Option<Type>,
    pub(crate) body: Block,
}

#[derive(Default)]
pub(crate) struct KernelAttribute {
    pub(crate) group: Option<Expr>,
    pub(crate) fast_math: bool,
}

pub(crate) struct Type {
    pub(crate) kind: TypeKind,
    pub(crate) span: Span,
}

pub(crate) enum TypeKind {
    Named(Ident, Vec<Type>),
    Array(Box<Type>, Box<Expr>),
    Slice(Box<Type>),
    Reference(Mutability, Box<Type>),
    Tuple(Vec<Type>),
    Error,
}

/// What a `let`, a parameter or a `for` binds.
pub(crate) struct Pattern {
    pub(crate) kind: PatternKind,
    pub(crate) span: Span,
}

pub(crate) enum PatternKind {
    Name(Name, Mutability),
    Ignore,
    Tuple(Vec<Pattern>),
    /// It has been reported. These are the names in it.
    Error(Vec<Name>),
}

pub(crate) struct Block {
    pub(crate) statements: Vec<Statement>,
    pub(crate) tail: Option<Box<Expr>>,
    pub(crate) span: Span,
}

pub(crate) enum Statement {
    Let(Pattern, Option<Type>, Option<Expr>),
    /// Ends in a semicolon, which drops its value.
    Dropped(Expr),
    /// Ends in a brace, so it must have no value.
    Braced(Expr),
}

pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) span: Span,
}

pub(crate) enum ExprKind {
    Bool(bool),
    /// With its suffix.
    Number(Number, Option<Scalar>),
    Text(Name),
    Path(Path),
    /// `_`.
    Hole,
    Unary(UnaryOp, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    Assign(Option<BinaryOp>, Box<[Expr; 2]>),
    Cast(Box<Expr>, Type),
    Deref(Box<Expr>),
    Borrow(Mutability, Box<Expr>),
    Field(Box<Expr>, Ident),
    Index(Box<[Expr; 2]>),
    Range(Range),
    Call(Path, Vec<Expr>),
    Method(Box<Method>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat(Box<[Expr; 2]>),
    /// With the value after `..`.
    Struct(Ident, Vec<(Ident, Expr)>, Option<Box<Expr>>),
    Block(Option<Ident>, Block),
    If(Box<Expr>, Block, Option<Box<Expr>>),
    Match(Box<Expr>, Vec<Arm>),
    For(Box<For>),
    /// With the condition of a `while`.
    Loop(Option<Ident>, Option<Box<Expr>>, Block),
    Break(Option<Ident>, Option<Box<Expr>>),
    Continue(Option<Ident>),
    Return(Option<Box<Expr>>),
    Assert(Box<Expr>, Name),
    Print(Vec<Piece>, Vec<Expr>),
    Error,
}

/// A literal, with the minus sign that stands directly before it.
#[derive(Clone)]
pub(crate) enum Number {
    Int(i128),
    /// In decimal, because it is rounded once, when its type is known.
    Float(Name),
}

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    And,
    Or,
}

pub(crate) struct Path {
    pub(crate) segments: Vec<Ident>,
    pub(crate) generics: Vec<Type>,
}

pub(crate) struct Range {
    pub(crate) start: Option<Box<Expr>>,
    pub(crate) end: Option<Box<Expr>>,
    pub(crate) inclusive: bool,
}

pub(crate) struct Method {
    pub(crate) receiver: Expr,
    pub(crate) name: Ident,
    pub(crate) generics: Vec<Type>,
    pub(crate) arguments: Vec<Expr>,
}

pub(crate) struct Arm {
    /// The alternatives: each a literal, a path, a range or `_`.
    pub(crate) cases: Vec<Expr>,
    pub(crate) body: Expr,
}

pub(crate) struct For {
    pub(crate) label: Option<Ident>,
    pub(crate) parallel: bool,
    pub(crate) counter: Pattern,
    pub(crate) range: Expr,
    pub(crate) body: Block,
}
