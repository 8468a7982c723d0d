//! Lowers calls. A closure is known when compiling, so a call of one is a copy of its body.
//!
//! The body of a `for` over an iterator is a closure too, which the iterator calls from its own loop.
//! Since that call is expanded, `break` and `return` in the body are ordinary exits.

use std::cell::RefCell;
use std::rc::Rc;

use trilby_ir::{Span, limits};

use super::control::Exit;
use super::places::Slot;
use super::{Callable, Diverged, Frame, Lowered, Lowering, Part, parts_of};
use crate::kir::typed::{Code, Expr, LocalKind, PlaceExpr};

pub(super) struct Closure<'b> {
    /// Which of the body's closures it is.
    index: usize,
    frame: Frame<'b>,
    /// The mutable locals of which it has its own copy.
    owned: Vec<usize>,
    /// The closure that this is a copy of, if it is one.
    original: Option<Rc<Closure<'b>>>,
    is_loop_body: bool,
}

fn original<'c, 'b>(closure: &'c Rc<Closure<'b>>) -> &'c Rc<Closure<'b>> {
    closure.original.as_ref().unwrap_or(closure)
}

impl<'b> Lowering<'_, 'b> {
    pub(super) fn call(
        &self,
        callee: usize,
        arguments: &[Expr],
        span: Span,
    ) -> Lowered<Vec<Part<'b>>> {
        let callable = self.frame.body.callees[callee].and_then(|it| self.instances.callable(it));
        match callable
            .ok_or_else(|| self.fail(span, "this function has an error", "correct that"))?
        {
            Callable::Helper(helper) => {
                Ok(parts_of(self.builder.call(&helper, &self.operands(arguments, span)?)))
            }
            Callable::Inline(body) => {
                let frame = Frame::new(body.clone(), self.shown(span));
                self.enter(frame, &body.code, self.all(arguments)?, span)?.run(&body.code, span)
            }
        }
    }

    pub(super) fn closure(&self, index: usize, captures: &[usize], is_move: bool) -> Part<'b> {
        let (outer, body) = (self.frame.locals.borrow(), &self.frame.body);
        let frame = Frame::new(body.clone(), self.frame.site);
        let captured =
            captures.iter().filter_map(|&local| Some((local, outer.get(&local)?.clone())));
        frame.locals.borrow_mut().extend(captured);
        // Rust's closure captures what a view shows, and so does not see its variable take another.
        let is_owned = |number: &usize| {
            let local = &body.locals[*number];
            let is_view = body.inference.shallow(&local.ty).target().is_some();
            (is_move || (is_view && !local.changed_by.contains(&index)))
                && local.kind == LocalKind::Mutable
                && outer.contains_key(number)
        };
        let owned = captures.iter().copied().filter(is_owned).collect();
        self.copy_closure(&Rc::new(Closure {
            index,
            frame,
            owned,
            original: None,
            is_loop_body: false,
        }))
    }

    /// A copy of a closure has its own copies of the variables that it owns.
    pub(super) fn copy_closure(&self, closure: &Rc<Closure<'b>>) -> Part<'b> {
        if closure.owned.is_empty() || self.count_copy(Span::NONE).is_err() {
            return Part::Closure(closure.clone());
        }
        let mut locals = closure.frame.locals.borrow().clone();
        for local in &closure.owned {
            let name = &closure.frame.body.locals[*local].name;
            locals.get_mut(local).into_iter().flatten().for_each(|slot| match slot {
                Slot::Variable(place) => *place = self.builder.var(name, place.get()),
                Slot::Fixed(Part::Closure(inner)) => *slot = Slot::Fixed(self.copy_closure(inner)),
                _ => {}
            });
        }
        let frame = Frame { locals: Rc::new(RefCell::new(locals)), ..closure.frame.clone() };
        let (owned, original) = (closure.owned.clone(), Some(original(closure).clone()));
        Part::Closure(Closure { frame, owned, original, ..**closure }.into())
    }

    /// Assigns `new` to the place that holds `old`. They can differ only in their own variables.
    pub(super) fn replace_closure(
        &self,
        old: &Rc<Closure<'b>>,
        new: &Rc<Closure<'b>>,
        span: Span,
    ) -> Lowered<()> {
        if !Rc::ptr_eq(original(old), original(new)) {
            return Err(self.refuse_choice(span));
        }
        let (to, from) = (old.frame.locals.borrow(), new.frame.locals.borrow());
        for slots in old.owned.iter().flat_map(|local| to[local].iter().zip(&from[local])) {
            match slots {
                (Slot::Variable(to), Slot::Variable(from)) => to.set(from.get()),
                (Slot::Fixed(Part::Closure(old)), Slot::Fixed(Part::Closure(new))) => {
                    self.replace_closure(old, new, span)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn loop_body(&self, index: usize) -> Part<'b> {
        let frame = self.frame.clone();
        Part::Closure(
            Closure { index, frame, owned: Vec::new(), original: None, is_loop_body: true }.into(),
        )
    }

    pub(super) fn invoke(
        &self,
        closure: &PlaceExpr,
        arguments: &[Expr],
        span: Span,
    ) -> Lowered<Vec<Part<'b>>> {
        let Some(Slot::Fixed(Part::Closure(closure))) = self.slots(closure)?.pop() else {
            return Err(self.refuse_choice(span));
        };
        let code = closure.frame.body.closures[closure.index].as_ref().ok_or(Diverged)?;
        let mut frame = closure.frame.clone();
        if !closure.is_loop_body {
            frame.locals = Rc::new((*closure.frame.locals).clone());
        }
        let inner = self.enter(frame, code, self.all(arguments)?, span)?;
        if !closure.is_loop_body {
            return inner.run(code, span);
        }
        if !code.is_left_early {
            return inner.parts(&code.value);
        }
        self.builder.block(|label| {
            if let Some(own) = inner.frame.exits.borrow_mut().last_mut() {
                own.next = Some(label);
            }
            inner.give(&code.value, &[]);
        });
        Ok(Vec::new())
    }

    pub(super) fn refuse_choice(&self, span: Span) -> Diverged {
        let help = "make it before the branch or the loop, and put the choice inside it";
        self.fail(span, "a closure cannot be chosen or replaced at run time", help)
    }

    /// Counts one more copy of a body, or of a closure's variables.
    fn count_copy(&self, span: Span) -> Lowered<()> {
        let limit = limits::OPERATIONS;
        if self.shared.expansions.replace(self.shared.expansions.get() + 1) < limit {
            return Ok(());
        }
        let message =
            format!("the function expands more than the limit of {limit} calls and closures");
        Err(self.fail(span, message, "every call becomes a copy; a loop needs only one"))
    }

    /// Starts an expansion of `code` in `frame`.
    fn enter(
        &self,
        frame: Frame<'b>,
        code: &Code,
        arguments: Vec<Part<'b>>,
        span: Span,
    ) -> Lowered<Self> {
        self.count_copy(span)?;
        let (inner, mut arguments) = (Lowering { frame, ..*self }, arguments.into_iter());
        for param in &code.params {
            let count = inner.layout(&param.ty, span)?.leaves.len();
            inner.bind(param, arguments.by_ref().take(count).map(Slot::Fixed).collect())?;
        }
        Ok(inner)
    }

    fn run(mut self, code: &Code, span: Span) -> Lowered<Vec<Part<'b>>> {
        if !code.is_left_early {
            return self.parts(&code.value);
        }
        let results = self.variables_for(&code.result, span)?;
        self.builder.block(|label| {
            self.frame.returns =
                Some(Exit { end: Some(label), next: None, results: results.clone() });
            self.give(&code.value, &results);
        });
        self.rejoin(&code.result, &results, span)
    }
}
