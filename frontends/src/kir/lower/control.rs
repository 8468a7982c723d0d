//! Lowers branches, loops and exits. Their values go through variables, which the builder promotes.

use std::ops::RangeInclusive;

use trilby_ir::builder::{Label, Place, Val};
use trilby_ir::{Constant, Scalar};

use super::{Diverged, Lowered, Lowering};
use crate::kir::ty::Ty;
use crate::kir::typed::{Arm, Counted, Expr, Kind};

/// A `match` with more arms than this is split by halves, so that it does not nest deeply.
const CHAINED_ARMS: usize = 8;

impl<'b> Lowering<'_, 'b> {
    pub(super) fn control(&self, expr: &Expr) -> Lowered<Vec<Val<'b>>> {
        let builder = self.builder;
        match &expr.kind {
            Kind::Let(binding, value) => {
                let values = value.as_ref().map(|value| self.values(value)).transpose()?;
                self.bind(binding, &mut values.unwrap_or_default().into_iter());
                Ok(Vec::new())
            }
            Kind::Sequence(parts) => parts.iter().try_fold(Vec::new(), |_, part| self.values(part)),
            Kind::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let condition = self.value(condition)?;
                self.joined(expr, |results| {
                    let arm = |arm| self.give(arm, results);
                    builder.if_else(condition, || arm(then), || arm(otherwise));
                })
            }
            Kind::Match(value, arms) => {
                let value = self.value(value)?;
                self.joined(expr, |results| {
                    Choice { lowering: self, expr, value, results }.of(arms)
                })
            }
            Kind::For(counted, body) => {
                let range = self.range(counted)?;
                self.at(expr.span).for_(range.bounds, |counter, label| {
                    self.bind(&counted.counter, &mut [range.narrow(counter)].into_iter());
                    self.inside(label, &[], || self.give(body, &[]));
                });
                Ok(Vec::new())
            }
            Kind::Parallel(loops, body) => self.parallel(expr, loops, body).map(|()| Vec::new()),
            Kind::Loop(condition, body) => self.joined(expr, |results| {
                builder.loop_(|label| {
                    self.inside(label, results, || {
                        _ = self.iteration(label, condition.as_deref(), body)
                    })
                })
            }),
            Kind::Labelled(body) => self.joined(expr, |results| {
                builder.block(|label| self.inside(label, results, || self.give(body, results)))
            }),
            Kind::Break(target, value) => {
                let (label, results) = self.exits.borrow()[*target].clone();
                self.store(value, &results)?;
                self.at(expr.span).break_(label);
                Err(Diverged)
            }
            Kind::Continue(target) => {
                self.at(expr.span).continue_(self.exits.borrow()[*target].0);
                Err(Diverged)
            }
            Kind::Return(value) => {
                let values = self.values(value)?;
                self.at(expr.span).return_(&values);
                Err(Diverged)
            }
            _ => unreachable!("a tree with an error is not lowered"),
        }
    }

    /// Has `build` store the value of `expr` to variables, and reads them.
    fn joined(&self, expr: &Expr, build: impl FnOnce(&[Place<'b>])) -> Lowered<Vec<Val<'b>>> {
        let declare = |ty| self.builder.declare(None, ty);
        self.at(expr.span);
        let results: Vec<_> =
            self.body.inference.flatten(&expr.ty).into_iter().map(declare).collect();
        build(&results);
        if matches!(expr.ty, Ty::Never) || self.at(expr.span).is_unreachable() {
            return Err(Diverged);
        }
        Ok(results.iter().map(Place::get).collect())
    }

    fn store(&self, value: &Expr, results: &[Place<'b>]) -> Lowered<()> {
        results.iter().zip(self.values(value)?).for_each(|(result, value)| result.set(value));
        Ok(())
    }

    /// Builds the whole of a region, at whose end divergence has nothing more to skip.
    fn give(&self, value: &Expr, results: &[Place<'b>]) {
        _ = self.store(value, results);
    }

    fn inside(&self, label: Label, results: &[Place<'b>], build: impl FnOnce()) {
        self.exits.borrow_mut().push((label, results.to_vec()));
        build();
        self.exits.borrow_mut().pop();
    }

    fn iteration(&self, label: Label, condition: Option<&Expr>, body: &Expr) -> Lowered<()> {
        if let Some(condition) = condition {
            let holds = self.value(condition)?;
            self.at(condition.span).if_(!holds, || self.builder.break_(label));
        }
        self.store(body, &[])
    }

    fn parallel(&self, nest: &Expr, loops: &[Counted], body: &Expr) -> Lowered<()> {
        let ranges =
            loops.iter().map(|counted| self.range(counted)).collect::<Lowered<Vec<_>>>()?;
        let bounds: Vec<_> = ranges.iter().map(|range| range.bounds).collect();
        self.at(nest.span).parallel(&bounds, |counters, label| {
            let outer = self.exits.borrow().len();
            for ((counted, range), &counter) in loops.iter().zip(&ranges).zip(counters) {
                self.bind(&counted.counter, &mut [range.narrow(counter)].into_iter());
                self.exits.borrow_mut().push((label, Vec::new()));
            }
            self.give(body, &[]);
            self.exits.borrow_mut().truncate(outer);
        });
        Ok(())
    }
}

/// A `match` that is being built.
struct Choice<'l, 'a, 'b> {
    lowering: &'l Lowering<'a, 'b>,
    expr: &'l Expr,
    value: Val<'b>,
    results: &'l [Place<'b>],
}

impl<'b> Choice<'_, '_, 'b> {
    /// The arms cover every value, so the last needs no test.
    fn of(&self, arms: &[Arm]) {
        let builder = self.lowering.at(self.expr.span);
        match arms {
            [] => {}
            [only] => self.run(only),
            [first, rest @ ..] if arms.len() <= CHAINED_ARMS => {
                builder.if_else(self.takes(first), || self.run(first), || self.of(rest))
            }
            [rest @ .., _] => {
                let choose = |later, (index, arm)| self.takes(arm).select(index as i32, later);
                let chosen =
                    rest.iter().enumerate().rfold(builder.value(rest.len() as i32), choose);
                self.halves(arms, 0, chosen);
            }
        }
    }

    /// Runs arm number `chosen`, where the first of `arms` is number `first`.
    fn halves(&self, arms: &[Arm], first: usize, chosen: Val<'b>) {
        if let [only] = arms {
            return self.run(only);
        }
        let (low, high) = arms.split_at(arms.len() / 2);
        let middle = first + low.len();
        self.lowering.at(self.expr.span).if_else(
            chosen.lt(middle as i32),
            || self.halves(low, first, chosen),
            || self.halves(high, middle, chosen),
        );
    }

    fn run(&self, arm: &Arm) {
        self.lowering.bind(&arm.binding, &mut [self.value].into_iter());
        self.lowering.give(&arm.body, self.results);
    }

    fn takes(&self, arm: &Arm) -> Val<'b> {
        let tests = arm.cases.iter().map(|case| self.is_in(case));
        tests.reduce(|either, test| either | test).unwrap_or(self.value.builder().value(false))
    }

    fn is_in(&self, case: &RangeInclusive<i128>) -> Val<'b> {
        let (value, (&low, &high)) = (self.value, (case.start(), case.end()));
        let ty = value.ty().lane().unwrap_or(Scalar::I32);
        let number = |number| Constant::int(ty, number);
        match (low > ty.range().0, high < ty.range().1) {
            _ if low == high => value.eq(number(low)),
            (true, true) => value.ge(number(low)) & value.le(number(high)),
            (true, false) => value.ge(number(low)),
            (false, true) => value.le(number(high)),
            (false, false) => value.builder().value(true),
        }
    }
}
