//! The checked tree. Names and methods are resolved, and every dereference is written out.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use trilby_ir::builder::Val;
use trilby_ir::{AtomicOp, BinaryOp, Constant, Lens, Name, Op, Span, Table};

use super::ty::{Inference, Ty};

/// A function's code, or a constant's.
pub(super) struct Body {
    /// Each parameter's name in the IR, with its type and what it binds.
    pub(super) params: Vec<(Name, Ty, Binding)>,
    pub(super) result: Ty,
    pub(super) value: Expr,
    pub(super) locals: Vec<Local>,
    /// The value of each [`Kind::Literal`].
    pub(super) literals: Vec<Constant>,
    pub(super) inference: Inference,
}

#[derive(Clone)]
pub(super) struct Local {
    pub(super) name: Name,
    pub(super) span: Span,
    /// `!` until a `let` without a type or a value is first assigned.
    pub(super) ty: Ty,
    pub(super) kind: LocalKind,
    /// How many blocks are round it.
    pub(super) depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LocalKind {
    Immutable,
    /// Not `mut`, and declared without its value.
    Deferred,
    Mutable,
    /// Holds a view, and stands for the vector behind it.
    Proxy,
}

/// Which local takes each part of a value.
pub(super) enum Binding {
    Local(usize),
    /// Skips this many IR values.
    Ignore(usize),
    Tuple(Vec<Binding>),
}

pub(super) struct Expr {
    pub(super) kind: Kind,
    pub(super) ty: Ty,
    pub(super) span: Span,
}

/// Builds several operations on some operands.
pub(super) type Recipe = for<'b> fn(&[Val<'b>]) -> Val<'b>;

pub(super) enum Kind {
    Literal(usize),
    Constant(Constant),
    /// A view of it.
    Table(Arc<Table>),
    /// One operation on the values of these.
    Op(Op, Vec<Expr>),
    Recipe(Recipe, Vec<Expr>),
    /// A scalar beside a vector stands for every lane.
    Binary(BinaryOp, Box<[Expr; 2]>),
    Call(Name, Vec<Expr>),
    Tuple(Vec<Expr>),
    /// A vector or an array, of its members.
    Construct(Vec<Expr>),
    Splat(Box<Expr>),
    /// Numbered fields in the order written, and the struct that supplies the rest.
    Struct(Vec<(u32, Expr)>, Option<Box<Expr>>),

    Read(PlaceExpr),
    Borrow(PlaceExpr),
    Proxy(PlaceExpr),
    /// The outermost length of an array or a slice.
    Length(PlaceExpr),
    /// Evaluates the value first.
    Assign(Vec<Target>, Box<Expr>),
    /// Evaluates the value first.
    Update(BinaryOp, PlaceExpr, Box<Expr>),
    /// Evaluates the place first.
    Set(PlaceExpr, Box<Expr>),
    Atomic(AtomicOp, PlaceExpr, Vec<Expr>),
    LoadFragment(Box<Corner>),
    StoreFragment(Box<Expr>, Box<Corner>),
    /// A view, a start and an end, and whether the end belongs to the range.
    Slice(Box<Expr>, [Option<Box<Expr>>; 2], bool),

    Let(Binding, Option<Box<Expr>>),
    /// Gives the value of the last.
    Sequence(Vec<Expr>),
    If(Box<[Expr; 3]>),
    Match(Box<Expr>, Vec<Arm>),
    For(Box<Counted>, Box<Expr>),
    Parallel(Vec<Counted>, Box<Expr>),
    /// With the condition of a `while`.
    Loop(Option<Box<Expr>>, Box<Expr>),
    /// A block that `break` can leave.
    Labelled(Box<Expr>),
    /// Leaves the loop or labelled block that has this many others round it.
    Break(usize, Box<Expr>),
    Continue(usize),
    Return(Box<Expr>),
    Error,
}

/// One part of the left side of an assignment.
pub(super) enum Target {
    Place(PlaceExpr),
    /// Skips this many IR values.
    Ignore(usize),
}

pub(super) struct PlaceExpr {
    pub(super) root: Root,
    pub(super) steps: Vec<Step>,
    pub(super) ty: Ty,
    pub(super) span: Span,
}

/// Where a fragment lies in memory.
pub(super) struct Corner {
    /// Its first element.
    pub(super) place: PlaceExpr,
    pub(super) stride: Option<Expr>,
    pub(super) transposed: bool,
}

pub(super) enum Root {
    Local(usize),
    /// What a view or a buffer refers to.
    Target(Box<Expr>, Lens),
    /// A nameless variable that holds this.
    Temporary(Box<Expr>),
}

pub(super) enum Step {
    Index(Expr),
    Field(Name),
    /// To these of the IR values of a tuple.
    Part(Range<usize>),
}

pub(super) struct Arm {
    /// The numbers that it takes. The ends may lie outside the type.
    pub(super) cases: Vec<RangeInclusive<i128>>,
    pub(super) binding: Binding,
    pub(super) body: Expr,
}

/// The head of a `for`.
pub(super) struct Counted {
    pub(super) counter: Binding,
    pub(super) bounds: [Expr; 2],
    pub(super) inclusive: bool,
    /// Whether an odd number of `.rev()` come before the step.
    pub(super) reverse: bool,
    /// The step, and whether an odd number of `.rev()` come after it.
    pub(super) step: Option<(Expr, bool)>,
    pub(super) span: Span,
}

impl Expr {
    pub(super) fn new(kind: Kind, ty: Ty, span: Span) -> Expr {
        Expr { kind, ty, span }
    }

    /// Stands for what has been reported.
    pub(super) fn error(span: Span) -> Expr {
        Expr::new(Kind::Error, Ty::Error, span)
    }

    pub(super) fn unit(span: Span) -> Expr {
        Expr::new(Kind::Sequence(Vec::new()), Ty::unit(), span)
    }

    pub(super) fn constant(constant: impl Into<Constant>, span: Span) -> Expr {
        let constant = constant.into();
        Expr::new(Kind::Constant(constant), constant.ty().into(), span)
    }

    /// Where its value is written: at the end, if it is a block.
    pub(super) fn value_span(&self) -> Span {
        match &self.kind {
            Kind::Sequence(parts) => parts.last().map_or(self.span, Expr::value_span),
            _ => self.span,
        }
    }
}

impl PlaceExpr {
    /// The place one step further.
    pub(super) fn then(mut self, step: Step, ty: Ty, span: Span) -> PlaceExpr {
        self.steps.push(step);
        PlaceExpr { ty, span, ..self }
    }
}

impl From<PlaceExpr> for Expr {
    fn from(place: PlaceExpr) -> Expr {
        let (ty, span) = (place.ty.clone(), place.span);
        Expr::new(Kind::Read(place), ty, span)
    }
}

impl From<Expr> for PlaceExpr {
    fn from(expr: Expr) -> PlaceExpr {
        let (ty, span) = (expr.ty.clone(), expr.span);
        match expr.kind {
            Kind::Read(place) => PlaceExpr { span, ..place },
            _ => PlaceExpr { root: Root::Temporary(expr.into()), steps: Vec::new(), ty, span },
        }
    }
}
