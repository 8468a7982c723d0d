//! Checks loops.

use trilby_ir::{Scalar, Span};

use super::Checker;
use super::control::ExitKind;
use crate::kir::syntax::tree::{self, ExprKind, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Binding, Counted, Expr, Kind};

impl Checker<'_> {
    /// The body of a loop.
    pub(super) fn iteration(&mut self, body: &tree::Block) -> Expr {
        let body = self.block(body);
        self.expect(&body, &Ty::unit());
        self.start_again(self.exits.len() - 1);
        body
    }

    /// `while` or `loop`.
    pub(super) fn open_loop(
        &mut self,
        label: Option<&Ident>,
        condition: Option<&tree::Expr>,
        body: &tree::Block,
        span: Span,
    ) -> Expr {
        let kind = if condition.is_some() { ExitKind::Tested } else { ExitKind::Endless };
        let ((tested, body), mut join) = self.leavable(label, kind, |checker| {
            let tested =
                condition.map(|test| (checker.value_of(test, &Ty::BOOL), checker.flow.clone()));
            (tested, checker.iteration(body))
        });
        let condition = tested.map(|(condition, flow)| {
            self.flow = flow;
            self.arrive(&mut join, &Expr::unit(span));
            Box::new(condition)
        });
        Expr::new(Kind::Loop(condition, body.into()), self.depart(join), span)
    }

    pub(super) fn for_loop(&mut self, looped: &tree::For, span: Span) -> Expr {
        if looped.parallel {
            return self.parallel_loop(looped, span);
        }
        self.scoped(|checker| {
            let counted = checker.counted(looped);
            let entry = checker.flow.clone();
            let (body, join) =
                checker.leavable(looped.label.as_ref(), ExitKind::Tested, |checker| {
                    checker.iteration(&looped.body)
                });
            checker.skip(entry, join);
            Expr::new(Kind::For(counted.into(), body.into()), Ty::unit(), span)
        })
    }

    /// The head of a `for`, whose counter it declares.
    pub(super) fn counted(&mut self, looped: &tree::For) -> Counted {
        let mut counted = self.range(&looped.range);
        counted.counter = self.bind(&looped.counter, &counted.bounds[0].ty);
        counted
    }

    fn range(&mut self, range: &tree::Expr) -> Counted {
        let span = range.span;
        let plain = |bounds, inclusive| Counted {
            counter: Binding::Ignore(1),
            bounds,
            inclusive,
            reverse: false,
            step: None,
            span,
        };
        let (message, help) = match &range.kind {
            ExprKind::Range(tree::Range { start: Some(start), end: Some(end), inclusive }) => {
                let bounds = [start, end].map(|bound| self.integer(bound, "a loop's bound"));
                self.expect(&bounds[1], &bounds[0].ty);
                return plain(bounds, *inclusive);
            }
            ExprKind::Method(call) if is_over_range(&call.receiver) => {
                let inner = Counted { span, ..self.range(&call.receiver) };
                return self.adapted(inner, call);
            }
            ExprKind::Range(_) => ("this range lacks a bound", "write `a..b`, or use `loop`"),
            _ => {
                ("`for` goes over a range only", "write `for i in 0..v.len()`, and index with `i`")
            }
        };
        if !matches!(range.kind, ExprKind::Error) {
            self.fail(span, message, help);
        }
        plain([self.tainted(span), self.tainted(span)], false)
    }

    fn adapted(&mut self, mut counted: Counted, call: &tree::Method) -> Counted {
        match (&*call.name.text, &call.arguments[..], &mut counted.step) {
            ("rev", [], None) => counted.reverse ^= true,
            ("rev", [], Some((_, reverses_after))) => *reverses_after ^= true,
            ("step_by", [step], None) => {
                let step = match &step.kind {
                    // Rust's step is a `usize`, whatever the counter is.
                    ExprKind::Number(number @ tree::Number::Int(_), None) => {
                        self.number(number.clone(), Some(Scalar::I64), step.span)
                    }
                    _ => self.integer(step, "a step"),
                };
                counted.step = Some((step, false));
            }
            (name, ..) => {
                let help = "a range takes `.rev()`, and one `.step_by(n)`";
                self.fail(
                    call.name.span,
                    format!("this use of `{name}` is not in the kernel language"),
                    help,
                );
                counted.bounds[0] = Expr::error(counted.span);
            }
        }
        counted
    }
}

fn is_over_range(mut expr: &tree::Expr) -> bool {
    while let ExprKind::Method(call) = &expr.kind {
        expr = &call.receiver;
    }
    matches!(expr.kind, ExprKind::Range(_))
}
