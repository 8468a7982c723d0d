//! Checks `match`, and that its arms cover every value.

use std::ops::RangeInclusive;

use trilby_ir::{Constant, Mutability, Scalar, Span};

use super::Checker;
use crate::kir::syntax::tree::{self, ExprKind, Number, Pattern, PatternKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Arm, Binding, Expr, Kind};

const EVERYTHING: RangeInclusive<i128> = i128::MIN..=i128::MAX;

impl Checker<'_> {
    pub(super) fn choice(&mut self, value: &tree::Expr, arms: &[tree::Arm], span: Span) -> Expr {
        let mut value = self.operand(value);
        if !value.ty.is_error() && self.inference.scalar(&value.ty).is_none_or(Scalar::is_float) {
            let message = format!("cannot match on `{}`", self.show(&value.ty));
            value =
                self.fail(value.span, message, "`match` takes an integer or a `bool`; use `if`");
        }
        let (entry, mut join, mut checked) = (self.flow.clone(), self.join(), Vec::new());
        for arm in arms {
            self.flow = entry.clone();
            let arm = self.scoped(|checker| checker.arm(arm, &value.ty));
            self.arrive(&mut join, &arm.body);
            checked.push(arm);
        }
        let cases = checked.iter().flat_map(|arm| arm.cases.iter().cloned()).collect();
        self.matches.push((value.ty.clone(), span, cases));
        Expr::new(Kind::Match(value.into(), checked), self.depart(join), span)
    }

    fn arm(&mut self, arm: &tree::Arm, ty: &Ty) -> Arm {
        let (cases, binding) = match &arm.cases[..] {
            [tree::Expr { kind: ExprKind::Path(path), span }]
                if let [name] = &path.segments[..]
                    && !self.globals.constants.contains_key(&name.text)
                    // A misspelt constant would quietly take every value.
                    && !name.text.starts_with(char::is_uppercase) =>
            {
                let kind = PatternKind::Name(name.text.clone(), Mutability::ReadOnly);
                (vec![EVERYTHING], self.bind(&Pattern { kind, span: *span }, ty))
            }
            cases => {
                let case = |case| self.case(case, ty).unwrap_or(EVERYTHING);
                (cases.iter().map(case).collect(), Binding::Ignore(1))
            }
        };
        Arm { cases, binding, body: self.value(&arm.body) }
    }

    fn case(&mut self, case: &tree::Expr, ty: &Ty) -> Option<RangeInclusive<i128>> {
        let range = match &case.kind {
            ExprKind::Hole => return Some(EVERYTHING),
            ExprKind::Range(range) => range,
            _ => return self.bound(case, ty).map(|only| only..=only),
        };
        let low = range.start.as_ref().map_or(Some(i128::MIN), |start| self.bound(start, ty));
        let high = range.end.as_ref().map_or(Some(i128::MAX), |end| self.bound(end, ty));
        let numbers = low?..=high?.saturating_sub(i128::from(!range.inclusive));
        if numbers.is_empty() {
            self.fail(case.span, "this range is empty", "write the lower bound first");
            return None;
        }
        Some(numbers)
    }

    /// The value of a literal or a constant in a pattern.
    fn bound(&mut self, bound: &tree::Expr, ty: &Ty) -> Option<i128> {
        let checked = match &bound.kind {
            ExprKind::Path(path) if let [name] = &path.segments[..] => self.constant(name),
            _ => self.expr(bound),
        };
        if ty.is_error() {
            return None;
        }
        self.expect(&checked, ty);
        match (&bound.kind, checked.kind) {
            (&ExprKind::Number(Number::Int(value), _), _) => Some(value),
            (_, Kind::Constant(constant)) => Some(constant.as_int()),
            (_, Kind::Literal(_) | Kind::Read(_) | Kind::Error) => None,
            _ => {
                self.fail(bound.span, "this is not a pattern", "write a literal or a constant");
                None
            }
        }
    }

    pub(super) fn check_coverage(
        &mut self,
        ty: &Ty,
        span: Span,
        mut cases: Vec<RangeInclusive<i128>>,
    ) {
        let Some(ty) = self.inference.scalar(ty) else { return };
        cases.sort_by_key(|case| *case.start());
        let (mut next, last) = ty.range();
        for case in cases {
            if *case.start() <= next {
                next = next.max(case.end().saturating_add(1));
            }
        }
        if next <= last {
            let message = format!("this `match` has no arm for {}", Constant::int(ty, next));
            self.fail(span, message, "add an arm `_ => ..` for all other values");
        }
    }
}
