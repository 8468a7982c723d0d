//! Checks `if`, labelled blocks, and the exits: `break`, `continue` and `return`.

use std::mem::replace;

use trilby_ir::Span;

use super::Checker;
use super::flow::Flow;
use super::names::clash;
use super::patterns::Binding;
use crate::kir::loans::{Cause, Reason};
use crate::kir::syntax::tree::{self, ExprKind, Ident, Operator};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, Local};

/// Where several paths meet, each with a value.
pub(super) struct Join {
    /// `!` until a path arrives.
    ty: Ty,
    flow: Flow,
    /// The depth of the block that gets the value.
    depth: Option<usize>,
}

/// A loop or a labelled block that the cursor is in.
pub(super) struct Exit {
    label: Option<Ident>,
    kind: ExitKind,
    entry: Flow,
    pub(super) join: Join,
    pub(super) is_broken: bool,
    pub(super) is_continued: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExitKind {
    Block,
    /// `loop`, whose `break` may have a value.
    Endless,
    /// `for` or `while`.
    Tested,
    Parallel,
}

impl<'a> Checker<'a> {
    pub(super) fn join(&self) -> Join {
        Join { ty: Ty::Never, flow: Flow::UNREACHABLE, depth: self.cursor.keeper() }
    }

    /// Ends the current path at `join`, with `value`, which it gives back.
    pub(super) fn arrive(&mut self, join: &mut Join, value: Expr) -> Expr {
        let value = self.dereferenced(value, &join.ty);
        if let Ty::Never = join.ty {
            join.ty = self.inference.copy(&value.ty, join.depth);
        }
        if !self.inference.fits(&value.ty, &join.ty, value.value_span()) {
            self.mismatch(value.value_span(), &value.ty, &replace(&mut join.ty, Ty::Error));
        }
        // Views of arrays of different lengths meet as a slice.
        if value.ty != Ty::Never
            && self.inference.frozen(&value.ty) != self.inference.frozen(&join.ty)
        {
            join.ty = self.inference.deep(&join.ty).unsize_views();
        }
        join.flow.join(replace(&mut self.cursor.flow, Flow::UNREACHABLE));
        value
    }

    /// Goes on from `join`, and gives the type of its value.
    pub(super) fn depart(&mut self, join: Join) -> Ty {
        self.cursor.flow = join.flow;
        join.ty
    }

    pub(super) fn branch(
        &mut self,
        condition: &'a tree::Expr,
        then: &'a tree::Block,
        otherwise: Option<&'a tree::Expr>,
        span: Span,
    ) -> Expr {
        let (outer, mut join) = (self.locals.len(), self.join());
        let mut declared = Vec::new();
        let (condition, mut entry, then) = self.scoped(|checker| {
            let (condition, failed) = checker.condition(condition, &mut declared);
            let is_dead = checker.decided(&condition) == Some(false);
            (condition, failed, (!is_dead).then(|| checker.block(then)))
        });
        entry.forget(outer);
        let mut then = match (then, self.decided(&condition)) {
            (Some(then), None) => then,
            (Some(only), _) => return only,
            (None, _) => return otherwise.map_or(Expr::unit(span), |arm| self.value(arm)),
        };
        if otherwise.is_none() && !self.inference.fits(&then.ty, &Ty::unit(), span) {
            let help = "add an `else`, or drop the value with a `;`";
            then = self.fail(then.value_span(), "an `if` without `else` cannot give a value", help);
        }
        let then = self.arrive(&mut join, then);
        self.cursor.flow = entry;
        let otherwise = otherwise.map_or(Expr::unit(span), |arm| self.value(arm));
        let otherwise = self.arrive(&mut join, otherwise);
        let branch =
            Expr::new(Kind::If([condition, then, otherwise].into()), self.depart(join), span);
        with_locals(declared, branch)
    }

