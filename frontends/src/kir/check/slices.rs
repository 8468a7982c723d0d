//! Checks the patterns of arrays and slices.

use trilby_ir::Span;

use super::Checker;
use super::patterns::{Binding, is_rest};
use crate::kir::errors::counted;
use crate::kir::inference::Class;
use crate::kir::syntax::tree::{self, PatternKind as Written};
use crate::kir::ty::Ty;
use crate::kir::typed::{Pattern, PatternKind, PlaceExpr};

impl<'a> Checker<'a> {
    pub(super) fn slice_pattern(
        &mut self,
        parts: &'a [tree::Pattern],
        ty: &Ty,
        span: Span,
        root: &PlaceExpr,
        binding: Binding,
    ) -> Option<PatternKind> {
        let takes_rest = |part: &tree::Pattern| {
            is_rest(part) || matches!(&part.kind, Written::Name(_, Some(it)) if is_rest(it))
        };
        let rest = parts.iter().position(takes_rest);
        let count = (parts.len() - usize::from(rest.is_some())) as i128;
        if let (Ty::Unknown(_), None) = (ty, rest) {
            let array =
                Ty::Array(self.inference.variable(Class::Any).into(), Ty::Constant(count).into());
            self.inference.unify(ty, &array);
        }
        let ty = self.known(ty, span);
        let spare = match &ty {
            Ty::Array(_, length) => {
                rest.is_none().then(|| self.inference.unify(length, &Ty::Constant(count)));
                if let Ty::Constant(length) = self.known(length, span) {
                    Some(length - count)
                } else {
                    None
                }
            }
            _ => None,
        };
        let fits = spare.is_none_or(|spare| spare == 0 || (spare > 0 && rest.is_some()));
        let element = match ty.element() {
            Some(element) if fits => element.clone(),
            _ if ty.is_error() => Ty::Error,
            _ => {
                let message = format!(
                    "`{}` is not an array of {}",
                    self.show(&ty),
                    counted(count as usize, "element")
                );
                self.fail(span, message, "give both sides the same shape").ty
            }
        };
        let (before, after) = rest.map_or((parts, &[][..]), |at| (&parts[..at], &parts[at + 1..]));
        let before =
            before.iter().map(|part| self.subpattern(part, &element, root, binding)).collect();
        let middle = rest.map(|at| {
            let ty = match spare.filter(|&spare| spare > 0) {
                Some(length) => Ty::Array(element.clone().into(), Ty::Constant(length).into()),
                None => Ty::Slice(element.clone().into()),
            };
            let kind = match &parts[at].kind {
                Written::Name(binder, _) => PatternKind::Bind(
                    self.bind(binder, &ty, root, binding),
                    binder.is_borrowed || binding.borrows,
                    None,
                ),
                _ => PatternKind::Ignore,
            };
            Box::new(Pattern { kind, ty, span: parts[at].span })
        });
        let after =
            after.iter().map(|part| self.subpattern(part, &element, root, binding)).collect();
        (!element.is_error()).then_some(PatternKind::Elements(before, middle, after))
    }
}
