//! Finds the functions and constants that a type has through its `impl`s.

use std::rc::Rc;

use trilby_ir::Span;

use super::Checker;
use super::names::{Named, Use};
use super::program::Head;
use super::traits::Bound;
use crate::kir::errors::{error, listed};
use crate::kir::numbers;
use crate::kir::resolve::{Def, Meaning, Namespace};
use crate::kir::syntax::tree::{Ident, ItemKind};
use crate::kir::ty::Ty;

/// A member of a trait or of an `impl`, with the arguments of that owner.
pub(super) type Member = (Def, Rc<[Ty]>);

/// Whose members a search takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Among {
    /// Only users' traits and `impl`s, so that the library need not be read.
    Users,
    All,
}

impl<'a> Checker<'a> {
    /// `owner::name`, as a value. The owner may be `written` as one name.
    pub(super) fn associated(
        &mut self,
        owner: &Ty,
        written: Option<&Ident>,
        segment: Use<'a>,
        span: Span,
    ) -> Option<Named<'a>> {
        let (owner, name) = (self.known(owner, span), segment.name);
        if let Ty::Adt(def, ..) = owner
            && let Some(Meaning::Variant(_, index)) =
                self.step(Some(&Meaning::Item(def)), Namespace::Value, name)
        {
            let variant = self.meant_value(Meaning::Variant(def, index), segment, span);
            if let Some(Named::Variant(ty, _)) = variant {
                self.inference.unify(&ty, &owner);
            }
            return Some(Named::Variant(owner, index));
        }
        if let Some((member, outer)) = self.assumed_member(&owner, written, name, &|_| true) {
            return self.item_value(member, &outer, segment, span);
        }
        let constants = self.inference.scalar(&owner).map(numbers::associated).unwrap_or_default();
        if let Some(constant) = numbers::find(&constants, &name.text) {
            let mut value = crate::kir::typed::Expr::constant(constant, span);
            // A limit of `usize` is one, where a count of bits or digits has its own type.
            if matches!(&*name.text, "MIN" | "MAX") {
                value.ty = owner;
            }
            return Some(Named::Value(value));
        }
        if self.is_built_in_function(&owner, &name.text) {
            return Some(Named::BuiltIn(Some(owner), segment));
        }
        self.member_value(&owner, segment, span)
    }

    /// `owner::name`, where that is a member of an `impl` or of a trait.
    pub(super) fn member_value(
        &mut self,
        owner: &Ty,
        segment: Use<'a>,
        span: Span,
    ) -> Option<Named<'a>> {
        let name = segment.name;
        let found = [Among::Users, Among::All]
            .into_iter()
            .find_map(|among| self.find_member(owner, name, among, &|_| true));
        let Some((member, outer)) = found else {
            return if owner.is_error() { None } else { self.refuse_member(owner, name) };
        };
        self.item_value(member, &outer, segment, span)
    }

    /// `Trait::name`.
    pub(super) fn trait_member(
        &mut self,
        bound: Bound,
        segment: Use<'a>,
        span: Span,
    ) -> Option<Named<'a>> {
        let (program, name, of) = (self.program, segment.name, bound.of);
        let member = |of| program.member(of, Namespace::Value, &name.text);
        let Some(bound) = self.supertrait(bound, &|of| member(of).is_some()) else {
            let names = program
                .item(of)
                .members()
                .iter()
                .map(|it| &it.name.text)
                .filter(|it| !it.starts_with('_'));
            let help = self
                .errors
                .correct(&name.text, names.clone())
                .unwrap_or(format!("it has {}", listed(names)));
            self.fail(
                name.span,
                format!("`{}` has no member `{}`", program.item(of).name.text, name.text),
                help,
            );
            return None;
        };
        self.item_value(member(bound.of)?, &bound.arguments, segment, span)
    }

    /// The member called `name` that `ty` has and `accepts` takes: its own, or else a trait's.
    pub(super) fn find_member(
        &mut self,
        ty: &Ty,
        name: &Ident,
        among: Among,
        accepts: &dyn Fn(Def) -> bool,
    ) -> Option<Member> {
        let program = self.program;
        if among == Among::All {
            program.definitions.borrow_mut().library();
        }
        let is_in_library = self.is_in_library();
        // The library knows nothing of users' items, and keeps the names that start with `_` to itself.
        let is_seen = |&def: &Def| {
            let is_value =
                matches!(program.item(def).kind, ItemKind::Function(_) | ItemKind::Constant(..));
            let is_visible = match program.is_in_library(def) {
                true => among == Among::All && (is_in_library || !name.text.starts_with('_')),
                false => !is_in_library,
            };
            is_value && is_visible && accepts(def)
        };
        for members in [program.inherent(Head::of(ty), &name.text), program.declared(&name.text)] {
            let mut found: Vec<Def> = members.into_iter().filter(is_seen).collect();
            found.retain(|&member| {
                self.probe(|checker| checker.owner_arguments(member, ty, true).is_some())
            });
            if let Some(member) = self.choose_member(found, name) {
                return Some((member, self.owner_arguments(member, ty, false)?));
            }
        }
        None
    }

    /// The arguments with which the owner of `member` is for `ty`.
    fn owner_arguments(&mut self, member: Def, ty: &Ty, is_trial: bool) -> Option<Rc<[Ty]>> {
        let owner = self.program.owner(member)?;
        let arguments = self.fresh(owner);
        let fits = match &self.program.item(owner).kind {
            ItemKind::Impl(it) => {
                let target = self.within(owner, &arguments, |checker| checker.any_type(&it.target));
                let is_strict = is_trial && !matches!(self.program.head(owner), Head::Adt(_));
                !target.is_error()
                    && self.inference.unify(&target, ty)
                    && (!is_strict || self.bounds_may_hold(owner, &arguments))
            }
            _ => {
                self.inference.unify(&arguments[0], ty)
                    && (!is_trial || self.may_hold(&Bound::new(owner, arguments.clone())))
            }
        };
        fits.then_some(arguments)
    }

    /// Of several members, users' come before the library's, and then those whose traits are in scope.
    fn choose_member(&mut self, mut found: Vec<Def>, name: &Ident) -> Option<Def> {
        let program = self.program;
        if found.len() < 2 || found.iter().all(|&member| program.is_in_library(member)) {
            return found.first().copied();
        }
        found.retain(|&member| !program.is_in_library(member));
        let is_in_scope = |&member: &Def| self.is_in_scope(program.owner(member).unwrap_or(member));
        if found.iter().any(is_in_scope) {
            found.retain(is_in_scope);
        }
        if found.len() > 1 {
            let message = format!("`{}` could be any of {} members", name.text, found.len());
            let ambiguous =
                error(name.span, message, "rename one, or name its trait, as in `Trait::name(x)`");
            let label = |all: trilby_ir::Diagnostic, &it| {
                all.with_label(program.item(it).name.span, "it could be this one")
            };
            self.errors.push(found.iter().take(4).fold(ambiguous, label));
        }
        found.first().copied()
    }

    /// Whether the name of a trait means it here.
    pub(super) fn is_in_scope(&self, of: Def) -> bool {
        self.step(None, Namespace::Type, &self.program.item(of).name) == Some(Meaning::Item(of))
    }

    /// The names of the members that users can reach on `ty` and that `accepts` takes. Theirs come first.
    pub(super) fn member_names(&mut self, ty: &Ty, accepts: &dyn Fn(Def) -> bool) -> Vec<String> {
        let program = self.program;
        let mut members = program.members_near(Head::of(ty));
        members.retain(|&member| {
            let item = program.item(member);
            let is_public =
                !matches!(item.kind, ItemKind::Alias(_)) && !item.name.text.starts_with('_');
            // What nearly every type has would only crowd a hint.
            let is_common = |of| {
                program.is_in_library(of)
                    && program.is_trait(of)
                    && !program.is_known(of, "Iterator")
            };
            is_public
                && !program.owner(member).is_some_and(is_common)
                && accepts(member)
                && self.probe(|checker| checker.owner_arguments(member, ty, true).is_some())
        });
        members.into_iter().map(|member| program.item(member).name.text.to_string()).collect()
    }

    fn refuse_member<T>(&mut self, owner: &Ty, name: &Ident) -> Option<T> {
        let (text, scalar, program) = (&*name.text, self.inference.scalar(owner), self.program);
        let mut names: Vec<String> = match owner {
            &Ty::Adt(def, ..) if program.adt(def).is_enum => program
                .adt(def)
                .variants
                .iter()
                .map(|variant| variant.name.text.to_string())
                .collect(),
            _ => scalar
                .into_iter()
                .flat_map(numbers::associated)
                .map(|(name, _)| name.into())
                .collect(),
        };
        let is_function = text.starts_with(char::is_lowercase);
        let accepts = |def| matches!(program.item(def).kind, ItemKind::Function(_)) == is_function;
        names.retain(|_| !is_function);
        names.extend(self.member_names(owner, &accepts));
        let shown = self.show(owner);
        let help = match self.errors.correct(text, &names) {
            _ if scalar.is_some()
                && numbers::find(&numbers::mathematical(trilby_ir::Scalar::F32), text)
                    .is_some() =>
            {
                format!("write `std::f32::consts::{text}`, or the same with `f64`")
            }
            Some(nearest) => nearest,
            None if text == "default" => "write `#[derive(Default)]` before the type".into(),
            None if is_function && scalar.is_some() => {
                "convert with `as`; a float also has `from_bits`".into()
            }
            None if is_function && owner.lane().is_some() => {
                format!("make one with `{shown}(..)` or `{shown}::splat(x)`")
            }
            None if is_function || names.is_empty() => format!("declare it in an `impl {shown}`"),
            None => format!("there are {}", listed(&names)),
        };
        let noun = match owner {
            _ if is_function => "function",
            &Ty::Adt(def, ..) if program.adt(def).is_enum => "variant",
            _ => "constant",
        };
        self.fail(name.span, format!("`{shown}` has no {noun} `{text}`"), help);
        None
    }
}
