//! Checks assignments, and whether a place may be stored to.

use trilby_ir::Span;

use super::Checker;
use crate::kir::loans::{Cause, Reason};
use crate::kir::syntax::tree::{self, ExprKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, LocalKind, Pattern, PatternKind, PlaceExpr, Root, Step};

/// A part of the left side of an assignment, with its number and its type.
type Assignee<'a> = (usize, &'a tree::Expr, Ty);

fn is_destructuring(left: &tree::Expr) -> bool {
    use ExprKind::{Array, Call, Hole, Struct, Tuple};
    match &left.kind {
        // Other calls give references, or the places of dumps.
        Call(function, _) => {
            matches!(&function.kind, ExprKind::Path(path) if path.last().name.text.starts_with(char::is_uppercase))
        }
        kind => matches!(kind, Array(_) | Hole | Struct(..) | Tuple(_)),
    }
}

impl<'a> Checker<'a> {
    /// Why a local cannot be changed here.
    pub(super) fn immutability(&self, index: usize) -> Option<Cause> {
        let local = &self.locals[index];
        let reason = match local.kind {
            LocalKind::Mutable | LocalKind::Deferred if index < self.parallel.outside => {
                Reason::OutsideParallel
            }
            LocalKind::Mutable => return None,
            LocalKind::Deferred if !self.cursor.flow.may_have(index) => return None,
            _ => Reason::Immutable,
        };
        Some(Cause { name: local.name.clone(), span: local.span, reason })
    }

    /// `place`, which is stored to.
    pub(super) fn store_to(&mut self, place: PlaceExpr) -> PlaceExpr {
        let place = self.changeable(place);
        match &place.root {
            _ if place.ty.is_error() => {}
            Root::Temporary(_) => {
                self.fail(
                    place.span,
                    "this cannot be assigned to",
                    "assign to a `let mut`, an element or a field",
                );
            }
            // The builder judges whether a whole variable is only reduced in a `#[parallel]` loop.
            &Root::Local(local)
                if self.locals[local].kind == LocalKind::Mutable
                    && place
                        .steps
                        .iter()
                        .all(|step| matches!(step, Step::Field(Ty::Tuple(_), ..))) => {}
            &Root::Local(local) => {
                let found =
                    self.immutability(local).map(|cause| cause.error(place.span, "assign to"));
                found.into_iter().for_each(|found| self.errors.push(found));
            }
            Root::Target(..) => {
                let loan = self.loan_of(&place);
                self.inference.loans.write(loan, place.span, "store to");
            }
        }
        place
    }

    pub(super) fn assign(&mut self, [left, right]: &'a [tree::Expr; 2], span: Span) -> Expr {
        let local = left.as_name().and_then(|name| self.find_local(name));
        if local.is_some_and(|local| self.is_option(&self.locals[local].ty)) {
            self.note_optional(right);
        }
        let (mut value, mut stores) = (self.value(right), Vec::new());
        if let Some(local) = local {
            value = self.dereferenced(value, &self.locals[local].ty.clone());
        }
        if !is_destructuring(left) {
            return Expr { span, ..self.store(left, value) };
        }
        let pattern = self.assignees(left, &value.ty, value.value_span(), &mut stores);
        self.must_cover_alone(&pattern);
        stores.insert(
            0,
            Expr::new(Kind::Let(pattern.into(), PlaceExpr::temporary(value)), Ty::unit(), span),
        );
        stores.push(Expr::unit(span));
        Expr::new(Kind::Sequence(stores), Ty::unit(), span)
    }

    fn store(&mut self, left: &'a tree::Expr, value: Expr) -> Expr {
        let place = self.whole_local(left, &value.ty).unwrap_or_else(|| self.target(left));
        self.expect(&value, &place.ty);
        Expr::new(Kind::Assign(place, value.into()), Ty::unit(), left.span)
    }

    /// The pattern that takes apart the `ty` which is written at `from`. Each place in `left` gets its
    /// part by one of the `stores`.
    fn assignees(
        &mut self,
        left: &'a tree::Expr,
        ty: &Ty,
        from: Span,
        stores: &mut Vec<Expr>,
    ) -> Pattern {
        let (span, ty) = (left.span, self.inference.shallow(ty));
        let Some((parts, rest)) = self.parts_of(left, &ty) else {
            let (pattern, local) = self.hidden_local(&ty, LocalKind::Immutable);
            stores.push(self.store(left, self.variable(local, from).into()));
            return pattern;
        };
        let mut parts: Vec<_> = parts
            .into_iter()
            .map(|(at, part, ty)| (at, self.assignees(part, &ty, from, stores)))
            .collect();
        let kind = match left.kind {
            ExprKind::Hole => PatternKind::Ignore,
            ExprKind::Array(_) => {
                let after = parts.split_off(rest.unwrap_or(parts.len()));
                let [before, after] =
                    [parts, after].map(|parts| parts.into_iter().map(|(_, part)| part).collect());
                PatternKind::Elements(
                    before,
                    rest.map(|_| Pattern::ignore(ty.clone(), span).into()),
                    after,
                )
            }
            _ => PatternKind::Variant(0, parts),
        };
        Pattern { kind, ty, span }
    }

