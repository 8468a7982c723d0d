//! Checks closures, and functions that are used as values, which become closures.
//!
//! The body of a closure is checked when the types of its parameters are known. That is usually at
//! the end of the call that it is passed to.

use std::collections::BTreeMap;
use std::mem::replace;
use std::rc::Rc;

use trilby_ir::{Span, UnaryOp};

use super::generics::Env;
use super::names::Named;
use super::{Checker, Cursor};
use crate::kir::errors::counted;
use crate::kir::inference::Class;
use crate::kir::syntax::tree::{self, Path};
use crate::kir::ty::Ty;
use crate::kir::typed::{
    Code, Expr, Kind, Local, LocalKind, Pattern, PatternKind, PlaceExpr, Root,
};

#[derive(Default)]
pub(super) struct Closures<'a> {
    pub(super) checked: Vec<Option<Code>>,
    /// By their numbers.
    waiting: BTreeMap<usize, Waiting<'a>>,
}

struct Waiting<'a> {
    source: Source<'a>,
    /// The tuple of its parameters.
    inputs: Ty,
    output: Ty,
    env: Env,
    depth: usize,
    /// The numbers of the closures round its body, its own last.
    closures: Vec<usize>,
    /// The locals that it may use.
    captures: Vec<usize>,
    span: Span,
}

enum Source<'a> {
    Written(&'a tree::Closure),
    Function(Box<Named<'a>>, &'a Path),
}

