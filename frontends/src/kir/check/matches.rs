//! Checks `match`, and the two forms that are one: `?` and `expect`.

use trilby_ir::{Piece, Span};

use super::Checker;
use super::control::with_locals;
use super::patterns::Binding;
use super::traits::Bound;
use crate::kir::resolve::Def;
use crate::kir::syntax::tree;
use crate::kir::ty::Ty;
use crate::kir::typed::{Arm, Expr, Formatted, Kind, LocalKind, Pattern, PatternKind, PlaceExpr};

impl<'a> Checker<'a> {
    pub(super) fn choice(
        &mut self,
        value: &'a tree::Expr,
        arms: &'a [tree::Arm],
        span: Span,
    ) -> Expr {
        arms.iter().for_each(|arm| self.note_optional_pattern(&arm.pattern, value));
        let place = PlaceExpr::from(self.expr(value));
        let (mut entry, mut join) = (self.cursor.flow.clone(), self.join());
        let (mut checked, mut declared, first) = (Vec::new(), Vec::new(), self.locals.len());
        for arm in arms {
            self.cursor.flow = entry.clone();
            let Arm { pattern, guard, body } = self.scoped(|checker| {
                let pattern =
                    checker.pattern(&arm.pattern, &place, Binding::new(checker.locals.len()));
                let guard = arm.guard.as_ref().map(|guard| {
                    let (guard, failed) = checker.condition(guard, &mut declared);
                    entry.join(failed);
                    entry.forget(first);
                    guard
                });
                Arm { pattern, guard, body: checker.value(&arm.body) }
            });
            checked.push(Arm { pattern, guard, body: self.arrive(&mut join, body) });
        }
        self.must_cover(&checked, span);
        with_locals(declared, Expr::new(Kind::Match(place, checked), self.depart(join), span))
    }

    /// `value?`, which is a `match` whose other arm returns.
    pub(super) fn question_mark(&mut self, value: &'a tree::Expr, span: Span) -> Expr {
        self.note_optional(value);
        let value = self.value(value);
        let Some((ty, def, is_option)) = self.fallible(&value, "?", span) else {
            return Expr::error(span);
        };
        let (program, name) = (self.program, self.program.item(def).name.text.clone());
        let returned = Ty::Adt(def, name.clone(), self.fresh(def));
        if !self.cursor.result.clone().is_none_or(|result| self.inference.unify(&returned, &result))
        {
            let message = format!("this `?` needs a function that returns `{name}`");
            return self.fail(span, message, "use `let .. else`, `if let` or `unwrap_or`");
        }
        // `None` comes before `Some`, and `Ok` before `Err`.
        let (success, failure) = (usize::from(is_option), usize::from(!is_option));
        let (pattern, body) = self.payload(&ty, success, span);
        let kept = Arm { pattern, guard: None, body };
        let (pattern, fields) = match &returned {
            Ty::Adt(_, _, arguments) if !is_option => {
                let (pattern, error) = self.payload(&ty, failure, span);
                let bound = Bound::new(
                    program.known("convert::From"),
                    [arguments[1].clone(), error.ty.clone()],
                );
                (pattern, vec![(0, self.call_member(bound, "from", &[], vec![error], span))])
            }
            _ => (Pattern::ignore(ty, span), Vec::new()),
        };
        let entry = self.cursor.flow.clone();
        let body = self.return_with(
            Expr::new(Kind::Variant(failure, fields, None), returned, span),
            "?",
            span,
        );
        self.cursor.flow = entry;
        let ty = kept.body.ty.clone();
        Expr::new(
            Kind::Match(value.into(), vec![kept, Arm { pattern, guard: None, body }]),
            ty,
            span,
        )
    }

    /// `value.expect("text")`.
    pub(super) fn expectation(&mut self, value: Expr, text: &str, span: Span) -> Expr {
        let value = Expr::from(self.followed(value));
        let Some((ty, _, is_option)) = self.fallible(&value, "expect", span) else {
            return Expr::error(span);
        };
        let (pattern, body) = self.payload(&ty, is_option.into(), span);
        let message = Formatted {
            pieces: vec![Piece::Text(text.into())],
            arguments: Vec::new(),
            shown: Vec::new(),
        };
        let (result, fault) =
            (body.ty.clone(), Expr::new(Kind::Assert(None, message), Ty::Never, span));
        let arms = [(pattern, body), (Pattern::ignore(ty, span), fault)]
            .map(|(pattern, body)| Arm { pattern, guard: None, body });
        Expr::new(Kind::Match(value.into(), arms.into()), result, span)
    }

    /// The type of the `Option` or the `Result` that `operation` takes, and whether it is the first.
    fn fallible(&mut self, value: &Expr, operation: &str, span: Span) -> Option<(Ty, Def, bool)> {
        match self.known(&value.ty, span) {
            ty @ Ty::Adt(def, ..)
                if self.is_option(&ty) || self.program.is_known(def, "Result") =>
            {
                return Some((ty.clone(), def, self.is_option(&ty)));
            }
            Ty::Error => {}
            ty => {
                let message = format!("cannot apply `{operation}` to `{}`", self.show(&ty));
                self.fail(span, message, "it takes an `Option` or a `Result`");
            }
        }
        None
    }

    /// A pattern for a variant of `ty` that has one field, and the value of that field.
    fn payload(&mut self, ty: &Ty, variant: usize, span: Span) -> (Pattern, Expr) {
        let field = self.field_type(ty, variant, 0, span);
        let (inner, local) = self.hidden_local(&field, LocalKind::Immutable);
        let pattern =
            Pattern { kind: PatternKind::Variant(variant, vec![(0, inner)]), ty: ty.clone(), span };
        (pattern, self.variable(local, span).into())
    }
}