    /// The condition of an `if`, a `while` or a guard, and the paths on which it fails. Those on which it
    /// holds go on. The locals of its `let`s are added to `declared`.
    pub(super) fn condition(
        &mut self,
        condition: &'a tree::Expr,
        declared: &mut Vec<usize>,
    ) -> (Expr, Flow) {
        let span = condition.span;
        let checked = match &condition.kind {
            ExprKind::Binary(Operator::And, operands) if has_let(condition) => {
                let nested = self.nested(span, |checker| {
                    operands.each_ref().map(|it| checker.condition(it, declared))
                });
                let Some([(left, mut failed), (right, later)]) = nested else {
                    return (Expr::error(span), Flow::UNREACHABLE);
                };
                failed.join(later);
                return (
                    Expr::new(
                        Kind::If([left, right, Expr::constant(false, span)].into()),
                        Ty::BOOL,
                        span,
                    ),
                    failed,
                );
            }
            ExprKind::Let(pattern, value) => {
                self.note_optional_pattern(pattern, value);
                let place = self.expr(value).into();
                let pattern = self.pattern(pattern, &place, Binding::new(self.locals.len()));
                declared.extend(pattern.locals());
                Expr::new(Kind::Is(place, pattern.into()), Ty::BOOL, span)
            }
            _ => self.value_of(condition, &Ty::BOOL),
        };
        (checked, self.cursor.flow.clone())
    }