impl<'a> Checker<'a> {
    pub(super) fn closure(&mut self, closure: &'a tree::Closure, span: Span) -> Expr {
        let mut captures: Vec<_> =
            closure.mentions.iter().filter_map(|name| self.find_local(name)).collect();
        captures.sort_unstable();
        captures.dedup();
        // One that has no value yet can only share its name with a local of the closure.
        captures.retain(|&local| !self.cursor.flow.may_lack(local));
        captures.iter().for_each(|&local| self.parallel.note_use(local));
        let input = |(pattern, written): &'a (tree::Pattern, Option<tree::Type>)| match written {
            Some(written) => self.stored_type(written),
            None => self.unknown(pattern.span),
        };
        let inputs = Ty::Tuple(closure.params.iter().map(input).collect());
        let output = match &closure.result {
            Some(written) => self.stored_type(written),
            None => self.inference.variable(Class::Any),
        };
        let made =
            self.wait(Source::Written(closure), [inputs, output], captures, closure.is_move, span);
        // Its use may still say that it gives an `Option`.
        if !closure.params.is_empty() {
            self.check_if_ready(&made.ty);
        }
        made
    }

    pub(super) fn function_as_value(&mut self, function: Named<'a>, path: &'a Path) -> Expr {
        let types = [self.unknown(path.span), self.inference.variable(Class::Any)];
        self.wait(Source::Function(function.into(), path), types, Vec::new(), false, path.span)
    }

    fn wait(
        &mut self,
        source: Source<'a>,
        [inputs, output]: [Ty; 2],
        captures: Vec<usize>,
        is_move: bool,
        span: Span,
    ) -> Expr {
        let (index, env, depth) =
            (self.closures.checked.len(), self.env.clone(), self.cursor.depth);
        let ty = Ty::Closure(Some(index), inputs.clone().into(), output.clone().into());
        let kind = Kind::Closure(index, captures.clone(), is_move);
        let closures = [&self.cursor.closures[..], &[index]].concat();
        self.closures.checked.push(None);
        self.closures.waiting.insert(
            index,
            Waiting { source, inputs, output, env, depth, closures, captures, span },
        );
        Expr::new(kind, ty, span)
    }

    /// Notes that `place` may be written here, or through a reference that is made here.
    pub(super) fn note_change(&mut self, place: &PlaceExpr) {
        if let Root::Local(local) = place.root {
            self.locals[local].changed_by.extend(&self.cursor.closures);
        }
    }

    fn is_ready(&self, closure: &Waiting) -> bool {
        let is_known = |ty: &Ty| !matches!(self.inference.shallow(ty), Ty::Unknown(_));
        is_known(&closure.inputs)
            && self.inference.shallow(&closure.inputs).children().all(is_known)
    }

    /// Checks the closure that `ty` may be, if the types of its parameters are known.
    pub(super) fn check_if_ready(&mut self, ty: &Ty) {
        if let Ty::Closure(Some(index), ..) = self.peeled(ty).1
            && self.closures.waiting.get(&index).is_some_and(|it| self.is_ready(it))
        {
            self.check_closure(index);
        }
    }

    /// Checks a closure of whose parameters the types are known. Gives whether there was one.
    pub(super) fn check_ready_closure(&mut self) -> bool {
        let ready = self
            .closures
            .waiting
            .iter()
            .find(|(_, it)| self.is_ready(it) && !self.inference.is_probing());
        ready.map(|(&index, _)| index).map(|index| self.check_closure(index)).is_some()
    }

    pub(super) fn check_any_closure(&mut self) -> bool {
        let first = self.closures.waiting.keys().next().copied();
        first.map(|index| self.check_closure(index)).is_some()
    }

    /// Checks a function that is used as a value, whose signature may tell more. Gives whether there was one.
    pub(super) fn check_any_function(&mut self) -> bool {
        let is_function = |it: &Waiting| matches!(it.source, Source::Function(..));
        let found = self
            .closures
            .waiting
            .iter()
            .find(|(_, it)| is_function(it) && !self.inference.is_probing());
        found.map(|(&index, _)| index).map(|index| self.check_closure(index)).is_some()
    }

    fn check_closure(&mut self, index: usize) {
        let Some(Waiting { source, inputs, output, env, depth, closures, captures, span }) =
            self.closures.waiting.remove(&index)
        else {
            return;
        };
        let inner = Cursor { result: Some(output.clone()), closures, ..Cursor::at(depth) };
        let outer = (replace(&mut self.cursor, inner), replace(&mut self.env, env));
        captures.into_iter().for_each(|local| self.reveal(local));
        let (params, value) = self.scoped(|checker| match source {
            Source::Written(closure) => checker.written_body(closure, &inputs, &output),
            Source::Function(function, path) => checker.forwarding_body(*function, path, &inputs),
        });
        let value = self.coerce(value, &output);
        if let Ty::Never = value.ty {
            self.fallbacks.push((output.clone(), Ty::unit()));
        }
        self.is_within_limits(&output, span);
        let is_left_early = self.cursor.has_returned;
        self.closures.checked[index] = Some(Code { params, value, result: output, is_left_early });
        (self.cursor, self.env) = outer;
        self.solve();
    }

    fn written_body(
        &mut self,
        closure: &'a tree::Closure,
        inputs: &Ty,
        output: &Ty,
    ) -> (Vec<Pattern>, Expr) {
        let (first, inputs) = (self.locals.len(), self.inference.shallow(inputs));
        let bind = |((pattern, _), ty): (&'a (tree::Pattern, _), _)| {
            self.parameter_pattern(first, pattern, ty)
        };
        let params = closure.params.iter().zip(inputs.children()).map(bind).collect();
        if self.is_option(output) {
            self.note_optional(&closure.body);
        }
        (params, self.value(&closure.body))
    }

    /// The body of a closure that only calls `function`.
    fn forwarding_body(
        &mut self,
        function: Named<'a>,
        path: &'a Path,
        inputs: &Ty,
    ) -> (Vec<Pattern>, Expr) {
        let span = path.span;
        if let Some(own) = self.parameters_of(&function) {
            self.inference.unify(inputs, &Ty::Tuple(own));
        }
        let Ty::Tuple(inputs) = self.known(inputs, span) else {
            return (Vec::new(), self.tainted(span));
        };
        let (params, locals): (Vec<_>, Vec<_>) =
            inputs.iter().map(|ty| self.hidden_local(ty, LocalKind::Immutable)).unzip();
        let arguments = locals.into_iter().map(|local| self.variable(local, span).into()).collect();
        (params, self.apply(function, &path.last().name, arguments, span))
    }

    /// The types of the parameters of `function`, if their number is known. A call tells the rest of them.
    fn parameters_of(&mut self, function: &Named) -> Option<Rc<[Ty]>> {
        let count = match function {
            &Named::Function(def, _) => self.function_item(def).params.len(),
            Named::Variant(ty, index) => self.variant_of(ty, *index).fields.len(),
            Named::BuiltIn(Some(owner), method) => {
                return UnaryOp::from_name(&method.name.text).map(|_| [owner.clone()].into());
            }
            _ => return None,
        };
        Some((0..count).map(|_| self.inference.variable(Class::Any)).collect())
    }

    /// A local that no name means, and the pattern that binds it.
    pub(super) fn hidden_local(&mut self, ty: &Ty, kind: LocalKind) -> (Pattern, usize) {
        let (index, depth, span) = (self.locals.len(), self.cursor.depth, Span::NONE);
        self.locals.push(Local {
            name: "state".into(),
            span,
            ty: ty.clone(),
            kind,
            depth,
            is_used: true,
            changed_by: Default::default(),
        });
        (Pattern { kind: PatternKind::Bind(index, false, None), ty: ty.clone(), span }, index)
    }

    /// Calls a closure, which may be behind references.
    pub(super) fn invoke(&mut self, closure: Expr, arguments: Vec<Expr>, span: Span) -> Expr {
        let place: PlaceExpr = self.followed(closure);
        let Ty::Closure(_, inputs, output) = place.ty.clone() else {
            let message = format!("`{}` cannot be called", self.show(&place.ty));
            return if place.ty.is_error() {
                Expr::error(span)
            } else {
                self.fail(place.span, message, "remove the `(..)`")
            };
        };
        let shape =
            Ty::Tuple(arguments.iter().map(|_| self.inference.variable(Class::Any)).collect());
        if !self.inference.unify(&shape, &inputs) {
            let takes = counted(self.inference.shallow(&inputs).children().count(), "argument");
            let help = format!("its parameters are `{}`", self.show(&inputs));
            return self.fail(
                span,
                format!("this closure takes {takes}, not {}", arguments.len()),
                help,
            );
        }
        let arguments = arguments
            .into_iter()
            .zip(shape.children())
            .map(|(it, ty)| self.coerce(it, ty))
            .collect();
        self.check_if_ready(&place.ty);
        Expr::new(Kind::Invoke(place, arguments), self.inference.shallow(&output), span)
    }
}
