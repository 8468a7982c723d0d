//! Places that are reached through an `impl` of `Index` or of `Deref`.
//!
//! Such a place is first checked as one that is only read. If it turns out to be changed, its call is
//! replaced by one of `IndexMut` or `DerefMut`.

use trilby_ir::{Mutability, Op, Span};

use super::Checker;
use super::traits::Bound;
use crate::kir::inference::Class;
use crate::kir::limits;
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, PlaceExpr, Root};

impl Checker<'_> {
    pub(super) fn index_bound(
        &self,
        mutability: Mutability,
        place: &PlaceExpr,
        index: &Expr,
    ) -> Bound {
        let of = if mutability == Mutability::Mutable { "ops::IndexMut" } else { "ops::Index" };
        let ty = place
            .ty
            .element()
            .map_or(place.ty.clone(), |element| Ty::Slice(element.clone().into()));
        Bound::new(self.program.known(of), [ty, index.ty.clone()])
    }

    /// `place[index]`, through `Index` or `IndexMut`; or without an index `*place`, through `Deref` or `DerefMut`.
    pub(super) fn overloaded_place(
        &mut self,
        mutability: Mutability,
        place: PlaceExpr,
        index: Option<Expr>,
        span: Span,
    ) -> PlaceExpr {
        let (is_mutable, base) = (mutability == Mutability::Mutable, place.span);
        let (bound, name) = match &index {
            Some(index) => (
                self.index_bound(mutability, &place, index),
                if is_mutable { "index_mut" } else { "index" },
            ),
            None if is_mutable => (self.deref_bound("ops::DerefMut", &place.ty), "deref_mut"),
            None => (self.deref_bound("ops::Deref", &place.ty), "deref"),
        };
        let arguments =
            [self.borrow_place(mutability, place, base)].into_iter().chain(index).collect();
        let view = self.call_member(bound, name, &[], arguments, span);
        if let (&Kind::Call(callee, _), false) = (&view.kind, is_mutable) {
            self.callees[callee].iter_mut().for_each(|callee| callee.is_implicit = true);
        }
        view.ty.target().inspect(|target| _ = self.known(target, span));
        self.target_of(view)
    }

    /// Whether `ty` is no struct or enum, or has `Index` for some type of index.
    pub(super) fn has_index(&mut self, ty: &Ty) -> bool {
        !matches!(ty, Ty::Adt(..))
            || self.probe(|checker| {
                let types = [ty.clone(), checker.inference.variable(Class::Any)];
                checker.may_hold(&Bound::new(checker.program.known("ops::Index"), types))
            })
    }

    fn deref_bound(&self, path: &str, ty: &Ty) -> Bound {
        Bound::new(self.program.known(path), [ty.clone()])
    }

    /// Whether `ty` is a struct or an enum that has `Deref`.
    pub(super) fn has_deref(&mut self, ty: &Ty) -> bool {
        matches!(ty, &Ty::Adt(def, ..) if !self.program.is_in_library(def))
            && self.program.implements_library_trait()
            && self.may_hold(&self.deref_bound("ops::Deref", ty))
    }

    /// Follows `Deref`, and the references in its targets, from `place` until one `is_wanted` or has no `Deref`.
    pub(super) fn autoderef(
        &mut self,
        mut place: PlaceExpr,
        is_wanted: impl Fn(&mut Self, &PlaceExpr) -> bool,
    ) -> PlaceExpr {
        let span = place.span;
        for _ in 0..limits::TYPE_DEPTH {
            if is_wanted(self, &place) || !self.has_deref(&place.ty) {
                return place;
            }
            let target = self.overloaded_place(Mutability::ReadOnly, place, None, span);
            place = self.followed(target.into());
        }
        let message =
            format!("`Deref` leads deeper than the limit of {} types", limits::TYPE_DEPTH);
        self.fail(span, message, "does a `Target` lead back to its own type?").into()
    }

    /// `place`, to be changed.
    pub(super) fn changeable(&mut self, place: PlaceExpr) -> PlaceExpr {
        self.note_change(&place);
        let Root::Target(view, lens) = place.root else { return place };
        PlaceExpr { root: Root::Target(self.changeable_view(*view).into(), lens), ..place }
    }

    fn changeable_view(&mut self, view: Expr) -> Expr {
        let span = view.span;
        match view.kind {
            Kind::Call(callee, arguments)
                if self.callees[callee].as_ref().is_some_and(|it| it.is_implicit) =>
            {
                self.callees[callee] = None;
                let mut arguments = arguments.into_iter();
                let Some(Expr { kind: Kind::Borrow(base), .. }) = arguments.next() else {
                    return self.tainted(span);
                };
                match self.overloaded_place(Mutability::Mutable, base, arguments.next(), span).root
                {
                    Root::Target(view, _) => *view,
                    _ => self.tainted(span),
                }
            }
            Kind::Slice(whole, bounds, inclusive) => {
                let (whole, ty) = self.changeable_origin(*whole, &view.ty);
                Expr::new(Kind::Slice(whole.into(), bounds, inclusive), ty, span)
            }
            Kind::Op(op @ (Op::View(_) | Op::Reinterpret(_)), mut operands) => {
                let (whole, ty) = self.changeable_origin(operands.remove(0), &view.ty);
                Expr::new(Kind::Op(op, vec![whole]), ty, span)
            }
            _ => view,
        }
    }

    /// The view `whole`, of which one of type `ty` is made, to be changed. Also gives that type with its new loan.
    fn changeable_origin(&mut self, whole: Expr, ty: &Ty) -> (Expr, Ty) {
        let before = whole.ty.clone();
        let whole = match whole.kind {
            Kind::Borrow(place @ PlaceExpr { root: Root::Target(..), .. }) => {
                let place = self.changeable(place);
                self.view_of(place)
            }
            _ => self.changeable_view(whole),
        };
        let ty = match (&whole.ty, ty) {
            (Ty::Reference(loan, _), Ty::Reference(_, target)) if whole.ty != before => {
                Ty::Reference(*loan, target.clone())
            }
            _ => ty.clone(),
        };
        (whole, ty)
    }
}
