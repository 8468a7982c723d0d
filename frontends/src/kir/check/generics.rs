//! Generic parameters: what their names mean, and the arguments and bounds of each use.

use std::mem::replace;
use std::rc::Rc;

use trilby_ir::Span;

use super::Checker;
use super::traits::Bound;
use crate::kir::errors::counted;
use crate::kir::inference::Class;
use crate::kir::resolve::{Def, Namespace};
use crate::kir::syntax::tree::{self, GenericParam, Ident, ItemKind, Path, Segment};
use crate::kir::ty::Ty;

/// The item whose text is being read.
#[derive(Clone)]
pub(super) struct Env {
    pub(super) item: Def,
    /// The module or the block round the cursor.
    pub(super) scope: usize,
    /// For the parameters of the item's owner, and then for its own. A trait's first is `Self`.
    pub(super) arguments: Rc<[Ty]>,
}

/// What a generic argument that is not written means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Omitted {
    /// As in an expression.
    Inferred,
    /// As in a type.
    Default,
}

impl<'a> Checker<'a> {
    /// Runs `read` on the text of `item`.
    pub(super) fn within<T>(
        &mut self,
        item: Def,
        arguments: &Rc<[Ty]>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let env = Env { item, scope: self.program.scope(item), arguments: arguments.clone() };
        let outer = replace(&mut self.env, env);
        let found = read(self);
        self.env = outer;
        found
    }

    /// The owner of `def`, if it has one, and then `def`.
    fn levels(&self, def: Def) -> impl Iterator<Item = Def> + use<> {
        self.program.owner(def).into_iter().chain([def])
    }

    /// How many generic arguments `def` has of its own.
    pub(super) fn arity(&self, def: Def) -> usize {
        self.program.item(def).generics.params.len() + usize::from(self.program.is_trait(def))
    }

    /// The generic parameter called `name`, and its argument.
    pub(super) fn parameter(&self, name: &str) -> Option<(&'a GenericParam, Ty)> {
        let (mut end, mut found) = (0, None);
        for def in self.levels(self.env.item) {
            let params = &self.program.item(def).generics.params;
            end += self.arity(def);
            let at = params.iter().position(|param| &*param.name.text == name);
            found = at.map(|at| (&params[at], end - params.len() + at)).or(found);
        }
        let (param, at) = found?;
        let namespace = if param.constant.is_some() { Namespace::Value } else { Namespace::Type };
        let Env { item, scope, arguments } = &self.env;
        let is_hidden =
            self.program.definitions.borrow().is_declared_inside(*item, *scope, namespace, name);
        (!is_hidden).then(|| (param, arguments.get(at).cloned().unwrap_or(Ty::Error)))
    }

    /// What `Self` means.
    pub(super) fn own_type(&mut self, span: Span) -> Ty {
        let def = self.program.owner(self.env.item).unwrap_or(self.env.item);
        let (item, arguments) = (self.program.item(def), self.env.arguments.clone());
        match &item.kind {
            ItemKind::Trait(_) => arguments[0].clone(),
            ItemKind::Adt(_) => Ty::Adt(def, item.name.text.clone(), arguments),
            ItemKind::Impl(it) if !is_inside(span, it.target.span) || it.is_derived => {
                self.within(def, &arguments, |checker| checker.any_type(&it.target))
            }
            _ => self.fail(span, "`Self` means nothing here", "write the name of the type").ty,
        }
    }

    /// New variables for the parameters that `def` has of its own.
    pub(super) fn fresh(&mut self, def: Def) -> Rc<[Ty]> {
        (0..self.arity(def)).map(|_| self.inference.variable(Class::Any)).collect()
    }

    /// A variable that stands for `ty`. In a signature, it keeps the loans that `ty` has.
    pub(super) fn named_by_variable(&mut self, ty: &Ty) -> Ty {
        let variable = self.inference.variable(Class::Any);
        self.inference.unify(&variable, ty);
        variable
    }

