//! The type checker. It visits each expression once, and goes on after an error.
//!
//! A generic function is checked once for each list of arguments that it is used with, so its body
//! only ever meets real types. A call is typed by the callee's signature alone.

mod aggregates;
mod assumptions;
mod bindings;
mod calls;
mod cases;
mod closures;
mod coercions;
mod control;
mod coverage;
mod expressions;
mod flow;
mod generics;
mod hints;
mod impls;
mod intrinsics;
mod items;
mod literals;
mod loops;
mod markers;
mod matches;
mod members;
mod memory;
mod methods;
mod names;
mod numeric;
mod opaque;
mod operators;
mod overloads;
mod parallel;
mod paths;
mod patterns;
mod places;
mod program;
mod slices;
mod stores;
mod subgroups;
mod traits;
mod types;
mod warnings;

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Name, Scalar, Span};

pub(super) use program::{Key, Program, Value};

use self::flow::Flow;
use self::generics::Env;
use super::errors::Errors;
use super::hygiene::Context;
use super::inference::{Class, Inference};
use super::limits;
use super::syntax::tree::{Ident, Number};
use super::ty::Ty;
use super::typed::{Body, Code, Expr, Local, Pattern};

/// Checks one instance of a function or of a constant, or one type.
struct Checker<'a> {
    program: &'a Program<'a>,
    errors: &'a Errors,
    /// How many errors there were at the start.
    earlier_errors: usize,
    /// Whether it has used an item that has an error.
    is_tainted: bool,
    /// Whose text is being read. That is another item's while a signature or a field is.
    env: Env,
    inference: Inference,
    /// Whether it computes a constant.
    is_constant: bool,
    /// Whether the function has a `KernelContext`.
    has_context: bool,

    locals: Vec<Local>,
    cursor: Cursor,
    /// The variables round a constant expression, which it cannot use.
    surrounding: Vec<Names>,
    /// The latest assignment to each local that was declared without its value.
    assignments: FxHashMap<usize, Span>,
    parallel: parallel::Parallel,
    /// The calls of `get` whose use shows that they are to give an `Option`.
    optional: FxHashSet<Span>,
    opaque: opaque::Opaque,

    // What has to wait until more is known of the types.
    obligations: traits::Obligations,
    closures: closures::Closures<'a>,
    callees: Vec<Option<calls::Callee>>,
    literals: Vec<(Number, Ty, Span)>,
    demands: Vec<Demand>,
    coverage: Vec<coverage::Question>,
    /// The types that must be inferred, each with what it belongs to.
    unknowns: Vec<(Ty, Span)>,
    /// Variables, each with what it is if nothing else is learnt.
    fallbacks: Vec<(Ty, Ty)>,
    /// The lengths on which a method was called that depends on their width, each with its name.
    widths: Vec<(Ty, Ident)>,
    /// The types that must have a layout.
    stored: Vec<(Ty, Span)>,
}

/// What is in force at one point of a function or of a closure.
struct Cursor {
    names: Names,
    /// The locals in scope, in order.
    visible: Vec<usize>,
    /// How many blocks are round it.
    depth: usize,
    flow: Flow,
    exits: Vec<control::Exit>,
    /// What `return` takes. A constant has nothing.
    result: Option<Ty>,
    has_returned: bool,
    /// The numbers of the closures round it, innermost last.
    closures: Vec<usize>,
}

/// For each name, the locals that have it, innermost last, and the context of each.
type Names = FxHashMap<Name, Vec<(usize, Context)>>;

impl Cursor {
    /// The depth of the block that keeps a view which is copied here. A closure may be called from any.
    fn keeper(&self) -> Option<usize> {
        self.closures.is_empty().then_some(self.depth)
    }

    fn at(depth: usize) -> Cursor {
        let (names, visible, exits, result, has_returned, closures) = Default::default();
        Cursor { names, visible, depth, flow: Flow::START, exits, result, has_returned, closures }
    }
}

/// That an operation takes a number whose type is still open.
struct Demand {
    ty: Ty,
    span: Span,
    operation: &'static str,
    takes: Box<dyn Fn(Scalar) -> bool>,
}

impl<'a> Checker<'a> {
    fn new(program: &'a Program<'a>, env: Env) -> Checker<'a> {
        Checker {
            program,
            errors: program.errors,
            earlier_errors: program.errors.count(),
            is_tainted: false,
            env,
            inference: Inference::default(),
            is_constant: false,
            has_context: false,
            locals: Vec::new(),
            cursor: Cursor::at(1),
            surrounding: Vec::new(),
            assignments: FxHashMap::default(),
            parallel: parallel::Parallel::default(),
            optional: FxHashSet::default(),
            opaque: opaque::Opaque::default(),
            obligations: traits::Obligations::default(),
            closures: closures::Closures::default(),
            callees: Vec::new(),
            literals: Vec::new(),
            demands: Vec::new(),
            coverage: Vec::new(),
            unknowns: Vec::new(),
            fallbacks: Vec::new(),
            widths: Vec::new(),
            stored: Vec::new(),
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

    fn is_in_library(&self) -> bool {
        self.program.is_in_library(self.env.item)
    }

    fn show(&self, ty: &Ty) -> String {
        self.inference.show(ty)
    }

    /// Runs `check` one level deeper, unless that would pass the limit.
    fn nested<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let depth = self.program.nesting.get();
        if self.program.is_given_up() {
            self.is_tainted = true;
            return None;
        }
        if depth == limits::RECURSION {
            let message =
                format!("with the items that it uses, this nests deeper than the limit of {depth}");
            self.program.overflow(
                span,
                message,
                "name some of its parts with `let`, `const` or `type`",
            );
            return None;
        }
        self.program.nesting.set(depth + 1);
        let checked = check(self);
        self.program.nesting.set(depth);
        Some(checked)
    }

