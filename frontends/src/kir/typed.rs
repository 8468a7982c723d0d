//! The checked tree. Names and methods are resolved, and every dereference is written out.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use trilby_ir::builder::Val;
use trilby_ir::{
    AtomicOp, BinaryOp, CompareOp, Constant, Lens, Name, Op, Piece, Span, Table, UnaryOp,
};

use super::inference::Inference;
use super::ty::Ty;

/// A function with frozen arguments for all of its generic parameters, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Instance(pub(super) usize);

/// The code of one instance of a function, or of a constant.
pub(super) struct Body {
    pub(super) code: Code,
    /// Its closures, and the bodies of its loops over iterators.
    pub(super) closures: Vec<Option<Code>>,
    /// What each [`Kind::Call`] runs. After an error, some may be missing.
    pub(super) callees: Vec<Option<Instance>>,
    pub(super) locals: Vec<Local>,
    /// The value of each [`Kind::Literal`].
    pub(super) literals: Vec<Constant>,
    pub(super) inference: Inference,
}

/// What can be called.
pub(super) struct Code {
    pub(super) params: Vec<Pattern>,
    pub(super) value: Expr,
    pub(super) result: Ty,
    /// Whether `return` leaves it; or `continue`, if it is the body of a loop.
    pub(super) is_left_early: bool,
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
    pub(super) is_used: bool,
    /// The numbers of the closures that may assign to it.
    pub(super) changed_by: BTreeSet<usize>,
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

pub(super) struct Pattern {
    pub(super) kind: PatternKind,
    /// The type of the place that it is matched against.
    pub(super) ty: Ty,
    pub(super) span: Span,
}

pub(super) enum PatternKind {
    Ignore,
    /// A local that takes the value, or a reference to it if the flag is set; and what follows `@`.
    Bind(usize, bool, Option<Box<Pattern>>),
    /// Integers, or truth values. The ends may lie outside the type.
    Range(RangeInclusive<i128>),
    /// How a float must compare with each of these.
    Compare(Vec<(CompareOp, Expr)>),
    /// A variant by its number, with patterns for some of its fields. A tuple has variant 0.
    Variant(usize, Vec<(usize, Pattern)>),
    /// Of an array or a slice: those before any `..`, what takes the `..`, and those after it.
    Elements(Vec<Pattern>, Option<Box<Pattern>>, Vec<Pattern>),
    Deref(Box<Pattern>),
    Or(Vec<Pattern>),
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
    /// A cast to the expression's type, unless the number or the vector has that already.
    Convert(Box<Expr>),
    /// Of one of the body's callees.
    Call(usize, Vec<Expr>),
    /// One of the body's closures, the locals that it may use, and whether it copies them.
    Closure(usize, Vec<usize>, bool),
    /// Calls the closure in a place.
    Invoke(PlaceExpr, Vec<Expr>),
    Tuple(Vec<Expr>),
    /// A vector or an array, of its members.
    Construct(Vec<Expr>),
    Splat(Box<Expr>),
    /// A variant by its number; numbered fields in the order written; and the struct that supplies
    /// the rest.
    Variant(usize, Vec<(usize, Expr)>, Option<Box<Expr>>),
    /// The discriminant of an enum's value.
    Discriminant(Box<Expr>),
    Unspecified,
    /// `private` or `shared` memory, for what the expression's type refers to.
    Memory(fn(trilby_ir::Type) -> Op),
    /// Without a condition it always fails.
    Assert(Option<Box<Expr>>, Formatted),
    Print(Formatted),

    Read(PlaceExpr),
    Borrow(PlaceExpr),
    /// `&*view`, which dumps write for a reference to the whole of a view.
    Reborrow(PlaceExpr),
    Proxy(PlaceExpr),
    /// The outermost length of an array or a slice.
    Length(PlaceExpr),
    /// Evaluates the value first.
    Assign(PlaceExpr, Box<Expr>),
    /// Evaluates the value first.
    Update(BinaryOp, PlaceExpr, Box<Expr>),
    /// Evaluates the place first.
    Set(PlaceExpr, Box<Expr>),
    Atomic(AtomicOp, PlaceExpr, Vec<Expr>),
    LoadFragment(Box<Corner>),
    StoreFragment(Box<Expr>, Box<Corner>),
    /// A view, a start and an end, and whether the end belongs to the range.
    Slice(Box<Expr>, [Option<Box<Expr>>; 2], bool),

