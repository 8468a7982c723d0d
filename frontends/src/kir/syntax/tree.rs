//! The syntax tree: the part of Rust's that the language has, with a span on every node.

use trilby_ir::{BinaryOp, CompareOp, Mutability, Name, Piece, Scalar, Span, UnaryOp};

#[derive(Clone)]
pub(crate) struct Ident {
    pub(crate) text: Name,
    pub(crate) span: Span,
}

/// The module whose members are the first file and the files beside it.
pub(crate) const OUTSIDE: usize = 0;
/// The first file.
pub(crate) const ROOT: usize = 1;

/// A file, a `mod`, or a block that declares items. They all stand in one list.
#[derive(Default)]
pub(crate) struct Module {
    /// A block has none.
    pub(crate) name: Option<Name>,
    pub(crate) parent: Option<usize>,
    pub(crate) items: Vec<Item>,
}

pub(crate) struct Item {
    pub(crate) name: Ident,
    pub(crate) is_public: bool,
    pub(crate) generics: Generics,
    pub(crate) kind: ItemKind,
    /// Its doc comments.
    pub(crate) docs: String,
    /// The paths in its `#[derive]`s.
    pub(crate) derives: Vec<(String, Span)>,
    /// The first name of each path in it.
    pub(crate) mentions: Vec<Ident>,
    /// Where all of its text is, if that is Rust for the host too.
    pub(crate) on_host: Option<Span>,
}

pub(crate) enum ItemKind {
    /// In a trait it may lack its value.
    Constant(Type, Option<Expr>),
    /// In a trait it lacks its type.
    Alias(Option<Type>),
    Adt(Adt),
    Function(Function),
    Trait(Vec<Item>),
    Impl(Impl),
    Module(usize),
    Use(Vec<Ident>),
    /// `use path::*`.
    Glob(Vec<Ident>),
    /// A test, which only the host has.
    Test,
    /// It has been reported, and its uses are not.
    Error,
}

#[derive(Default)]
pub(crate) struct Generics {
    /// Each `impl Trait` among a function's parameters adds one, with a name that no text can have.
    pub(crate) params: Vec<GenericParam>,
    /// Types, each with the traits that it must have. Those on `Self` are a trait's supertraits.
    /// An associated type has one, which is itself.
    pub(crate) bounds: Vec<(Type, Vec<Path>)>,
}

pub(crate) struct GenericParam {
    pub(crate) name: Ident,
    /// The type of a `const` parameter.
    pub(crate) constant: Option<Type>,
    pub(crate) default: Option<Type>,
}

/// An algebraic data type: an enum, or a struct, which has one variant.
pub(crate) struct Adt {
    pub(crate) is_enum: bool,
    /// The integer type in an enum's `#[repr]`.
    pub(crate) repr: Option<Scalar>,
    pub(crate) variants: Vec<Variant>,
}

pub(crate) struct Variant {
    pub(crate) name: Ident,
    pub(crate) style: Style,
    pub(crate) fields: Vec<Field>,
    pub(crate) discriminant: Option<Expr>,
    /// Whether it is marked `#[default]`.
    pub(crate) is_default: bool,
    pub(crate) docs: String,
}

/// How the fields of a variant are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// In braces.
    Named,
    /// In parentheses. Their names are their numbers.
    Numbered,
    /// There are none.
    Unit,
}

pub(crate) struct Field {
    pub(crate) name: Ident,
    pub(crate) ty: Type,
    pub(crate) docs: String,
}

pub(crate) struct Impl {
    pub(crate) of_trait: Option<Path>,
    pub(crate) target: Type,
    pub(crate) items: Vec<Item>,
    /// Whether a `#[derive]` has written it.
    pub(crate) is_derived: bool,
}

pub(crate) struct Function {
    pub(crate) kernel: Option<KernelAttribute>,
    pub(crate) is_const: bool,
    /// Whether the first parameter is `self`.
    pub(crate) is_method: bool,
    pub(crate) params: Vec<(Pattern, Type)>,
    pub(crate) result: Option<Type>,
    /// Whether the result has an `impl Trait`, so that only the body can tell its type.
    pub(crate) is_opaque: bool,
    /// In a trait it may have none.
    pub(crate) body: Option<Block>,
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
    Path(Path),
    Array(Box<Type>, Box<Expr>),
    Slice(Box<Type>),
    Reference(Mutability, Box<Type>),
    Tuple(Vec<Type>),
    /// The argument of a `const` parameter.
    Constant(Box<Expr>),
    /// `_`, or `impl Trait` in a result, with its traits.
    Inferred(Vec<Path>),
    Never,
    Error,
}