    /// Runs `check` where `break` can leave. Gives also what did.
    pub(super) fn leavable<T>(
        &mut self,
        label: Option<&Ident>,
        kind: ExitKind,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (T, Exit) {
        self.cursor.exits.push(Exit {
            label: label.cloned(),
            kind,
            entry: self.cursor.flow.clone(),
            join: self.join(),
            is_broken: false,
            is_continued: false,
        });
        let checked = check(self);
        (checked, self.cursor.exits.pop().expect("the exit was pushed"))
    }

    pub(super) fn labelled(&mut self, label: &Ident, block: &'a tree::Block) -> Expr {
        let (body, Exit { mut join, .. }) =
            self.leavable(Some(label), ExitKind::Block, |checker| checker.block(block));
        let body = self.arrive(&mut join, body);
        Expr::new(Kind::Labelled(body.into()), self.depart(join), block.span)
    }

    /// The exit that `label` names; without one, the innermost loop.
    fn find_exit(&mut self, label: Option<&Ident>, keyword: &str, span: Span) -> Option<usize> {
        let Some(label) = label else {
            let found = self.cursor.exits.iter().rposition(|exit| exit.kind != ExitKind::Block);
            if found.is_none() {
                let help = match !self.cursor.closures.is_empty() {
                    true => "a closure cannot leave the loop round it; `return` leaves the closure",
                    false => "`return` leaves a function",
                };
                self.fail(span, format!("`{keyword}` is outside any loop"), help);
            }
            return found;
        };
        let labels = || {
            self.cursor
                .exits
                .iter()
                .enumerate()
                .filter_map(|(at, exit)| Some((at, exit.label.as_ref()?)))
        };
        let rivals = || labels().filter(|(_, rival)| rival.text == label.text);
        let context = |label: &Ident| self.program.context(label.span);
        let innermost_of = |wanted| rivals().rfind(|(_, rival)| context(rival) == wanted);
        // As for a variable, the label of another macro will do if only one can be meant.
        let sole = || {
            let first = context(rivals().next()?.1);
            innermost_of(first).filter(|_| rivals().all(|(_, rival)| context(rival) == first))
        };
        if let Some((found, _)) = innermost_of(context(label)).or_else(sole) {
            return Some(found);
        }
        if rivals().next().is_some() {
            self.errors.push(clash(label, rivals().map(|(_, rival)| rival.span)));
        } else {
            let help = self.errors.suggest(&label.text, labels().map(|(_, known)| &known.text));
            let help = help.unwrap_or(format!("write `{}:` before a loop round this", label.text));
            self.fail(label.span, format!("cannot find the label `{}`", label.text), help);
        }
        None
    }

    /// Whether a `#[parallel]` loop is among the exits from number `first` on.
    fn leaves_parallel_loop(&self, first: usize) -> bool {
        self.cursor.exits[first..].iter().any(|exit| exit.kind == ExitKind::Parallel)
    }

    fn refuse_parallel_exit(&mut self, keyword: &str, span: Span) -> Expr {
        let help = "its iterations run at once; `continue` of the innermost ends this one";
        self.fail(span, format!("`{keyword}` cannot leave a `#[parallel]` loop"), help)
    }

    pub(super) fn diverge(&mut self, kind: Kind, span: Span) -> Expr {
        self.cursor.flow = Flow::UNREACHABLE;
        Expr::new(kind, Ty::Never, span)
    }

    pub(super) fn leave(
        &mut self,
        label: Option<&Ident>,
        value: Option<&'a tree::Expr>,
        span: Span,
    ) -> Expr {
        let checked = value.map_or(Expr::unit(span), |value| self.value(value));
        let Some(target) = self.find_exit(label, "break", span) else { return Expr::error(span) };
        match self.cursor.exits[target].kind {
            _ if self.leaves_parallel_loop(target) => {
                return self.refuse_parallel_exit("break", span);
            }
            ExitKind::Tested if value.is_some() => {
                let message = "`break` from `for` or `while` cannot have a value";
                return self.fail(checked.span, message, "assign a variable, or use `loop`");
            }
            _ => {}
        }
        let spare = self.join();
        let mut join = replace(&mut self.cursor.exits[target].join, spare);
        let checked = self.arrive(&mut join, checked);
        (self.cursor.exits[target].join, self.cursor.exits[target].is_broken) = (join, true);
        self.diverge(Kind::Break(target, checked.into()), span)
    }

    pub(super) fn go_round(&mut self, label: Option<&Ident>, span: Span) -> Expr {
        let Some(target) = self.find_exit(label, "continue", span) else {
            return Expr::error(span);
        };
        if self.cursor.exits[target].kind == ExitKind::Block {
            return self.fail(span, "`continue` needs a loop, not a block", "use `break`");
        }
        if self.leaves_parallel_loop(target + 1) {
            return self.refuse_parallel_exit("continue", span);
        }
        self.start_again(target);
        self.cursor.exits[target].is_continued = true;
        self.diverge(Kind::Continue(target), span)
    }

    /// Goes back to the start of a loop, whose next iteration would make its assignments again.
    pub(super) fn start_again(&mut self, exit: usize) {
        for index in self.cursor.flow.assigned_since(&self.cursor.exits[exit].entry) {
            let Some(assignment) = self.assignments.remove(&index) else { continue };
            let Local { name, span, .. } = &self.locals[index];
            let cause = Cause { name: name.clone(), span: *span, reason: Reason::Immutable };
            self.errors.push(cause.error(assignment, "assign more than once to"));
        }
    }

    /// Goes on after a loop that may have had no iteration, or been left at `join`.
    pub(super) fn skip(&mut self, entry: Flow, join: Join) {
        self.cursor.flow = entry;
        self.cursor.flow.join(join.flow);
    }

    pub(super) fn give_back(&mut self, value: Option<&'a tree::Expr>, span: Span) -> Expr {
        if let Some(value) =
            value.filter(|_| self.cursor.result.as_ref().is_some_and(|it| self.is_option(it)))
        {
            self.note_optional(value);
        }
        let value = value.map_or(Expr::unit(span), |value| self.value(value));
        self.return_with(value, "return", span)
    }

    /// Leaves the function or the closure with `value`, as `keyword` does.
    pub(super) fn return_with(&mut self, value: Expr, keyword: &str, span: Span) -> Expr {
        match (
            self.cursor.result.clone(),
            self.parallel.nest.filter(|_| self.cursor.closures.is_empty()),
        ) {
            (None, _) => self.fail(
                span,
                format!("`{keyword}` is outside any function"),
                "write the value alone",
            ),
            _ if self.leaves_parallel_loop(0) => self.refuse_parallel_exit(keyword, span),
            (_, Some(_)) => {
                let help = "to run nothing, give the loops an empty range";
                self.fail(
                    span,
                    format!("`{keyword}` cannot come before the `#[parallel]` loops"),
                    help,
                )
            }
            (Some(result), None) => {
                let value = self.coerce(value, &result);
                self.cursor.has_returned = true;
                self.diverge(Kind::Return(value.into()), span)
            }
        }
    }
}

/// `expr`, after the variables of the `locals` that its conditions bind.
pub(super) fn with_locals(locals: Vec<usize>, expr: Expr) -> Expr {
    if locals.is_empty() {
        return expr;
    }
    let (ty, span) = (expr.ty.clone(), expr.span);
    Expr::new(
        Kind::Sequence(vec![Expr::new(Kind::Declare(locals), Ty::unit(), span), expr]),
        ty,
        span,
    )
}

/// Whether a `let` is among the operands of a run of `&&`.
fn has_let(mut condition: &tree::Expr) -> bool {
    while let ExprKind::Binary(Operator::And, operands) = &condition.kind {
        if let ExprKind::Let(..) = operands[1].kind {
            return true;
        }
        condition = &operands[0];
    }
    matches!(condition.kind, ExprKind::Let(..))
}