    /// All arguments of `def` at a use of it by `name`: the `outer` ones, and those `written` there.
    pub(super) fn instantiate(
        &mut self,
        def: Def,
        outer: &[Ty],
        name: &Ident,
        written: &'a [tree::Type],
        omitted: Omitted,
    ) -> Rc<[Ty]> {
        let params = &self.program.item(def).generics.params[..];
        let named = params.iter().filter(|param| !param.is_anonymous()).count();
        let needed = params[..named].iter().filter(|param| param.default.is_none()).count();
        let is_inferred = omitted == Omitted::Inferred && written.is_empty();
        // The library's own parameters, such as the type of a count, follow those that Rust has.
        let may_lack =
            is_inferred || (omitted == Omitted::Inferred && self.program.is_in_library(def));
        let is_wrong = written.len() > named || (written.len() < needed && !may_lack);
        if is_wrong {
            let (message, help) = match named {
                0 => (format!("`{}` is not generic", name.text), "remove the `<..>`".into()),
                _ => {
                    let names: Vec<_> =
                        params[..named].iter().map(|param| &*param.name.text).collect();
                    let takes = counted(named, "generic argument");
                    let message = format!("`{}` takes {takes}, not {}", name.text, written.len());
                    (message, format!("write `{}<{}>`", name.text, names.join(", ")))
                }
            };
            self.fail(name.span, message, help);
        }
        let mut arguments = outer.to_vec();
        for (index, param) in params.iter().enumerate() {
            let argument = match (written.get(index), &param.default) {
                _ if is_wrong => Ty::Error,
                (Some(written), _) => self.argument(param, written),
                (_, Some(default)) if !is_inferred => {
                    self.within(def, &arguments.clone().into(), |checker| {
                        checker.argument(param, default)
                    })
                }
                (_, default) => {
                    let ty = self.unknown(name.span);
                    if let Some(default) = default.as_ref().filter(|_| !self.inference.is_probing())
                    {
                        let usual = self.within(def, &arguments.clone().into(), |it| {
                            it.argument(param, default)
                        });
                        self.fallbacks.push((ty.clone(), usual));
                    }
                    ty
                }
            };
            arguments.push(argument);
        }
        arguments.into()
    }

    /// What is `written` for `param`.
    pub(super) fn argument(&mut self, param: &GenericParam, written: &'a tree::Type) -> Ty {
        match &param.constant {
            Some(declared) => self.constant_argument(written, declared),
            None => self.any_type(written),
        }
    }

    /// The bounds that `def` puts on these `arguments`.
    pub(super) fn bounds(&mut self, def: Def, arguments: &Rc<[Ty]>) -> Vec<Bound> {
        self.within(def, arguments, |checker| {
            let mut all = Vec::new();
            for (ty, paths) in
                checker.program.item(def).generics.bounds.iter().filter(|it| !it.1.is_empty())
            {
                let ty = checker.any_type(ty);
                all.extend(
                    paths.iter().filter_map(|path| checker.bound(&ty, path, Omitted::Default)),
                );
            }
            all
        })
    }

    /// Requires the bounds of `def`, for its use at `span`.
    pub(super) fn require_bounds(&mut self, def: Def, arguments: &Rc<[Ty]>, span: Span) {
        self.bounds(def, arguments).into_iter().for_each(|bound| self.require(bound, span));
    }

    /// That `ty` has the trait at `path`.
    pub(super) fn bound(&mut self, ty: &Ty, path: &'a Path, omitted: Omitted) -> Option<Bound> {
        let def = self.trait_named(path)?;
        Some(self.bound_at(def, ty, path.last(), omitted))
    }

    pub(super) fn bound_at(
        &mut self,
        def: Def,
        ty: &Ty,
        segment: &'a Segment,
        omitted: Omitted,
    ) -> Bound {
        let own = std::slice::from_ref(ty);
        let arguments = self.instantiate(def, own, &segment.name, &segment.arguments, omitted);
        let binding = |(name, ty): &'a (Ident, tree::Type)| (name.text.clone(), self.any_type(ty));
        Bound { of: def, arguments, bindings: segment.bindings.iter().map(binding).collect() }
    }

