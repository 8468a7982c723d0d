//! Lowers branches, loops and exits. Their values go through variables, which the builder promotes.

use trilby_ir::Span;
use trilby_ir::builder::{Label, Place};

use super::places::Slot;
use super::{Diverged, Lowered, Lowering, Part};
use crate::kir::ty::Ty;
use crate::kir::typed::{Counted, Expr, Kind, PatternKind, PlaceExpr};

/// A loop, a labelled block, or an expanded function. It has only the labels that are used.
#[derive(Clone)]
pub(super) struct Exit<'b> {
    /// For `break` or `return`.
    pub(super) end: Option<Label>,
    /// For `continue`.
    pub(super) next: Option<Label>,
    /// The variables that take its value.
    pub(super) results: Vec<Place<'b>>,
}

impl<'b> Exit<'b> {
    fn new(label: Option<Label>, results: &[Place<'b>]) -> Exit<'b> {
        Exit { end: label, next: label, results: results.into() }
    }
}

impl<'b> Lowering<'_, 'b> {
    pub(super) fn control(&self, expr: &Expr) -> Lowered<Vec<Part<'b>>> {
        let builder = self.builder;
        match &expr.kind {
            Kind::Let(pattern, place) => self.bind(pattern, self.slots(place)?)?,
            Kind::Declare(locals) => self.declare(locals)?,
            Kind::Sequence(parts) => {
                return parts.iter().try_fold(Vec::new(), |_, it| self.parts(it));
            }
            Kind::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let condition = self.value(condition)?;
                return self.joined(expr, |results| {
                    let arm = |arm| self.give(arm, results);
                    builder.if_else(condition, || arm(then), || arm(otherwise));
                });
            }
            Kind::Match(place, arms) => {
                let is_borrowed =
                    |kind: &PatternKind| matches!(kind, PatternKind::Bind(_, true, _));
                let slots =
                    self.scrutinee(place, arms.iter().any(|arm| arm.pattern.any(&is_borrowed)))?;
                return self.joined(expr, |results| _ = self.choice(expr, &slots, arms, results));
            }
            Kind::For(counted, body) => {
                let range = self.range(counted)?;
                self.at(expr.span).for_(range.bounds, |counter, label| {
                    _ = self.bind(&counted.counter, vec![Slot::value(range.narrow(counter))]);
                    self.inside(Some(label), &[], || self.give(body, &[]));
                });
            }
            Kind::Each(call, false) => self.inside(None, &[], || self.give(call, &[])),
            Kind::Each(call, true) => {
                builder.block(|label| self.inside(Some(label), &[], || self.give(call, &[])))
            }
            Kind::Parallel(loops, body) => self.parallel(expr, loops, body)?,
            Kind::Loop(condition, body) => {
                return self.joined(expr, |results| {
                    builder.loop_(|label| {
                        self.inside(Some(label), results, || {
                            _ = self.iteration(label, condition.as_deref(), body)
                        })
                    })
                });
            }
            Kind::Labelled(body) => {
                return self.joined(expr, |results| {
                    builder.block(|label| {
                        self.inside(Some(label), results, || self.give(body, results))
                    })
                });
            }
            Kind::Break(target, value) => {
                let exit = self.frame.exits.borrow()[*target].clone();
                return self.leave(&exit, value, expr.span);
            }
            Kind::Continue(target) => {
                let label = self.frame.exits.borrow()[*target].next;
                self.at(expr.span).continue_(label.expect("the checker has noted the `continue`"));
                return Err(Diverged);
            }
            Kind::Return(value) if let Some(exit) = &self.frame.returns => {
                return self.leave(exit, value, expr.span);
            }
            Kind::Return(value) => {
                let values = self.values(value)?;
                self.at(expr.span).return_(&values);
                return Err(Diverged);
            }
            _ => unreachable!("a tree with an error is not lowered"),
        }
        Ok(Vec::new())
    }

    /// What a `match` looks at. It is read once, unless an arm refers to it.
    fn scrutinee(&self, place: &PlaceExpr, is_borrowed: bool) -> Lowered<Vec<Slot<'b>>> {
        let (slots, ty) = (self.slots(place)?, self.frame.body.inference.shallow(&place.ty));
        if is_borrowed || ty.element().is_some() || ty.is_unsized() {
            return Ok(slots);
        }
        Ok(self.read(&slots, &ty, place.span)?.into_iter().map(Slot::Fixed).collect())
    }

    fn leave(&self, exit: &Exit<'b>, value: &Expr, span: Span) -> Lowered<Vec<Part<'b>>> {
        self.store(value, &exit.results)?;
        self.at(span).break_(exit.end.expect("the checker has noted the exit"));
        Err(Diverged)
    }

    /// Has `build` store the value of `expr` to variables, and reads them.
    fn joined(&self, expr: &Expr, build: impl FnOnce(&[Place<'b>])) -> Lowered<Vec<Part<'b>>> {
        let results = self.variables_for(&expr.ty, expr.span)?;
        build(&results);
        self.rejoin(&expr.ty, &results, expr.span)
    }

    pub(super) fn variables_for(&self, ty: &Ty, span: Span) -> Lowered<Vec<Place<'b>>> {
        let (layout, builder) = (self.layout(ty, span)?, self.at(span));
        let leaves =
            layout.leaves.iter().map(|it| it.clone().ok_or_else(|| self.refuse_choice(span)));
        leaves.map(|ty| Ok(builder.declare(None, ty?))).collect()
    }

    pub(super) fn rejoin(
        &self,
        ty: &Ty,
        results: &[Place<'b>],
        span: Span,
    ) -> Lowered<Vec<Part<'b>>> {
        if matches!(ty, Ty::Never) || self.at(span).is_unreachable() {
            return Err(Diverged);
        }
        Ok(results.iter().map(|result| Part::Val(result.get())).collect())
    }

    pub(super) fn store(&self, value: &Expr, results: &[Place<'b>]) -> Lowered<()> {
        results.iter().zip(self.values(value)?).for_each(|(result, value)| result.set(value));
        Ok(())
    }

    /// Builds the whole of a region, at whose end divergence has nothing more to skip.
    pub(super) fn give(&self, value: &Expr, results: &[Place<'b>]) {
        _ = self.store(value, results);
    }

    fn inside(&self, label: Option<Label>, results: &[Place<'b>], build: impl FnOnce()) {
        self.frame.exits.borrow_mut().push(Exit::new(label, results));
        build();
        self.frame.exits.borrow_mut().pop();
    }

    fn iteration(&self, label: Label, condition: Option<&Expr>, body: &Expr) -> Lowered<()> {
        if let Some(condition) = condition {
            let holds = self.value(condition)?;
            self.at(condition.span).if_(!holds, || self.builder.break_(label));
        }
        self.store(body, &[])
    }

    fn parallel(&self, nest: &Expr, loops: &[Counted], body: &Expr) -> Lowered<()> {
        let outer = self.frame.exits.borrow().len();
        // The bounds of each loop lie inside those before it, though they never leave one.
        let range = |counted| {
            let range = self.range(counted);
            self.frame.exits.borrow_mut().push(Exit::new(None, &[]));
            range
        };
        let ranges = loops.iter().map(range).collect::<Lowered<Vec<_>>>();
        self.frame.exits.borrow_mut().truncate(outer);
        let ranges = ranges?;
        let bounds: Vec<_> = ranges.iter().map(|range| range.bounds).collect();
        self.at(nest.span).parallel(&bounds, |counters, label| {
            for ((counted, range), &counter) in loops.iter().zip(&ranges).zip(counters) {
                _ = self.bind(&counted.counter, vec![Slot::value(range.narrow(counter))]);
                self.frame.exits.borrow_mut().push(Exit::new(Some(label), &[]));
            }
            self.give(body, &[]);
            self.frame.exits.borrow_mut().truncate(outer);
        });
        Ok(())
    }
}
