//! Checks `#[parallel]` loops: the nest that gives a kernel its work-items, and those within one.

use trilby_ir::Span;

use super::Checker;
use super::control::ExitKind;
use crate::kir::syntax::tree::{self, ExprKind, Statement};
use crate::kir::ty::Ty;
use crate::kir::typed::{Counted, Expr, Kind};

/// The loops that one nest can have, which are the axes of a range.
const AXES: usize = 3;

/// Where the cursor stands to the `#[parallel]` loops.
#[derive(Default)]
pub(super) struct Parallel {
    /// The nest that gives the work-items, while that is yet to come.
    pub(super) nest: Option<Span>,
    /// How many of the locals are declared outside the innermost such loop round the cursor.
    pub(super) outside: usize,
    /// The locals that have been used since this was last cleared.
    used: Vec<usize>,
    is_noting_uses: bool,
}

impl Parallel {
    /// For a kernel without a context.
    pub(super) fn before_nest(body: &tree::Block) -> Parallel {
        let nest = parallel_loops(body).next().map(|(_, span)| span);
        Parallel { nest, ..Parallel::default() }
    }

    pub(super) fn note_use(&mut self, local: usize) {
        self.used.extend(self.is_noting_uses.then_some(local));
    }
}

/// The `#[parallel]` loops that are statements of `block`.
fn parallel_loops(block: &tree::Block) -> impl Iterator<Item = (&tree::For, Span)> {
    let statements = block.statements.iter().filter_map(|statement| match statement {
        Statement::Dropped(expr) | Statement::Braced(expr) => Some(expr),
        Statement::Let(..) => None,
    });
    statements.chain(block.tail.iter().map(|tail| -> &tree::Expr { tail })).filter_map(|expr| {
        match &expr.kind {
            ExprKind::For(looped) if looped.parallel => Some((&**looped, expr.span)),
            _ => None,
        }
    })
}

impl<'a> Checker<'a> {
    pub(super) fn parallel_loop(&mut self, looped: &'a tree::For, span: Span) -> Expr {
        self.scoped(|checker| {
            let first = checker.locals.len();
            let head = checker.counted(looped);
            let gives_items = checker.parallel.nest.take_if(|nest| *nest == span).is_some();
            checker.nest(looped, span, head, gives_items.then_some(first))
        })
    }

    /// The nest that starts with `looped`, whose `head` has been checked. Only the one that gives the
    /// work-items has several loops, and their counters are the locals from `counters` on.
    fn nest(
        &mut self,
        looped: &'a tree::For,
        span: Span,
        head: Counted,
        counters: Option<usize>,
    ) -> Expr {
        let (entry, mut heads) = (self.cursor.flow.clone(), vec![head]);
        let body = self.nest_body(looped, &mut heads, counters);
        self.cursor.flow = entry;
        Expr::new(Kind::Parallel(heads, body.into()), Ty::unit(), span)
    }

    /// Adds the `heads` of the loops in `looped` that belong to its nest. Gives the innermost body.
    fn nest_body(
        &mut self,
        looped: &'a tree::For,
        heads: &mut Vec<Counted>,
        counters: Option<usize>,
    ) -> Expr {
        let body = &looped.body;
        let is_alone = body.statements.len() + usize::from(body.tail.is_some()) == 1;
        let inner = parallel_loops(body).next().filter(|_| is_alone && heads.len() < AXES);
        let check = |checker: &mut Self| {
            let Some(((inner, span), first)) = inner.zip(counters) else {
                let outside =
                    std::mem::replace(&mut checker.parallel.outside, checker.locals.len());
                let body = checker.iteration(body);
                checker.parallel.outside = outside;
                return body;
            };
            let known = first..checker.locals.len();
            checker.parallel.is_noting_uses = true;
            let head = checker.counted(inner);
            checker.parallel.is_noting_uses = false;
            // A loop whose bounds depend on the work-item, or may end it, runs within it.
            let used = std::mem::take(&mut checker.parallel.used);
            let may_end = checker.cursor.exits.iter().any(|exit| exit.is_continued);
            if may_end || used.iter().any(|it| known.contains(it)) {
                return checker.nest(inner, span, head, None);
            }
            heads.push(head);
            checker.nest_body(inner, heads, counters)
        };
        self.leavable(looped.label.as_ref(), ExitKind::Parallel, check).0
    }
}