    /// A type that the code at `span` leaves to be inferred.
    fn unknown(&mut self, span: Span) -> Ty {
        let ty = self.inference.variable(Class::Any);
        self.unknowns.extend((!self.inference.is_probing()).then(|| (ty.clone(), span)));
        ty
    }

    /// A type to be inferred, which is `()` if it is never given a value.
    fn unknown_or_unit(&mut self) -> Ty {
        let ty = self.inference.variable(Class::Any);
        self.fallbacks.push((ty.clone(), Ty::unit()));
        ty
    }

    /// The outermost part of `ty`, as far as it can be known without a guess.
    fn learnt(&mut self, ty: &Ty) -> Ty {
        while let Ty::Unknown(_) = self.inference.shallow(ty)
            && (self.solve() || self.check_ready_closure())
        {}
        self.inference.shallow(ty)
    }

    /// The outermost part of `ty`, without which the code at `span` cannot be checked.
    fn known(&mut self, ty: &Ty, span: Span) -> Ty {
        while let Ty::Unknown(_) = self.learnt(ty) {
            if !self.guess() && !self.check_any_function() {
                self.refuse_unknown(ty, span);
            }
        }
        self.inference.shallow(ty)
    }

    /// All of `ty`, frozen, without which the code at `span` cannot be checked.
    fn settled(&mut self, ty: &Ty, span: Span) -> Option<Ty> {
        self.solve();
        while let Some(open) = self.inference.variables(ty).pop() {
            let open = self.known(&open, span);
            if self.inference.is_open(&open) {
                self.inference.settle(&open);
            }
        }
        let frozen = self.inference.frozen(ty);
        self.is_tainted |= frozen.any(&Ty::is_error);
        (!frozen.any(&Ty::is_error)).then_some(frozen)
    }

    fn refuse_unknown(&mut self, ty: &Ty, span: Span) {
        if self.is_sound() {
            let help = "write it, as in `let x: f32 = ..` or `sum::<f32>()`";
            self.fail(span, "a type here cannot be inferred", help);
        }
        self.inference.unify(ty, &Ty::Error);
    }

    /// Infers all that can be, and gives what is left its usual type.
    fn conclude(&mut self) {
        loop {
            while self.solve() || self.check_ready_closure() {}
            if self.check_any_closure() {
                continue;
            }
            if self.fallbacks.is_empty() && !self.guess() {
                break;
            }
            for (variable, usual) in take(&mut self.fallbacks) {
                self.inference
                    .class(&variable)
                    .inspect(|_| _ = self.inference.unify(&variable, &usual));
            }
        }
        for (ty, span) in take(&mut self.unknowns) {
            if let Ty::Unknown(_) = self.inference.shallow(&ty) {
                self.refuse_unknown(&ty, span);
            }
        }
        self.refuse_ambiguous();
    }

    /// Makes the checks that had to wait for inference. Gives the body, or `None` after an error.
    fn finish(mut self, params: Vec<Pattern>, value: Expr) -> Option<Body> {
        self.widen_lengths();
        self.conclude();
        let literals = self.literal_values();
        for Demand { ty, span, operation, takes } in take(&mut self.demands) {
            if self.inference.scalar(&ty).is_some_and(|scalar| !takes(scalar)) {
                self.refuse_operand(operation, &ty, span);
            }
        }
        self.check_coverage();
        self.inference.loans.check_writes(self.errors);
        self.check_stored();
        let callees = self.resolve_callees();
        self.inference.loans.check_owners(self.errors);
        self.is_sound().then_some(())?;
        self.warn_of_unused_locals();
        self.warn_of_narrow_lengths();
        let result = self.cursor.result.unwrap_or_else(|| value.ty.clone());
        let code = Code { params, value, result, is_left_early: self.cursor.has_returned };
        let (closures, locals, inference) = (self.closures.checked, self.locals, self.inference);
        Some(Body { code, closures, callees, locals, literals, inference })
    }

    fn check_stored(&mut self) {
        for (ty, span) in take(&mut self.stored) {
            self.is_tainted |= self.program.layout(&self.inference.frozen(&ty), span).is_none();
        }
    }
}
