//! Checks loops, and the nest of `#[parallel]` loops.

use trilby_ir::{Scalar, Span};

use super::Checker;
use super::control::{ExitKind, Parallel};
use crate::kir::syntax::tree::{self, ExprKind, Ident, Statement};
use crate::kir::ty::Ty;
use crate::kir::typed::{Binding, Counted, Expr, Kind};

impl Parallel {
    /// For a kernel without a context.
    pub(super) fn at_end_of(body: &tree::Block) -> Parallel {
        last_parallel(body).map_or(Parallel::Forbidden, |(_, span)| Parallel::At(span))
    }
}

/// The `#[parallel]` loop that ends `block`.
fn last_parallel(block: &tree::Block) -> Option<(&tree::For, Span)> {
    let last = match (&block.tail, block.statements.last()) {
        (Some(tail), _) => tail,
        (None, Some(Statement::Dropped(last))) => last,
        _ => return None,
    };
    match &last.kind {
        ExprKind::For(looped) if looped.parallel => Some((looped, last.span)),
        _ => None,
    }
}

impl Checker<'_> {
    /// The body of a loop.
    fn iteration(&mut self, body: &tree::Block) -> Expr {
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
        if self.parallel == Parallel::At(span) {
            let mut loops = Vec::new();
            let (entry, first) = (self.flow.clone(), self.locals.len());
            let body = self.scoped(|checker| checker.nest(looped, first, &mut loops));
            self.flow = entry;
            return Expr::new(Kind::Parallel(loops, body.into()), Ty::unit(), span);
        }
        if looped.parallel {
            let help = "a kernel without a `KernelContext` ends in up to three, each the whole \
                        body of the one before";
            self.fail(span, "a `#[parallel]` loop cannot stand here", help);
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

    /// Adds the heads of `looped` and the loops in it, whose counters are the locals from `first`
    /// on. Gives the innermost body.
    fn nest(&mut self, looped: &tree::For, first: usize, loops: &mut Vec<Counted>) -> Expr {
        self.parallel = Parallel::Bounds(first);
        loops.push(self.counted(looped));
        let body = &looped.body;
        let is_alone = body.statements.len() + usize::from(body.tail.is_some()) == 1;
        let inner = last_parallel(body).filter(|_| is_alone && loops.len() < 3);
        let check = |checker: &mut Self| match inner {
            Some((inner, _)) => checker.nest(inner, first, loops),
            None => {
                checker.parallel = Parallel::Inside(first);
                checker.iteration(body)
            }
        };
        self.leavable(looped.label.as_ref(), ExitKind::Parallel, check).0
    }

    /// The head of a `for`, whose counter it declares.
    fn counted(&mut self, looped: &tree::For) -> Counted {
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