    /// What the current item may take for granted of a type, as far as that gives it a trait with a
    /// member that `has` accepts, up to `most` bounds. `is_about` says whether a bound is on that type.
    pub(super) fn assumptions(
        &mut self,
        has: &dyn Fn(Def) -> bool,
        is_about: &mut dyn FnMut(&mut Self, &'a tree::Type) -> Option<Ty>,
        most: usize,
    ) -> Vec<Bound> {
        let (program, arguments, mut all) = (self.program, self.env.arguments.clone(), Vec::new());
        for def in self.levels(self.env.item) {
            for (written, paths) in &program.item(def).generics.bounds {
                let leads_there = |path: &&Path| {
                    let of = program.trait_at(program.scope(def), path);
                    of.is_some_and(|of| program.lineage(of).into_iter().any(has))
                };
                for path in paths.iter().filter(leads_there) {
                    let bound = self.within(def, &arguments, |checker| {
                        let (ty, of) = (is_about(checker, written)?, checker.trait_named(path)?);
                        let last = path.last();
                        let arguments = checker.instantiate(
                            of,
                            &[ty],
                            &last.name,
                            &last.arguments,
                            Omitted::Default,
                        );
                        checker.supertrait(Bound::new(of, arguments), has)
                    });
                    all.extend(bound);
                    if all.len() == most {
                        return all;
                    }
                }
            }
        }
        all
    }

    /// `bound` or the first that it implies, whose trait `has` accepts.
    pub(super) fn supertrait(
        &mut self,
        mut bound: Bound,
        has: &dyn Fn(Def) -> bool,
    ) -> Option<Bound> {
        let (program, mut seen) = (self.program, Vec::new());
        while !has(bound.of) {
            seen.push(bound.of);
            let own = program.item(bound.of).generics.bounds.iter();
            let own = own.filter(|(ty, _)| ty.as_name().is_some_and(|name| &*name.text == "Self"));
            let (of, last) = own.flat_map(|(_, paths)| paths).find_map(|path| {
                let of = program
                    .trait_at(program.scope(bound.of), path)
                    .filter(|of| !seen.contains(of))?;
                program.lineage(of).into_iter().any(has).then(|| (of, path.last()))
            })?;
            let arguments = self.within(bound.of, &bound.arguments, |checker| {
                checker.instantiate(
                    of,
                    &bound.arguments[..1],
                    &last.name,
                    &last.arguments,
                    Omitted::Default,
                )
            });
            bound = Bound::new(of, arguments);
        }
        Some(bound)
    }

    /// The trait that the current item is a member of, or implements.
    pub(super) fn own_trait(&mut self) -> Option<Bound> {
        let def = self.program.owner(self.env.item).unwrap_or(self.env.item);
        let arguments: Rc<[Ty]> = self.env.arguments.get(..self.arity(def))?.into();
        match self.program.item(def).kind {
            ItemKind::Trait(_) => Some(Bound::new(def, arguments)),
            _ => self.header(def, &arguments),
        }
    }

    /// The trait that the `impl` gives its type, with these `arguments`.
    pub(super) fn header(&mut self, def: Def, arguments: &Rc<[Ty]>) -> Option<Bound> {
        let ItemKind::Impl(tree::Impl { of_trait: Some(path), target, .. }) =
            &self.program.item(def).kind
        else {
            return None;
        };
        self.within(def, arguments, |checker| {
            let ty = checker.any_type(target);
            checker.bound(&ty, path, Omitted::Default)
        })
    }
}

fn is_inside(inner: Span, outer: Span) -> bool {
    let start = (inner.line, inner.column);
    inner.file == outer.file
        && (outer.line, outer.column) <= start
        && start < (outer.end_line, outer.end_column)
}
