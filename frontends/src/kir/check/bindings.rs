//! Checks blocks and `let`, and declares locals.

use trilby_ir::Span;

use super::Checker;
use super::flow::Flow;
use super::patterns::Binding;
use crate::kir::limits;
use crate::kir::syntax::tree::{self, ExprKind, Ident, Statement};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, Local, LocalKind, Pattern, PatternKind, PlaceExpr};

impl<'a> Checker<'a> {
    /// Runs `check` one block deeper, and then forgets the locals that it declared.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, first) = (self.cursor.visible.len(), self.locals.len());
        self.cursor.depth += 1;
        let checked = check(self);
        self.cursor.depth -= 1;
        for local in self.cursor.visible.drain(outer..) {
            self.cursor.names.get_mut(&self.locals[local].name).and_then(Vec::pop);
        }
        self.cursor.flow.forget(first);
        checked
    }

    pub(super) fn block(&mut self, block: &'a tree::Block) -> Expr {
        let outer = self.env.scope;
        self.env.scope = block
            .scope
            .map_or(outer, |scope| self.program.definitions.borrow().block(self.env.item, scope));
        // Its items hide the variables round it.
        let items =
            block.scope.map(|_| self.program.definitions.borrow().values_in(self.env.scope));
        let hidden: Vec<_> = items
            .iter()
            .flatten()
            .filter_map(|name| self.cursor.names.remove_entry(name))
            .collect();
        let mut parts = self.scoped(|checker| {
            let (mut parts, mut was_reached) = (Vec::new(), checker.cursor.flow.is_reached());
            let spans =
                block.statements.iter().map(span_of).chain(block.tail.iter().map(|tail| tail.span));
            for (index, span) in spans.enumerate() {
                if std::mem::replace(&mut was_reached, checker.cursor.flow.is_reached())
                    && !was_reached
                {
                    checker.warn_of_unreachable(span);
                }
                parts.extend(
                    block.statements.get(index).map(|statement| checker.statement(statement)),
                );
            }
            parts.extend(block.tail.iter().map(|tail| checker.value(tail)));
            parts
        });
        self.env.scope = outer;
        self.cursor.names.extend(hidden);
        if block.tail.is_none() {
            let end = Span {
                file: block.span.file,
                ..Span::point(block.span.end_line, block.span.end_column.saturating_sub(1))
            };
            let ty = match parts.last() {
                _ if !self.cursor.flow.is_reached() => Ty::Never,
                // What was refused may have been meant never to return.
                Some(Expr { kind: Kind::Error, .. }) => Ty::Error,
                _ => Ty::unit(),
            };
            parts.push(Expr { ty, ..Expr::unit(end) });
        }
        let last = &parts[parts.len() - 1];
        let ty = self.inference.copy(&last.ty, self.cursor.keeper());
        self.inference.fits(&last.ty, &ty, last.value_span());
        Expr::new(Kind::Sequence(parts), ty, block.span)
    }

    fn statement(&mut self, statement: &'a Statement) -> Expr {
        match statement {
            Statement::Let(local) => self.local_statement(local),
            Statement::Dropped(expr) => {
                let value = self.value(expr);
                self.warn_of_unused_value(&value);
                value
            }
            Statement::Braced(expr) => self.value_of(expr, &Ty::unit()),
        }
    }

    fn local_statement(&mut self, local: &'a tree::Let) -> Expr {
        let (pattern, first) = (&local.pattern, self.locals.len());
        let written = local.ty.as_ref().map(|written| {
            let text = if let tree::PatternKind::Name(it, _) = &pattern.kind {
                &it.name.text
            } else {
                "(..)"
            };
            let ty = self.stored_type(written);
            self.declared(&ty, &Ident { text: text.into(), span: pattern.span }, None)
        });
        let Some(value) = &local.value else {
            let ty = written.unwrap_or_else(|| self.unknown_or_unit());
            let locals = self
                .irrefutable(
                    pattern,
                    &Expr { ty, ..Expr::error(pattern.span) }.into(),
                    Binding::new(first),
                )
                .locals();
            self.defer(first, pattern.span);
            return Expr::new(Kind::Declare(locals), Ty::unit(), pattern.span);
        };
        self.note_optional_pattern(pattern, value);
        let place = match &written {
            Some(ty) if !is_proxy(pattern, value) => {
                let value = self.value_of(value, ty);
                PlaceExpr { ty: ty.clone(), ..value.into() }
            }
            _ => self.initializer(pattern, value).into(),
        };
        let binding = Binding { is_written: written.is_some(), ..Binding::new(self.locals.len()) };
        let Some(otherwise) = &local.otherwise else {
            let checked = self.irrefutable(pattern, &place, binding);
            if let (Some(ty), true) = (&written, is_proxy(pattern, value)) {
                self.expect(&Expr { ty: place.ty.clone(), ..Expr::error(value.span) }, ty);
            }
            if let crate::kir::typed::Root::Temporary(value) = &place.root {
                self.make_proxies(&checked, value);
            }
            return Expr::new(Kind::Let(checked.into(), place), Ty::unit(), pattern.span);
        };
        let entry = self.cursor.flow.clone();
        let otherwise = self.value(otherwise);
        if std::mem::replace(&mut self.cursor.flow, entry).is_reached() && !otherwise.ty.is_error()
        {
            self.fail(
                otherwise.span,
                "the `else` of a `let` must not come back",
                "end it with `return`, `break` or `continue`",
            );
        }
        let (pattern, span) = (
            self.pattern(pattern, &place, Binding { first: self.locals.len(), ..binding }),
            pattern.span,
        );
        let declare = Expr::new(Kind::Declare(pattern.locals()), Ty::unit(), span);
        let test = Expr::new(Kind::Is(place, pattern.into()), Ty::BOOL, span);
        let branch =
            Expr::new(Kind::If([test, Expr::unit(span), otherwise].into()), Ty::unit(), span);
        Expr::new(Kind::Sequence(vec![declare, branch]), Ty::unit(), span)
    }

    /// Notes that the locals from `first` on have no value yet.
    fn defer(&mut self, first: usize, span: Span) {
        let immutable =
            self.locals[first..].iter_mut().filter(|local| local.kind == LocalKind::Immutable);
        immutable.for_each(|local| local.kind = LocalKind::Deferred);
        if self.cursor.flow.declare(first..self.locals.len()) > limits::UNASSIGNED {
            // What follows is then checked as if nothing reached it.
            self.cursor.flow = Flow::UNREACHABLE;
            let message = format!(
                "more than the limit of {} variables have no value yet",
                limits::UNASSIGNED
            );
            self.fail(span, message, "give each its value in its `let`");
        }
    }

    /// The value of a `let`. Where a name binds a call of `float_view`, that makes a proxy.
    fn initializer(&mut self, pattern: &tree::Pattern, value: &'a tree::Expr) -> Expr {
        match (&pattern.kind, &value.kind) {
            _ if !is_proxy(pattern, value) => self.expr(value),
            (tree::PatternKind::Tuple(_, patterns), ExprKind::Tuple(parts)) => {
                let part = |(pattern, part)| {
                    let part = self.initializer(pattern, part);
                    self.copied(part)
                };
                let parts = patterns.iter().zip(parts).map(part).collect();
                self.tuple(parts, value.span)
            }
            (_, ExprKind::Method(call)) => self.proxy(call, value.span),
            _ => self.expr(value),
        }
    }

    /// Has the locals of `pattern` that take a proxy in `value` hold its view.
    fn make_proxies(&mut self, pattern: &Pattern, value: &Expr) {
        match (&pattern.kind, &value.kind) {
            (&PatternKind::Bind(local, ..), Kind::Proxy(place)) => {
                let ty = Ty::Reference(self.loan_of(place), place.ty.clone().into());
                (self.locals[local].ty, self.locals[local].kind) = (ty, LocalKind::Proxy);
            }
            (PatternKind::Variant(_, fields), Kind::Tuple(parts)) => {
                // After an error, the pattern may have more parts.
                let pairs = fields.iter().filter_map(|(at, field)| Some((field, parts.get(*at)?)));
                pairs.for_each(|(field, part)| self.make_proxies(field, part));
            }
            _ => {}
        }
    }

    pub(super) fn declare(&mut self, name: &Ident, ty: Ty, kind: LocalKind) -> usize {
        let (depth, is_used) = (self.cursor.depth, false);
        self.locals.push(Local {
            name: name.text.clone(),
            span: name.span,
            ty,
            kind,
            depth,
            is_used,
            changed_by: Default::default(),
        });
        self.reveal(self.locals.len() - 1);
        self.locals.len() - 1
    }

    /// Lets the name of a local mean it, until the current block ends.
    pub(super) fn reveal(&mut self, index: usize) {
        let Local { name, span, .. } = &self.locals[index];
        self.cursor
            .names
            .entry(name.clone())
            .or_default()
            .push((index, self.program.context(*span)));
        self.cursor.visible.push(index);
    }
}

fn span_of(statement: &Statement) -> Span {
    match statement {
        Statement::Let(local) => local.pattern.span,
        Statement::Dropped(expr) | Statement::Braced(expr) => expr.span,
    }
}

/// Whether a name in `pattern` takes a call of `float_view` in `value`.
fn is_proxy(pattern: &tree::Pattern, value: &tree::Expr) -> bool {
    match (&pattern.kind, &value.kind) {
        (tree::PatternKind::Tuple(None, patterns), ExprKind::Tuple(parts)) => {
            patterns.len() == parts.len()
                && patterns.iter().zip(parts).any(|(pattern, part)| is_proxy(pattern, part))
        }
        (tree::PatternKind::Name(binder, None), ExprKind::Method(call)) => {
            !binder.is_borrowed && &*call.name.text == "float_view"
        }
        _ => false,
    }
}
