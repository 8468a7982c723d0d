//! The type checker. It visits each expression once, and goes on after an error.

mod bindings;
mod calls;
mod control;
mod expressions;
mod flow;
mod hints;
mod items;
mod loops;
mod matches;
mod memory;
mod methods;
mod names;
mod operators;
mod parallel;
mod places;
mod subgroups;
mod types;

use std::mem::take;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use trilby_ir::{Constant, Mutability, Name, Scalar, Span};

pub(super) use items::{Globals, declare, function};

use self::flow::Flow;
use super::errors::Errors;
use super::hygiene::Context;
use super::loans::{Cause, Facts, Reason};
use super::syntax::tree::{Ident, Number};
use super::ty::{Inference, Ty};
use super::typed::{Binding, Body, Expr, Local};

/// Checks one function or constant.
struct Checker<'a> {
    globals: &'a Globals<'a>,
    errors: &'a mut Errors,
    /// How many errors there were at the start.
    earlier_errors: usize,
    /// Whether it has used an item that has an error.
    is_tainted: bool,
    inference: Inference,
    /// What `return` takes. A constant has nothing.
    result: Option<Ty>,
    /// Whether the function has a `KernelContext`.
    has_context: bool,

    locals: Vec<Local>,
    names: Names,
    /// The locals in scope, in order.
    visible: Vec<usize>,
    /// The names of the variables round a constant expression, which it cannot use.
    surrounding: Option<&'a Names>,
    /// How many blocks are round the cursor.
    depth: usize,
    flow: Flow,
    /// The latest assignment to each local that was declared without its value.
    assignments: FxHashMap<usize, Span>,
    exits: Vec<control::Exit>,
    parallel: parallel::Parallel,

    literals: Vec<(Number, Ty, Span)>,
    demands: Vec<Demand>,
    /// For each `match`, its type and the numbers that its arms take.
    matches: Vec<(Ty, Span, Vec<RangeInclusive<i128>>)>,
}

/// For each name, the locals that have it, innermost last, and the context of each.
type Names = FxHashMap<Name, Vec<(usize, Context)>>;

/// That an operation takes a number whose type is still open.
struct Demand {
    ty: Ty,
    span: Span,
    operation: &'static str,
    takes: Box<dyn Fn(Scalar) -> bool>,
}