    /// The pattern matches every value.
    Let(Box<Pattern>, PlaceExpr),
    /// Makes the variables of locals that have no value yet.
    Declare(Vec<usize>),
    /// Whether the pattern matches. If so, its locals, which have been declared, have their values.
    Is(PlaceExpr, Box<Pattern>),
    /// Gives the value of the last.
    Sequence(Vec<Expr>),
    If(Box<[Expr; 3]>),
    Match(PlaceExpr, Vec<Arm>),
    For(Box<Counted>, Box<Expr>),
    /// A loop over an iterator: the call that runs it, and whether `break` leaves it.
    Each(Box<Expr>, bool),
    /// One of the body's closures, as the last argument of that call. It may leave by any exit.
    LoopBody(usize),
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

/// A format string, and what it shows.
pub(super) struct Formatted {
    pub(super) pieces: Vec<Piece>,
    pub(super) arguments: Vec<Expr>,
    /// For each [`Piece::Value`], the number of its argument.
    pub(super) shown: Vec<usize>,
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
    /// To an element, of this type.
    Index(Box<Expr>, Ty),
    /// To a field of a variant of this type, or to a lane or a tuple's part, by their numbers.
    Field(Ty, usize, usize),
}

pub(super) struct Arm {
    pub(super) pattern: Pattern,
    pub(super) guard: Option<Expr>,
    pub(super) body: Expr,
}

/// The head of a `for`.
pub(super) struct Counted {
    pub(super) counter: Pattern,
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

    /// Whether it is made of literals and constant numbers alone, with simple arithmetic on them. It divides only by literals,
    /// as a named divisor may be 0 in a branch that never runs.
    fn is_literal(&self) -> bool {
        match &self.kind {
            Kind::Literal(_) | Kind::Constant(_) | Kind::Unspecified => true,
            Kind::Construct(parts)
            | Kind::Tuple(parts)
            | Kind::Op(Op::Cast(_) | Op::Unary(UnaryOp::Neg | UnaryOp::Not), parts) => {
                parts.iter().all(Expr::is_literal)
            }
            Kind::Binary(op, operands) => {
                use BinaryOp::{Add, And, Div, Mul, Or, Shl, Shr, Sub, Xor};
                let is_safe = matches!(op, Add | Sub | Mul | And | Or | Xor | Shl | Shr)
                    || (*op == Div && matches!(operands[1].kind, Kind::Literal(_)));
                is_safe && operands.iter().all(Expr::is_literal)
            }
            Kind::Splat(member) => !matches!(self.ty, Ty::Fragment(_)) && member.is_literal(),
            Kind::Variant(_, fields, None) => fields.iter().all(|(_, field)| field.is_literal()),
            _ => false,
        }
    }

    /// Where its value is written: at the end, if it is a block.
    pub(super) fn value_span(&self) -> Span {
        match &self.kind {
            Kind::Sequence(parts) => parts.last().map_or(self.span, Expr::value_span),
            _ => self.span,
        }
    }
}

impl Pattern {
    pub(super) fn ignore(ty: Ty, span: Span) -> Pattern {
        Pattern { kind: PatternKind::Ignore, ty, span }
    }

    /// The patterns directly inside it.
    pub(super) fn children(&self) -> Vec<&Pattern> {
        match &self.kind {
            PatternKind::Bind(_, _, inner) => inner.as_deref().into_iter().collect(),
            PatternKind::Variant(_, fields) => fields.iter().map(|(_, field)| field).collect(),
            PatternKind::Elements(before, rest, after) => {
                before.iter().chain(rest.as_deref()).chain(after).collect()
            }
            PatternKind::Deref(inner) => vec![inner],
            PatternKind::Or(cases) => cases.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds of it, or of any pattern inside it.
    pub(super) fn any(&self, test: &impl Fn(&PatternKind) -> bool) -> bool {
        test(&self.kind) || self.children().into_iter().any(|child| child.any(test))
    }

    /// The locals that it binds.
    pub(super) fn locals(&self) -> Vec<usize> {
        let (own, children) = match &self.kind {
            &PatternKind::Bind(local, ..) => (Some(local), self.children()),
            PatternKind::Or(cases) => (None, cases.iter().take(1).collect()),
            _ => (None, self.children()),
        };
        own.into_iter().chain(children.into_iter().flat_map(Pattern::locals)).collect()
    }
}

impl PlaceExpr {
    /// A nameless variable that holds `value`.
    pub(super) fn temporary(value: Expr) -> PlaceExpr {
        let (ty, span) = (value.ty.clone(), value.span);
        PlaceExpr { root: Root::Temporary(value.into()), steps: Vec::new(), ty, span }
    }

    /// Its value, if that is a number or an array of literals. A `&` of one is *promoted*, as in Rust:
    /// it shows a table, and so may outlive its block.
    pub(super) fn promotable(&self) -> Option<&Expr> {
        let (Root::Temporary(value), []) = (&self.root, &self.steps[..]) else { return None };
        let is_array = matches!(value.kind, Kind::Construct(_) | Kind::Splat(_))
            && matches!(value.ty, Ty::Array(..));
        let is_number = matches!(value.kind, Kind::Literal(_) | Kind::Constant(_));
        (is_number || (is_array && value.is_literal())).then_some(value)
    }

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
        match expr.kind {
            Kind::Read(place) => PlaceExpr { span: expr.span, ty: expr.ty, ..place },
            _ => PlaceExpr::temporary(expr),
        }
    }
}