pub(crate) struct Path {
    /// What stands before the segments in `<T>::name` or `<T as Trait>::name`.
    pub(crate) qualifier: Option<Box<(Type, Option<Path>)>>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) span: Span,
}

/// `Fn(A, B) -> C` is read as `Fn<(A, B), Output = C>`.
pub(crate) struct Segment {
    pub(crate) name: Ident,
    pub(crate) arguments: Vec<Type>,
    pub(crate) bindings: Vec<(Ident, Type)>,
}

pub(crate) struct Pattern {
    pub(crate) kind: PatternKind,
    pub(crate) span: Span,
}

pub(crate) enum PatternKind {
    /// A new variable, or else a constant or a variant of that name.
    Name(Binder, Option<Box<Pattern>>),
    Ignore,
    /// `..` in a list.
    Rest,
    /// A literal, a path or a range.
    Value(Expr),
    /// With the path of a tuple struct or of a variant.
    Tuple(Option<Path>, Vec<Pattern>),
    /// With whether it ends in `..`.
    Struct(Path, Vec<(Ident, Pattern)>, bool),
    Slice(Vec<Pattern>),
    Reference(Box<Pattern>),
    Or(Vec<Pattern>),
    Error,
}

pub(crate) struct Binder {
    pub(crate) name: Ident,
    pub(crate) mutability: Mutability,
    /// Whether it has `ref`, to which the mutability then belongs.
    pub(crate) is_borrowed: bool,
}

pub(crate) struct Block {
    /// The module that holds its items, if it has any.
    pub(crate) scope: Option<usize>,
    pub(crate) statements: Vec<Statement>,
    pub(crate) tail: Option<Box<Expr>>,
    pub(crate) span: Span,
}

pub(crate) enum Statement {
    Let(Box<Let>),
    /// Ends in a semicolon, which drops its value.
    Dropped(Expr),
    /// Ends in a brace, so it must have no value.
    Braced(Expr),
}

pub(crate) struct Let {
    pub(crate) pattern: Pattern,
    pub(crate) ty: Option<Type>,
    pub(crate) value: Option<Expr>,
    pub(crate) otherwise: Option<Expr>,
}

pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) span: Span,
}

