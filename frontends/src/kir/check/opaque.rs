//! The bounds of *opaque* types: an `impl Trait` in a result, and an associated type of a generic parameter.
//!
//! Rust sees only those bounds. The checker sees the real type, and cannot tell which of the two a value has.

use rustc_hash::FxHashSet;

use super::Checker;
use super::generics::Omitted;
use super::program::Program;
use super::traits::Bound;
use crate::kir::resolve::{Def, Namespace};
use crate::kir::syntax::tree::{self, Ident, ItemKind, Path};
use crate::kir::ty::Ty;

/// How many steps are followed in a type such as `T::A::B`. Those of a trait that names itself have no end.
const PROJECTIONS: usize = 4;

#[derive(Default)]
pub(super) struct Opaque {
    /// The bounds of each `impl Trait` that a call has given.
    pub(super) results: Vec<Bound>,
    /// Those of the associated types of the current item's parameters, once they have been asked for.
    associated: Option<Vec<Bound>>,
}

/// The name of each associated type of the trait `of`, with each trait that it must have.
fn declared_bounds<'a>(program: &Program<'a>, of: Def) -> Vec<(&'a Ident, &'a Path)> {
    let types = program.item(of).members().iter();
    let types = types.filter(|item| matches!(item.kind, ItemKind::Alias(_)));
    let paths = types.flat_map(|item| {
        item.generics.bounds.iter().flat_map(|it| &it.1).map(|path| (&item.name, path))
    });
    paths.filter(|(_, path)| program.trait_at(program.scope(of), path).is_some()).collect()
}

impl<'a> Checker<'a> {
    /// The bounds that `ty` has as an associated type of a parameter, as far as they give it a trait that `has` accepts.
    pub(super) fn associated_assumptions(
        &mut self,
        ty: &Ty,
        has: &dyn Fn(Def) -> bool,
    ) -> Vec<Bound> {
        let all = self.opaque.associated.take().unwrap_or_else(|| {
            let program = self.program;
            let leads_on = |of| {
                program.lineage(of).into_iter().any(|it| !declared_bounds(program, it).is_empty())
            };
            let any = &mut |checker: &mut Self, it: &'a tree::Type| Some(checker.any_type(it));
            let mut owners = self.assumptions(&leads_on, any, usize::MAX);
            if program.owner(self.env.item).is_some_and(|owner| program.is_trait(owner)) {
                owners.extend(self.own_trait());
            }
            self.implied_bounds(owners)
        });
        let found = self.bounds_about(&all, ty, has);
        self.opaque.associated = Some(all);
        found
    }

    /// Reports a method call on a `ty` that has found `member`, or else one that is built in, if the bounds of an
    /// `impl Trait` that stands for `ty` give another.
    pub(super) fn refuse_opaque_clash(&mut self, member: Option<Def>, ty: &Ty, name: &Ident) {
        let program = self.program;
        // The library's own methods do what those of its traits would.
        let is_rival = |it: Def| {
            let is_users = |def| !program.is_in_library(def);
            Some(it) != member && (is_users(it) || member.is_some_and(is_users))
        };
        if self.is_in_library() || !program.declared(&name.text).into_iter().any(is_rival) {
            return;
        }
        let has = |of| program.member(of, Namespace::Value, &name.text).is_some_and(is_rival);
        let mut all = self.opaque.results.clone();
        all.extend(self.implied_bounds(all.clone()));
        let Some(rival) = self.bounds_about(&all, ty, &has).pop() else { return };
        let (span, name, of, ty) =
            (name.span, &name.text, &program.item(rival.of).name.text, self.show(ty));
        let message = format!(
            "this could be `{ty}::{name}` or `{of}::{name}`, as an `impl Trait` stands for `{ty}` here"
        );
        self.fail(span, message, "call it by one of those paths");
    }

    /// What those of `all` that are about `ty` imply of a trait that `has` accepts.
    fn bounds_about(&mut self, all: &[Bound], ty: &Ty, has: &dyn Fn(Def) -> bool) -> Vec<Bound> {
        let (frozen, mut found) = (self.inference.frozen(ty), Vec::new());
        for bound in all {
            if self.inference.frozen(&bound.arguments[0]) == frozen {
                let arguments = [std::slice::from_ref(ty), &bound.arguments[1..]].concat();
                found.extend(self.supertrait(Bound::new(bound.of, arguments), has));
            }
        }
        found
    }

    /// What the traits of `owners` declare of their associated types, and what the traits of those do in turn.
    fn implied_bounds(&mut self, mut owners: Vec<Bound>) -> Vec<Bound> {
        let (mut all, mut seen) = (Vec::new(), FxHashSet::default());
        for _ in 0..PROJECTIONS {
            let frozen = |bound: &Bound| self.inference.frozen(&Ty::Tuple(bound.arguments.clone()));
            owners.retain(|bound| seen.insert((bound.of, frozen(bound))));
            owners = owners.iter().flat_map(|it| self.bounds_of_associated_types(it)).collect();
            all.extend(owners.iter().cloned());
        }
        all
    }

    fn bounds_of_associated_types(&mut self, bound: &Bound) -> Vec<Bound> {
        let (program, mut all) = (self.program, Vec::new());
        for of in program.lineage(bound.of) {
            for (name, path) in declared_bounds(program, of) {
                let Some(owner) = self.supertrait(bound.clone(), &|it| it == of) else { continue };
                let ty = self.project(owner.clone(), &name.text, name.span);
                let read = |checker: &mut Self| checker.bound(&ty, path, Omitted::Default);
                all.extend(self.within(of, &owner.arguments, read));
            }
        }
        all
    }
}
