//! Checks loops.

use trilby_ir::{Mutability, Scalar, Span};

use super::Checker;
use super::control::{Exit, ExitKind, with_locals};
use super::traits::Bound;
use crate::kir::syntax::tree::{self, ExprKind, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Code, Counted, Expr, Kind, LocalKind, Pattern, PlaceExpr};

impl<'a> Checker<'a> {
    /// The body of a loop.
    pub(super) fn iteration(&mut self, body: &'a tree::Block) -> Expr {
        let body = self.block(body);
        self.expect(&body, &Ty::unit());
        self.start_again(self.cursor.exits.len() - 1);
        body
    }

    /// `while` or `loop`.
    pub(super) fn open_loop(
        &mut self,
        label: Option<&Ident>,
        condition: Option<&'a tree::Expr>,
        body: &'a tree::Block,
        span: Span,
    ) -> Expr {
        let kind = if condition.is_some() { ExitKind::Tested } else { ExitKind::Endless };
        let (outer, mut declared) = (self.locals.len(), Vec::new());
        let ((tested, body), Exit { mut join, .. }) = self.leavable(label, kind, |checker| {
            checker.scoped(|checker| {
                (condition.map(|it| checker.condition(it, &mut declared)), checker.iteration(body))
            })
        });
        let condition = tested.map(|(condition, flow)| {
            self.cursor.flow = flow;
            self.cursor.flow.forget(outer);
            self.arrive(&mut join, Expr::unit(span));
            Box::new(with_locals(declared, condition))
        });
        Expr::new(Kind::Loop(condition, body.into()), self.depart(join), span)
    }

    pub(super) fn for_loop(&mut self, looped: &'a tree::For, span: Span) -> Expr {
        if looped.parallel {
            return self.parallel_loop(looped, span);
        }
        self.scoped(|checker| {
            if !is_counted(&looped.source) {
                return checker.over_iterator(looped, span);
            }
            let counted = checker.counted(looped);
            let (body, _) = checker.tested_body(looped);
            Expr::new(Kind::For(counted.into(), body.into()), Ty::unit(), span)
        })
    }

    /// The body of a `for`, and whether it has a `break` and a `continue`.
    fn tested_body(&mut self, looped: &'a tree::For) -> (Expr, [bool; 2]) {
        let entry = self.cursor.flow.clone();
        let (body, exit) = self.leavable(looped.label.as_ref(), ExitKind::Tested, |checker| {
            checker.iteration(&looped.body)
        });
        self.skip(entry, exit.join);
        (body, [exit.is_broken, exit.is_continued])
    }

    /// The iterator runs the loop, and calls the body for each item.
    fn over_iterator(&mut self, looped: &'a tree::For, span: Span) -> Expr {
        let (source, at) = (self.value(&looped.source), looped.source.span);
        let into =
            Bound::new(self.program.known("iter::IntoIterator"), [self.known(&source.ty, at)]);
        let iterator = self.call_member(into, "into_iter", &[], vec![source], at);
        let bound = Bound::new(self.program.known("iter::Iterator"), [iterator.ty.clone()]);
        let item = self.project(bound.clone(), "Item", at);
        let pattern = self.parameter_pattern(self.locals.len(), &looped.pattern, &item);
        let (value, [is_broken, is_left_early]) = self.tested_body(looped);
        self.closures.checked.push(Some(Code {
            params: vec![pattern],
            value,
            result: Ty::unit(),
            is_left_early,
        }));
        let ty = Ty::Closure(None, Ty::Tuple([item].into()).into(), Ty::unit().into());
        let body = Expr::new(Kind::LoopBody(self.closures.checked.len() - 1), ty, span);
        let forwards = Ty::Constant(0);
        // The source lies outside the loop, so no exit in it counts this one.
        let (own, local) = self.hidden_local(&iterator.ty, LocalKind::Mutable);
        let start =
            Expr::new(Kind::Let(own.into(), PlaceExpr::temporary(iterator)), Ty::unit(), at);
        let iterator = self.borrow_place(Mutability::Mutable, self.variable(local, at), at);
        let call = self.call_member(bound, "_each", &[forwards], vec![iterator, body], span);
        let each = Expr::new(Kind::Each(call.into(), is_broken), Ty::unit(), span);
        Expr::new(Kind::Sequence(vec![start, each]), Ty::unit(), span)
    }

    /// The head of a `for` over a range, whose counter it declares.
    pub(super) fn counted(&mut self, looped: &'a tree::For) -> Counted {
        let mut counted = self.range(&looped.source);
        counted.counter =
            self.parameter_pattern(self.locals.len(), &looped.pattern, &counted.bounds[0].ty);
        counted
    }

    fn range(&mut self, range: &'a tree::Expr) -> Counted {
        let span = range.span;
        let plain = |bounds, inclusive| Counted {
            counter: Pattern::ignore(Ty::Error, span),
            bounds,
            inclusive,
            reverse: false,
            step: None,
            span,
        };
        match &range.kind {
            ExprKind::Range(tree::Range { start: Some(start), end: Some(end), inclusive }) => {
                let bounds = [start, end].map(|bound| self.integer(bound, "a loop's bound"));
                self.expect(&bounds[1], &bounds[0].ty);
                return plain(bounds, *inclusive);
            }
            ExprKind::Method(call) if is_counted(range) => {
                let inner = Counted { span, ..self.range(&call.receiver) };
                return self.adapted(inner, call);
            }
            ExprKind::Error => {}
            _ => {
                let help = "write `a..b`, with `.rev()` or one `.step_by(n)` at most, and index with its counter";
                self.fail(span, "a `#[parallel]` loop goes over a range only", help);
            }
        }
        plain([self.tainted(span), self.tainted(span)], false)
    }

    fn adapted(&mut self, mut counted: Counted, call: &'a tree::Method) -> Counted {
        match (call.arguments.first(), &mut counted.step) {
            (None, None) => counted.reverse ^= true,
            (None, Some((_, reverses_after))) => *reverses_after ^= true,
            (Some(step), _) => {
                let step = match &step.kind {
                    // Rust's step is a `usize`, whatever the counter is.
                    ExprKind::Number(number @ tree::Number::Int(_), None) => {
                        self.number(number.clone(), Some(Scalar::I64.into()), step.span)
                    }
                    _ => self.integer(step, "a step"),
                };
                counted.step = Some((step, false));
            }
        }
        counted
    }
}

/// Whether `source` is a range with both bounds, any `.rev()`, and one `.step_by(n)` at most.
fn is_counted(mut source: &tree::Expr) -> bool {
    let mut steps = 0;
    while let ExprKind::Method(call) = &source.kind {
        match (&*call.name.text, call.arguments.len()) {
            ("rev", 0) => {}
            ("step_by", 1) => steps += 1,
            _ => return false,
        }
        source = &call.receiver;
    }
    steps <= 1
        && matches!(source.kind, ExprKind::Range(tree::Range { start: Some(_), end: Some(_), .. }))
}