pub(crate) enum ExprKind {
    Bool(bool),
    /// With its suffix.
    Number(Number, Option<Name>),
    Text(Name),
    Path(Path),
    /// `_`.
    Hole,
    Unary(UnaryOp, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    Assign(Option<BinaryOp>, Box<[Expr; 2]>),
    Cast(Box<Expr>, Box<Type>),
    Deref(Box<Expr>),
    Borrow(Mutability, Box<Expr>),
    Field(Box<Expr>, Ident),
    Index(Box<[Expr; 2]>),
    Range(Range),
    Call(Box<Expr>, Vec<Expr>),
    Method(Box<Method>),
    Closure(Box<Closure>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat(Box<[Expr; 2]>),
    /// With the value after `..`.
    Struct(Box<Path>, Vec<(Ident, Expr)>, Option<Box<Expr>>),
    Block(Option<Ident>, Box<Block>),
    If(Box<Expr>, Box<Block>, Option<Box<Expr>>),
    /// `let` in a condition.
    Let(Box<Pattern>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    /// `value?`.
    Try(Box<Expr>),
    For(Box<For>),
    /// With the condition of a `while`.
    Loop(Option<Ident>, Option<Box<Expr>>, Box<Block>),
    Break(Option<Ident>, Option<Box<Expr>>),
    Continue(Option<Ident>),
    Return(Option<Box<Expr>>),
    /// Without a condition it always fails, as `panic!` does.
    Assert(Option<Box<Expr>>, Formatted),
    Print(Formatted),
    /// `compile_error!`.
    Refusal(Name),
    Error,
}

/// A format string, and what it shows.
#[derive(Default)]
pub(crate) struct Formatted {
    pub(crate) pieces: Vec<Piece>,
    pub(crate) arguments: Vec<Expr>,
    /// For each [`Piece::Value`], the number of its argument.
    pub(crate) shown: Vec<usize>,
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

pub(crate) struct Closure {
    pub(crate) is_move: bool,
    pub(crate) params: Vec<(Pattern, Option<Type>)>,
    pub(crate) result: Option<Type>,
    pub(crate) body: Expr,
    /// The first name of each path in it.
    pub(crate) mentions: Vec<Ident>,
}

pub(crate) struct Arm {
    pub(crate) pattern: Pattern,
    pub(crate) guard: Option<Expr>,
    pub(crate) body: Expr,
}

pub(crate) struct For {
    pub(crate) label: Option<Ident>,
    pub(crate) parallel: bool,
    pub(crate) pattern: Pattern,
    pub(crate) source: Expr,
    pub(crate) body: Block,
}

impl Item {
    /// An item with no attributes and no generics.
    pub(crate) fn plain(name: Ident, kind: ItemKind) -> Item {
        let (generics, docs, derives, mentions, on_host) = Default::default();
        Item { name, is_public: true, generics, kind, docs, derives, mentions, on_host }
    }

    /// The items inside a trait or an `impl`.
    pub(crate) fn members(&self) -> &[Item] {
        match &self.kind {
            ItemKind::Trait(items) | ItemKind::Impl(Impl { items, .. }) => items,
            _ => &[],
        }
    }
}

impl GenericParam {
    /// Whether an `impl Trait` has added it.
    pub(crate) fn is_anonymous(&self) -> bool {
        self.name.text.starts_with("impl ")
    }
}

impl Adt {
    /// The type of an enum's tag. That of an `Option` or a `Result` is a truth value.
    pub(crate) fn tag(&self) -> Scalar {
        let has_fields = self.variants.iter().any(|variant| !variant.fields.is_empty());
        let is_numbered = self.variants.iter().any(|variant| variant.discriminant.is_some());
        let is_binary = self.variants.len() == 2 && has_fields && !is_numbered;
        self.repr.unwrap_or(if is_binary { Scalar::Bool } else { Scalar::I32 })
    }
}

impl Function {
    /// What errors and launchers call a parameter.
    pub(crate) fn parameter_name(&self, position: usize) -> Ident {
        match &self.params[position].0 {
            Pattern { kind: PatternKind::Name(binder, _), .. } => binder.name.clone(),
            pattern => Ident { text: format!("_{position}").into(), span: pattern.span },
        }
    }
}

impl Path {
    /// The name that is the whole of it.
    pub(crate) fn as_name(&self) -> Option<&Ident> {
        match (&self.qualifier, &self.segments[..]) {
            (None, [only]) if only.arguments.is_empty() => Some(&only.name),
            _ => None,
        }
    }

    /// The `T` of `T::name` or of `<T>::name`.
    pub(crate) fn owner_name(&self) -> Option<&Ident> {
        match (self.qualifier.as_deref(), &self.segments[..]) {
            (None, [owner, _]) if owner.arguments.is_empty() => Some(&owner.name),
            (Some((owner, None)), [_]) => owner.as_name(),
            _ => None,
        }
    }

    pub(crate) fn last(&self) -> &Segment {
        self.segments.last().expect("a path has a segment")
    }
}

impl From<Ident> for Path {
    fn from(name: Ident) -> Path {
        let span = name.span;
        let segments = vec![Segment { name, arguments: Vec::new(), bindings: Vec::new() }];
        Path { qualifier: None, segments, span }
    }
}

impl From<Ident> for Type {
    fn from(name: Ident) -> Type {
        Type { span: name.span, kind: TypeKind::Path(name.into()) }
    }
}

impl Type {
    /// The name that is the whole of it.
    pub(crate) fn as_name(&self) -> Option<&Ident> {
        if let TypeKind::Path(path) = &self.kind { path.as_name() } else { None }
    }
}

impl Expr {
    /// The name that is the whole of it.
    pub(crate) fn as_name(&self) -> Option<&Ident> {
        if let ExprKind::Path(path) = &self.kind { path.as_name() } else { None }
    }

    pub(crate) fn is_empty_array(&self) -> bool {
        matches!(&self.kind, ExprKind::Array(elements) if elements.is_empty())
    }
}

impl Formatted {
    pub(crate) fn plain(text: impl Into<String>) -> Formatted {
        Formatted { pieces: vec![Piece::Text(text.into())], ..Formatted::default() }
    }
}