    /// The parts of `left`, unless it is a place: each with its number and its type in a `ty`. And where
    /// a `..` stands among them.
    fn parts_of(
        &mut self,
        left: &'a tree::Expr,
        ty: &Ty,
    ) -> Option<(Vec<Assignee<'a>>, Option<usize>)> {
        let span = is_destructuring(left).then_some(left.span)?;
        let (parts, whole) = match &left.kind {
            ExprKind::Hole => return Some(Default::default()),
            ExprKind::Tuple(parts) | ExprKind::Array(parts) => (parts, None),
            ExprKind::Call(function, parts) if let ExprKind::Path(path) = &function.kind => {
                (parts, Some(self.braced_variant(path)))
            }
            ExprKind::Struct(path, fields, _) => {
                let found = self
                    .braced_variant(path)
                    .filter(|(found, index)| *index == 0 && self.meets(found, ty, span));
                let field = |(name, part): &'a (_, _)| {
                    let at =
                        found.as_ref().and_then(|(found, _)| self.field_number(found, 0, name));
                    (
                        at.unwrap_or(0),
                        part,
                        at.map_or(Ty::Error, |at| self.field_type(ty, 0, at, span)),
                    )
                };
                return Some((fields.iter().map(field).collect(), None));
            }
            _ => return None,
        };
        let rest = parts.iter().position(|part| {
            matches!(part.kind, ExprKind::Range(tree::Range { start: None, end: None, .. }))
        });
        let given = parts.len() - usize::from(rest.is_some());
        let fits = |count: usize| count == given || (count > given && rest.is_some());
        let types: Vec<Ty> = match (&left.kind, whole, self.inference.deep(ty)) {
            (ExprKind::Tuple(_), _, Ty::Tuple(all)) if fits(all.len()) => all.to_vec(),
            (ExprKind::Tuple(_), ..) => self.tuple_parts(ty, given, span),
            (_, None, Ty::Array(element, length)) if matches!(*length, Ty::Constant(it) if fits(it as usize)) =>
            {
                vec![(*element).clone(); given]
            }
            (_, Some(Some((found, 0))), _)
                if fits(self.variant_of(&found, 0).fields.len())
                    && self.meets(&found, ty, span) =>
            {
                (0..self.variant_of(&found, 0).fields.len())
                    .map(|at| self.field_type(ty, 0, at, span))
                    .collect()
            }
            (_, Some(None), _) | (.., Ty::Error) => vec![Ty::Error; given],
            _ => {
                let message = format!("`{}` cannot be taken apart so", self.show(ty));
                vec![self.fail_type(span, message, "give both sides the same shape"); given]
            }
        };
        let number = |at: usize| {
            if rest.is_some_and(|rest| at > rest) { at + types.len() - parts.len() } else { at }
        };
        let parts = parts.iter().enumerate().filter(|&(at, _)| Some(at) != rest);
        Some((
            parts.map(|(at, part)| (number(at), part, types[number(at)].clone())).collect(),
            rest,
        ))
    }

    fn target(&mut self, left: &'a tree::Expr) -> PlaceExpr {
        let place = PlaceExpr::from(self.expr(left));
        if place.ty.is_unsized() {
            let message = format!("`{}` cannot be assigned whole", self.show(&place.ty));
            return self
                .fail(place.span, message, "use `copy_from_slice` on a view, or a loop")
                .into();
        }
        self.store_to(place)
    }

    /// The variable that `left` names, which need not have had a value before this `ty`.
    fn whole_local(&mut self, left: &tree::Expr, ty: &Ty) -> Option<PlaceExpr> {
        let index = self
            .find_local(left.as_name()?)
            .filter(|&at| self.locals[at].kind != LocalKind::Proxy)?;
        let own = self.inference.shallow(&self.locals[index].ty);
        if matches!(own, Ty::Unknown(_)) && *ty != Ty::Never {
            let depth = self.cursor.keeper().and(Some(self.locals[index].depth));
            let held = self.inference.copy(ty, depth);
            self.inference.unify(&own, &held);
        }
        let place = self.store_to(self.variable(index, left.span));
        if self.locals[index].kind == LocalKind::Deferred && self.immutability(index).is_none() {
            self.assignments.insert(index, left.span);
        }
        self.cursor.flow.assign(index);
        Some(place)
    }
}