impl<'a> Checker<'a> {
    fn new(globals: &'a Globals<'a>, errors: &'a mut Errors) -> Checker<'a> {
        Checker {
            globals,
            earlier_errors: errors.count(),
            errors,
            is_tainted: false,
            inference: Inference::default(),
            result: None,
            has_context: false,
            locals: Vec::new(),
            names: FxHashMap::default(),
            visible: Vec::new(),
            surrounding: None,
            depth: 1,
            flow: Flow::START,
            assignments: FxHashMap::default(),
            exits: Vec::new(),
            parallel: parallel::Parallel::default(),
            literals: Vec::new(),
            demands: Vec::new(),
            matches: Vec::new(),
        }
    }

    /// Reports an error, and gives an expression to go on with.
    fn fail(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Expr {
        self.errors.add(span, message, help);
        Expr::error(span)
    }

    /// Stands for a use of something whose error was reported elsewhere.
    fn tainted(&mut self, span: Span) -> Expr {
        self.is_tainted = true;
        Expr::error(span)
    }

    fn is_sound(&self) -> bool {
        !self.is_tainted && self.errors.count() == self.earlier_errors
    }

    fn show(&self, ty: &Ty) -> String {
        self.inference.show(ty)
    }

    /// Whether a value of type `from`, written at `span`, can be copied to a `to`.
    fn fits(&mut self, from: &Ty, to: &Ty, span: Span) -> bool {
        match (from, to) {
            (Ty::Never, _) => true,
            (Ty::Tuple(from), Ty::Tuple(to)) => {
                from.len() == to.len()
                    && from.iter().zip(&**to).all(|(from, to)| self.fits(from, to, span))
            }
            (Ty::Reference(from, a), Ty::Reference(to, b)) => {
                let fits = self.inference.unify(&a.unsize(), &b.unsize());
                fits.then(|| self.inference.loans.flow(*from, *to, span)).is_some()
            }
            _ => self.inference.unify(from, to),
        }
    }

    /// Reports `value` unless it can be copied to a `wanted`.
    fn expect(&mut self, value: &Expr, wanted: &Ty) {
        if !self.fits(&value.ty, wanted, value.value_span()) {
            self.mismatch(value.value_span(), &value.ty, wanted);
        }
    }

    fn mismatch(&mut self, span: Span, found: &Ty, wanted: &Ty) {
        let help = self.conversion(found, wanted);
        let (wanted, found) = (self.show(wanted), self.show(found));
        self.fail(span, format!("mismatched types: expected `{wanted}`, found `{found}`"), help);
    }

    /// How to make a `wanted` of a `found`.
    fn conversion(&self, found: &Ty, wanted: &Ty) -> String {
        let (from, to) = (self.inference.scalar(found), self.inference.scalar(wanted));
        match (found, wanted, from.zip(to)) {
            (.., Some((_, Scalar::Bool))) => "compare it, as in `x != 0`".into(),
            (.., Some((from, to))) if self.inference.is_open(found) && from.is_int() => {
                format!("write a float literal, such as `1.0`, or convert with `as {to}`")
            }
            (.., Some((Scalar::Bool, to))) if to.is_float() => {
                format!("convert it with `as i32 as {to}`")
            }
            (.., Some((_, to))) => format!("convert it with `as {to}`"),
            (Ty::Reference(_, from), Ty::Reference(_, to), _)
                if matches!((&**from, &**to), (Ty::Buffer(..), Ty::Slice(_))) =>
            {
                "make a view of the buffer, as with `.array_view()`".into()
            }
            (Ty::Reference(..), ..) if wanted.is_data() => "read it with `*` or an index".into(),
            (_, Ty::Reference(loan, _), _) if found.is_data() => {
                format!("borrow it with `{}`", loan.mutability.to_string().trim())
            }
            (_, Ty::Vector(..), _) if found.is_scalar() => {
                format!("fill every lane with `{}::splat`", self.show(wanted))
            }
            (Ty::Fragment(_), Ty::Fragment(_), _) => {
                "factors are `Fragment<f16>`, sums are `Fragment<f32>`, and neither converts".into()
            }
            _ if wanted.is_unit() => "no value is wanted here; drop it with a `;`".into(),
            _ if found.is_unit() => "this gives no value; is there a `;` too many?".into(),
            _ => format!("a value of type `{}` is needed here", self.show(wanted)),
        }
    }

    /// `ty` for a variable that lives at `depth`. What its views allow is inferred.
    fn hold(&mut self, ty: &Ty, depth: usize) -> Ty {
        ty.map_references(&mut |loan, target| {
            let facts = Facts { kept_at: Some(depth), ..Facts::default() };
            Ty::Reference(self.inference.loans.add(loan.mutability, facts), target.clone())
        })
    }

    /// `ty` for something called `name` whose views allow just what the type says. If it has a
    /// `depth`, it keeps them there.
    fn declared(&mut self, ty: &Ty, name: &Ident, depth: Option<usize>) -> Ty {
        ty.map_references(&mut |loan, target| {
            let demands_mutable = loan.mutability == Mutability::Mutable;
            let cause =
                || Cause { name: name.text.clone(), span: name.span, reason: Reason::Declared };
            let read_only = (!demands_mutable).then(cause);
            let facts = Facts { read_only, demands_mutable, kept_at: depth, owner: None };
            Ty::Reference(self.inference.loans.add(loan.mutability, facts), target.clone())
        })
    }

    /// Makes the checks that had to wait for inference.
    fn finish(&mut self, params: Vec<(Name, Ty, Binding)>, value: Expr) -> Body {
        // After an error, a number may have missed the type that it would have been given.
        let inferred = self.is_sound();
        for Demand { ty, span, operation, takes } in take(&mut self.demands) {
            if self.inference.scalar(&ty).is_some_and(|scalar| !takes(scalar)) {
                self.refuse_operand(operation, &ty, span);
            }
        }
        let mut literals = Vec::new();
        for (number, ty, span) in take(&mut self.literals) {
            let scalar = self.inference.scalar(&ty).unwrap_or(Scalar::I32);
            let constant = expressions::constant(&number, scalar);
            if constant.is_none() && (inferred || !self.inference.is_open(&ty)) {
                self.refuse_literal(scalar, span);
            }
            literals.push(constant.unwrap_or(Constant::zero(scalar)));
        }
        for (ty, span, cases) in take(&mut self.matches) {
            self.check_coverage(&ty, span, cases);
        }
        self.inference.loans.solve(self.errors);
        let result = self.result.take().unwrap_or_else(|| value.ty.clone());
        let (locals, inference) = (take(&mut self.locals), take(&mut self.inference));
        Body { params, result, value, locals, literals, inference }
    }
}
