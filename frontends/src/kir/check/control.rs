//! Checks `if`, labelled blocks, and the exits: `break`, `continue` and `return`.

use std::mem::replace;

use trilby_ir::Span;

use super::Checker;
use super::flow::Flow;
use super::names::clash;
use crate::kir::loans::{Cause, Reason};
use crate::kir::syntax::tree::{self, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, Local};

/// Where several paths meet, each with a value.
pub(super) struct Join {
    /// `!` until a path arrives.
    ty: Ty,
    flow: Flow,
    /// The depth of the block that gets the value.
    depth: usize,
}

/// A loop or a labelled block that the cursor is in.
pub(super) struct Exit {
    label: Option<Ident>,
    kind: ExitKind,
    entry: Flow,
    join: Join,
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

impl Checker<'_> {
    pub(super) fn join(&self) -> Join {
        Join { ty: Ty::Never, flow: Flow::UNREACHABLE, depth: self.depth }
    }

    /// Ends the current path at `join`, with `value`.
    pub(super) fn arrive(&mut self, join: &mut Join, value: &Expr) {
        if let Ty::Never = join.ty {
            join.ty = self.hold(&value.ty.unsize_views(), join.depth);
        }
        if !self.fits(&value.ty, &join.ty, value.value_span()) {
            self.mismatch(value.value_span(), &value.ty, &replace(&mut join.ty, Ty::Error));
        }
        join.flow.join(replace(&mut self.flow, Flow::UNREACHABLE));
    }

    /// Goes on from `join`, and gives the type of its value.
    pub(super) fn depart(&mut self, join: Join) -> Ty {
        self.flow = join.flow;
        join.ty
    }

    pub(super) fn branch(
        &mut self,
        condition: &tree::Expr,
        then: &tree::Block,
        otherwise: Option<&tree::Expr>,
        span: Span,
    ) -> Expr {
        let condition = self.value_of(condition, &Ty::BOOL);
        let (entry, mut join) = (self.flow.clone(), self.join());
        let mut then = self.block(then);
        if otherwise.is_none() && !self.fits(&then.ty, &Ty::unit(), span) {
            let help = "add an `else`, or drop the value with a `;`";
            then = self.fail(then.value_span(), "an `if` without `else` cannot give a value", help);
        }
        self.arrive(&mut join, &then);
        self.flow = entry;
        let otherwise = otherwise.map_or(Expr::unit(span), |arm| self.value(arm));
        self.arrive(&mut join, &otherwise);
        Expr::new(Kind::If([condition, then, otherwise].into()), self.depart(join), span)
    }

    /// Runs `check` where `break` can leave. Gives also the paths that did.
    pub(super) fn leavable<T>(
        &mut self,
        label: Option<&Ident>,
        kind: ExitKind,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (T, Join) {
        self.exits.push(Exit {
            label: label.cloned(),
            kind,
            entry: self.flow.clone(),
            join: self.join(),
        });
        let checked = check(self);
        (checked, self.exits.pop().expect("the exit was pushed").join)
    }

    pub(super) fn labelled(&mut self, label: &Ident, block: &tree::Block) -> Expr {
        let (body, mut join) =
            self.leavable(Some(label), ExitKind::Block, |checker| checker.block(block));
        self.arrive(&mut join, &body);
        Expr::new(Kind::Labelled(body.into()), self.depart(join), block.span)
    }

    /// The exit that `label` names; without one, the innermost loop.
    fn find_exit(&mut self, label: Option<&Ident>, keyword: &str, span: Span) -> Option<usize> {
        let Some(label) = label else {
            let found = self.exits.iter().rposition(|exit| exit.kind != ExitKind::Block);
            if found.is_none() {
                self.fail(
                    span,
                    format!("`{keyword}` is outside any loop"),
                    "`return` leaves a function",
                );
            }
            return found;
        };
        let labels = || {
            self.exits.iter().enumerate().filter_map(|(at, exit)| Some((at, exit.label.as_ref()?)))
        };
        let rivals = || labels().filter(|(_, rival)| rival.text == label.text);
        let context = |label: &Ident| self.globals.hygiene.context(label.span);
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
        self.exits[first..].iter().any(|exit| exit.kind == ExitKind::Parallel)
    }

    fn refuse_parallel_exit(&mut self, keyword: &str, span: Span) -> Expr {
        let help = "its iterations run at once; `continue` of the innermost ends this one";
        self.fail(span, format!("`{keyword}` cannot leave a `#[parallel]` loop"), help)
    }

    fn diverge(&mut self, kind: Kind, span: Span) -> Expr {
        self.flow = Flow::UNREACHABLE;
        Expr::new(kind, Ty::Never, span)
    }

    pub(super) fn leave(
        &mut self,
        label: Option<&Ident>,
        value: Option<&tree::Expr>,
        span: Span,
    ) -> Expr {
        let checked = value.map_or(Expr::unit(span), |value| self.value(value));
        let Some(target) = self.find_exit(label, "break", span) else { return Expr::error(span) };
        match self.exits[target].kind {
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
        let mut join = replace(&mut self.exits[target].join, spare);
        self.arrive(&mut join, &checked);
        self.exits[target].join = join;
        self.diverge(Kind::Break(target, checked.into()), span)
    }

    pub(super) fn go_round(&mut self, label: Option<&Ident>, span: Span) -> Expr {
        let Some(target) = self.find_exit(label, "continue", span) else {
            return Expr::error(span);
        };
        if self.exits[target].kind == ExitKind::Block {
            return self.fail(span, "`continue` needs a loop, not a block", "use `break`");
        }
        if self.leaves_parallel_loop(target + 1) {
            return self.refuse_parallel_exit("continue", span);
        }
        self.start_again(target);
        self.diverge(Kind::Continue(target), span)
    }

    /// Goes back to the start of a loop, whose next iteration would make its assignments again.
    pub(super) fn start_again(&mut self, exit: usize) {
        for index in self.flow.assigned_since(&self.exits[exit].entry) {
            let Some(assignment) = self.assignments.remove(&index) else { continue };
            let Local { name, span, .. } = &self.locals[index];
            let cause = Cause { name: name.clone(), span: *span, reason: Reason::Immutable };
            self.errors.push(cause.error(assignment, "assign more than once to"));
        }
    }

    /// Goes on after a loop that may have had no iteration, or been left at `join`.
    pub(super) fn skip(&mut self, entry: Flow, join: Join) {
        self.flow = entry;
        self.flow.join(join.flow);
    }

    pub(super) fn give_back(&mut self, value: Option<&tree::Expr>, span: Span) -> Expr {
        let value = value.map_or(Expr::unit(span), |value| self.value(value));
        match (self.result.clone(), self.parallel.nest) {
            (None, _) => {
                self.fail(span, "`return` is outside any function", "write the value alone")
            }
            _ if self.leaves_parallel_loop(0) => self.refuse_parallel_exit("return", span),
            (_, Some(_)) => {
                let help = "to run nothing, give the loops an empty range";
                self.fail(span, "`return` cannot come before the `#[parallel]` loops", help)
            }
            (Some(result), None) => {
                self.expect(&value, &result);
                self.diverge(Kind::Return(value.into()), span)
            }
        }
    }
}
