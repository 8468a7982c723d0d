//! Checks blocks, `let`, and the patterns that declare locals.

use trilby_ir::{Mutability, Name, Span};

use super::Checker;
use super::flow::Flow;
use crate::kir::errors::counted;
use crate::kir::limits;
use crate::kir::syntax::tree::{self, ExprKind, Ident, Pattern, PatternKind, Statement};
use crate::kir::ty::Ty;
use crate::kir::typed::{Binding, Expr, Kind, Local, LocalKind};

impl Checker<'_> {
    /// Runs `check` one block deeper, and then forgets the locals that it declared.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, first) = (self.visible.len(), self.locals.len());
        self.depth += 1;
        let checked = check(self);
        self.depth -= 1;
        for local in self.visible.drain(outer..) {
            self.names.get_mut(&self.locals[local].name).and_then(Vec::pop);
        }
        self.flow.forget(first);
        checked
    }

    pub(super) fn block(&mut self, block: &tree::Block) -> Expr {
        let mut parts = self.scoped(|checker| {
            let mut parts: Vec<_> =
                block.statements.iter().map(|at| checker.statement(at)).collect();
            parts.extend(block.tail.iter().map(|tail| checker.value(tail)));
            parts
        });
        if block.tail.is_none() {
            let end = Span::point(block.span.end_line, block.span.end_column.saturating_sub(1));
            let ty = match parts.last() {
                _ if !self.flow.is_reached() => Ty::Never,
                // What was refused may have been meant never to return, as `panic!()` is.
                Some(Expr { kind: Kind::Error, .. }) => Ty::Error,
                _ => Ty::unit(),
            };
            parts.push(Expr { ty, ..Expr::unit(end) });
        }
        let last = &parts[parts.len() - 1];
        let ty = self.kept(&last.ty, last.value_span());
        Expr::new(Kind::Sequence(parts), ty, block.span)
    }

    /// The type of a copy, kept in the current block, of the `ty` that is written at `span`.
    fn kept(&mut self, ty: &Ty, span: Span) -> Ty {
        let kept = self.hold(ty, self.depth);
        self.fits(ty, &kept, span);
        kept
    }

    fn statement(&mut self, statement: &Statement) -> Expr {
        match statement {
            Statement::Let(pattern, ty, value) => {
                self.local_statement(pattern, ty.as_ref(), value.as_ref())
            }
            Statement::Dropped(expr) => self.value(expr),
            Statement::Braced(expr) => self.value_of(expr, &Ty::unit()),
        }
    }

    fn local_statement(
        &mut self,
        pattern: &Pattern,
        written: Option<&tree::Type>,
        value: Option<&tree::Expr>,
    ) -> Expr {
        let written = written.map(|written| {
            let text = if let PatternKind::Name(name, _) = &pattern.kind { name } else { "(..)" };
            let (ty, name) =
                (self.value_type(written), Ident { text: text.into(), span: pattern.span });
            self.declared(&ty, &name, None)
        });
        let value = value.map(|value| self.initializer(pattern, value));
        if let (Some(value), Some(written)) = (&value, &written) {
            self.expect(value, written);
        }
        let ty = written
            .as_ref()
            .or(value.as_ref().map(|value| &value.ty))
            .unwrap_or(&Ty::Never)
            .clone();
        let first = self.locals.len();
        let binding = self.bind_from(first, pattern, &ty, written.is_some(), value.as_ref());
        if value.is_none() {
            self.defer(first, pattern.span);
        }
        Expr::new(Kind::Let(binding, value.map(Box::new)), Ty::unit(), pattern.span)
    }

    /// Notes that the locals from `first` on have no value yet.
    fn defer(&mut self, first: usize, span: Span) {
        let immutable =
            self.locals[first..].iter_mut().filter(|local| local.kind == LocalKind::Immutable);
        immutable.for_each(|local| local.kind = LocalKind::Deferred);
        if self.flow.declare(first..self.locals.len()) > limits::UNASSIGNED {
            // What follows is then checked as if nothing reached it.
            self.flow = Flow::UNREACHABLE;
            let message = format!(
                "more than the limit of {} variables have no value yet",
                limits::UNASSIGNED
            );
            self.fail(span, message, "give each its value in its `let`");
        }
    }

    /// The value of a `let`. Where a name binds a call of `float_view`, that makes a proxy.
    fn initializer(&mut self, pattern: &Pattern, value: &tree::Expr) -> Expr {
        match (&pattern.kind, &value.kind) {
            (PatternKind::Tuple(patterns), ExprKind::Tuple(parts))
                if patterns.len() == parts.len() =>
            {
                let parts = patterns
                    .iter()
                    .zip(parts)
                    .map(|(pattern, part)| self.initializer(pattern, part));
                let parts = parts.collect();
                self.tuple(parts, value.span)
            }
            (PatternKind::Name(..), ExprKind::Method(call)) if &*call.name.text == "float_view" => {
                let mut copy = self.method(call, value.span);
                if let Kind::Sequence(parts) = &mut copy.kind
                    && let Some(vector) = parts.pop()
                {
                    copy.kind = Kind::Proxy(vector.into());
                }
                copy
            }
            _ => self.value(value),
        }
    }

    /// Declares the counter of a loop, or the name in an arm.
    pub(super) fn bind(&mut self, pattern: &Pattern, ty: &Ty) -> Binding {
        self.bind_from(self.locals.len(), pattern, ty, false, None)
    }

    /// Declares the names in `pattern`, which must differ from those of the locals from `first` on.
    /// `is_written` if source text gives `ty`.
    pub(super) fn bind_from(
        &mut self,
        first: usize,
        pattern: &Pattern,
        ty: &Ty,
        is_written: bool,
        value: Option<&Expr>,
    ) -> Binding {
        let span = pattern.span;
        match &pattern.kind {
            PatternKind::Ignore => Binding::Ignore(ty.leaves().len()),
            PatternKind::Name(name, mutability) => {
                let name = Ident { text: name.clone(), span };
                if self.own_local(&self.names, &name).is_some_and(|local| local >= first) {
                    self.fail(span, format!("`{}` is bound twice", name.text), "rename one");
                }
                let (ty, kind) = self.local_type(&name, *mutability, ty, is_written, value);
                Binding::Local(self.declare(name.text, span, ty, kind))
            }
            PatternKind::Tuple(patterns) => {
                let types = self.tuple_parts(ty, patterns.len(), span);
                let part = |index| match value.map(|value| &value.kind) {
                    Some(Kind::Tuple(parts)) => parts.get(index),
                    _ => None,
                };
                let bind = |(index, (pattern, ty))| {
                    self.bind_from(first, pattern, ty, is_written, part(index))
                };
                Binding::Tuple(patterns.iter().zip(&types).enumerate().map(bind).collect())
            }
            PatternKind::Error(names) => {
                self.is_tainted = true;
                names.iter().for_each(|name| {
                    _ = self.declare(name.clone(), span, Ty::Error, LocalKind::Mutable)
                });
                Binding::Ignore(0)
            }
        }
    }

    /// The types of the `count` parts into which the pattern at `span` takes a `ty`.
    pub(super) fn tuple_parts(&mut self, ty: &Ty, count: usize, span: Span) -> Vec<Ty> {
        match ty {
            Ty::Tuple(parts) if parts.len() == count => parts.to_vec(),
            Ty::Never | Ty::Error => vec![ty.clone(); count],
            _ => {
                let message =
                    format!("`{}` is not a tuple of {}", self.show(ty), counted(count, "part"));
                vec![self.fail(span, message, "give both sides the same shape").ty; count]
            }
        }
    }

    fn local_type(
        &mut self,
        name: &Ident,
        mutability: Mutability,
        ty: &Ty,
        is_written: bool,
        value: Option<&Expr>,
    ) -> (Ty, LocalKind) {
        if let Some(Expr { kind: Kind::Proxy(place), .. }) = value {
            return (Ty::Reference(self.loan_of(place), place.ty.clone().into()), LocalKind::Proxy);
        }
        let (kind, shape) = match mutability {
            Mutability::Mutable => (LocalKind::Mutable, ty.unsize_views()),
            Mutability::ReadOnly => (LocalKind::Immutable, ty.clone()),
        };
        if !self.check_parts(ty, name.span) {
            return (Ty::Error, kind);
        }
        let held = if is_written {
            self.declared(&shape, name, Some(self.depth))
        } else {
            self.hold(&shape, self.depth)
        };
        self.fits(ty, &held, name.span);
        (held, kind)
    }

    fn declare(&mut self, name: Name, span: Span, ty: Ty, kind: LocalKind) -> usize {
        let index = self.locals.len();
        self.names
            .entry(name.clone())
            .or_default()
            .push((index, self.globals.hygiene.context(span)));
        self.visible.push(index);
        self.locals.push(Local { name, span, ty, kind, depth: self.depth });
        index
    }
}
