//! Finds the members that a type has through the bounds of the current item.
//!
//! An instance is checked with real types, which do not say what parameter they stand for. Where the text
//! names that parameter, only its own bounds count. Elsewhere those of every parameter with that type do,
//! and of every associated type of one.

use super::Checker;
use super::members::Member;
use super::traits::Bound;
use crate::kir::resolve::{Def, Namespace};
use crate::kir::syntax::tree::{self, Ident, ItemKind, TypeKind};
use crate::kir::ty::Ty;

impl<'a> Checker<'a> {
    /// The name of the type of `receiver` behind any references, if that is a parameter of the function.
    pub(super) fn written_owner(&self, receiver: &tree::Expr) -> Option<&'a Ident> {
        let ItemKind::Function(function) = &self.program.item(self.env.item).kind else {
            return None;
        };
        let local = &self.locals[self.find_local(receiver.as_name()?)?];
        let (_, written) =
            function.params.iter().find(|(pattern, _)| pattern.span == local.span)?;
        let behind = |ty: &&'a tree::Type| {
            if let TypeKind::Reference(_, target) = &ty.kind { Some(&**target) } else { None }
        };
        std::iter::successors(Some(written), behind).last()?.as_name()
    }

    /// `name`; or if that is the `Self` of an `impl` for a name, as in `impl<T> Trait for T`, that name.
    fn without_self<'n>(&self, name: &'n Ident) -> &'n Ident
    where
        'a: 'n,
    {
        match &self.program.item(self.program.owner(self.env.item).unwrap_or(self.env.item)).kind {
            ItemKind::Impl(it) if &*name.text == "Self" => it.target.as_name().unwrap_or(name),
            _ => name,
        }
    }

    /// The member that a bound gives `ty`, which may be `written` as a name. As in Rust, it hides the type's own.
    pub(super) fn assumed_member(
        &mut self,
        ty: &Ty,
        written: Option<&Ident>,
        name: &Ident,
        accepts: &dyn Fn(Def) -> bool,
    ) -> Option<Member> {
        let program = self.program;
        if self.env.arguments.is_empty()
            || self.is_in_library()
            || self.inference.class(ty).is_some()
        {
            return None;
        }
        let member =
            |of| program.member(of, Namespace::Value, &name.text).filter(|&it| accepts(it));
        // A number's own methods do what those of the library's traits would, but do not say what it converts to.
        let is_needed = |of| {
            ty.lane().is_none()
                || !program.is_in_library(of)
                || program.is_known(of, "Into")
                || program.is_known(of, "TryInto")
        };
        let has = |of| member(of).is_some() && is_needed(of);
        let may_be_own = program.owner(self.env.item).is_some_and(|owner| program.is_trait(owner))
            && written.is_none_or(|it| &*it.text == "Self")
            && self.inference.frozen(&self.env.arguments[0]) == self.inference.frozen(ty);
        let own = may_be_own
            .then(|| self.own_trait())
            .flatten()
            .and_then(|own| self.supertrait(own, &has));
        let mut others = self.assumptions_about(ty, written, &has).into_iter();
        let Bound { of, mut arguments, .. } = own.or_else(|| others.next())?;
        for other in others {
            if other.of != of {
                let [first, second] = [of, other.of].map(|of| &program.item(of).name.text);
                let (name, span, ty) = (&name.text, name.span, self.show(ty));
                let message =
                    format!("the bounds give `{ty}` both `{first}::{name}` and `{second}::{name}`");
                self.fail(span, message, "call it by one of those paths");
                break;
            }
            // Where the bounds differ in the trait's arguments, inference chooses.
            let agreed = |(ours, theirs): (&Ty, &Ty)| match self.inference.frozen(ours)
                == self.inference.frozen(theirs)
            {
                true => ours.clone(),
                false => self.unknown(name.span),
            };
            arguments = arguments.iter().zip(&*other.arguments).map(agreed).collect();
        }
        Some((member(of)?, arguments))
    }

    /// The bounds that give `ty`, which may be `written` as a name, a trait that `has` accepts.
    pub(super) fn assumptions_about(
        &mut self,
        ty: &Ty,
        written: Option<&Ident>,
        has: &dyn Fn(Def) -> bool,
    ) -> Vec<Bound> {
        let frozen = self.inference.frozen(ty);
        let is_about = &mut |checker: &mut Self, subject: &'a tree::Type| {
            // A bound on anything but a name, such as `&T`, may be about any parameter.
            let is_other = subject
                .as_name()
                .zip(written)
                .is_some_and(|(a, b)| checker.without_self(a).text != checker.without_self(b).text);
            let bounded = (!is_other).then(|| checker.any_type(subject))?;
            (checker.inference.frozen(&bounded) == frozen).then(|| ty.clone())
        };
        let mut all = self.assumptions(has, is_about, usize::MAX);
        if written.is_none() {
            all.extend(self.associated_assumptions(ty, has));
        }
        all
    }
}
