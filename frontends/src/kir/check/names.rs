//! Resolves paths that stand for values: locals, constants, functions and variants.

use std::rc::Rc;

use trilby_ir::{Constant, Diagnostic, Mutability, Scalar, Span};

use super::generics::Omitted;
use super::paths::Prefix;
use super::{Checker, Names, Value, intrinsics};
use crate::kir::errors::error;
use crate::kir::loans::{Cause, Reason};
use crate::kir::resolve::{Def, Meaning, Namespace};
use crate::kir::syntax::tree::{self, GenericParam, Ident, ItemKind, Path, Segment, Style};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, LocalKind, PlaceExpr, Root};

/// A name, with the generic arguments that are written after it.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) name: &'a Ident,
    pub(super) arguments: &'a [tree::Type],
}

impl<'a> From<&'a Segment> for Use<'a> {
    fn from(segment: &'a Segment) -> Use<'a> {
        Use { name: &segment.name, arguments: &segment.arguments }
    }
}

/// What a path in an expression stands for.
pub(super) enum Named<'a> {
    Value(Expr),
    /// With all of its generic arguments.
    Function(Def, Rc<[Ty]>),
    /// Of this struct or enum, by its number.
    Variant(Ty, usize),
    /// A function that the checker itself knows, with the type that it belongs to.
    BuiltIn(Option<Ty>, Use<'a>),
}

/// The error for a variable or a label that could be any of `rivals`.
pub(super) fn clash(name: &Ident, rivals: impl Iterator<Item = Span>) -> Diagnostic {
    let message =
        format!("`{}` is declared by several macros, and by none that wrote this", name.text);
    let found =
        error(name.span, message, "rename one, or pass the name to the macro that declares it");
    rivals.fold(found, |found, rival| found.with_label(rival, "it could be this one"))
}

impl<'a> Checker<'a> {
    /// A path that is not called.
    pub(super) fn path(&mut self, path: &'a Path) -> Expr {
        match self.named(path, false) {
            Named::Value(value) => value,
            Named::Variant(ty, index) if self.variant_of(&ty, index).style == Style::Unit => {
                Expr::new(Kind::Variant(index, Vec::new(), None), ty, path.span)
            }
            function => self.function_as_value(function, path),
        }
    }

    pub(super) fn named(&mut self, path: &'a Path, is_called: bool) -> Named<'a> {
        let (last, span) = (Use::from(path.last()), path.span);
        let found = self.prefix(path, path.segments.len() - 1).and_then(|prefix| match prefix {
            Prefix::Start => self.bare_name(last, span, is_called),
            Prefix::Scope(owner) => {
                let meaning = self.step(Some(&owner), Namespace::Value, last.name);
                let meaning = meaning.or_else(|| self.refuse_step(Some(&owner), last.name))?;
                self.meant_value(meaning, last, span)
            }
            Prefix::Type(owner) => self.associated(&owner, path.owner_name(), last, span),
            Prefix::Trait(bound) => self.trait_member(bound, last, span),
        });
        if let (Some(Named::Value(_)), Some(argument)) = (&found, last.arguments.first()) {
            self.fail(argument.span, "a value takes no `::<..>`", "remove it");
        }
        found.unwrap_or_else(|| Named::Value(self.tainted(span)))
    }

    pub(super) fn bare_name(
        &mut self,
        segment: Use<'a>,
        span: Span,
        is_called: bool,
    ) -> Option<Named<'a>> {
        let name = segment.name;
        let meaning = self.step(None, Namespace::Value, name);
        // A variable hides a function only if it can be called.
        let is_hiding = |&local: &usize| {
            !is_called
                || matches!(
                    self.peeled(&self.locals[local].ty).1,
                    Ty::Closure(..) | Ty::Unknown(_) | Ty::Error
                )
                || (meaning.is_none() && !self.is_intrinsic(name))
        };
        if let Some(local) = self.find_local(name).filter(is_hiding) {
            return Some(Named::Value(self.local(local, span)));
        }
        let has_it = |names: &Names| names.get(&name.text).is_some_and(|locals| !locals.is_empty());
        if self.surrounding.iter().any(has_it) && !is_called {
            let message = format!("`{}` is a variable, but a constant is needed here", name.text);
            return Some(Named::Value(self.fail(span, message, "declare it with `const`")));
        }
        if let Some((param @ GenericParam { constant: Some(_), .. }, argument)) =
            self.parameter(&name.text)
        {
            return self.parameter_value(param, &argument, span).map(Named::Value);
        }
        let is_kernel = |def| matches!(&self.program.item(def).kind, ItemKind::Function(it) if it.kernel.is_some());
        let yields = match meaning {
            // A kernel does not hide what the language defines.
            Some(Meaning::Item(def)) => is_kernel(def) || self.program.is_supplied(self.env.item),
            _ => meaning.is_none(),
        };
        match meaning {
            _ if yields && self.is_intrinsic(name) && self.vector_named(name).is_none() => {
                Some(Named::BuiltIn(None, segment))
            }
            Some(meaning) => self.meant_value(meaning, segment, span),
            None if &*name.text == "Self" => match self.own_type(span) {
                ty @ Ty::Adt(def, ..) if !self.program.adt(def).is_enum => {
                    Some(Named::Variant(ty, 0))
                }
                _ => {
                    Some(Named::Value(self.fail(span, "`Self` is not a struct", "name a variant")))
                }
            },
            None if is_called => self
                .vector_named(name)
                .map(|ty| Named::BuiltIn(Some(ty), segment))
                .or_else(|| self.refuse_function(name)),
            None => self.refuse_value(name),
        }
    }

    fn is_intrinsic(&self, name: &Ident) -> bool {
        intrinsics::exists(&name.text, self.program.is_supplied(self.env.item))
    }

    /// The vector type that `name` is, or is an alias of.
    fn vector_named(&mut self, name: &Ident) -> Option<Ty> {
        let Meaning::Item(def) = self.step(None, Namespace::Type, name)? else { return None };
        let is_alias =
            matches!(self.program.item(def).kind, ItemKind::Alias(_)) && self.arity(def) == 0;
        is_alias
            .then(|| self.program.alias(def, name.span))?
            .filter(|ty| matches!(ty, Ty::Vector(..)))
    }

    pub(super) fn meant_value(
        &mut self,
        meaning: Meaning,
        segment: Use<'a>,
        span: Span,
    ) -> Option<Named<'a>> {
        let (def, variant) = match meaning {
            Meaning::Number(constant) => return Some(Named::Value(Expr::constant(constant, span))),
            Meaning::Variant(def, index) => (def, index),
            Meaning::Item(def) if matches!(self.program.item(def).kind, ItemKind::Adt(_)) => {
                (def, 0)
            }
            Meaning::Item(def) => return self.item_value(def, &[], segment, span),
            _ => return None,
        };
        let ty = self.meant_type(&Meaning::Item(def), segment, Omitted::Inferred)?;
        Some(Named::Variant(ty, variant))
    }

    /// A function or a constant, whose owner has the `outer` arguments.
    pub(super) fn item_value(
        &mut self,
        def: Def,
        outer: &[Ty],
        segment: Use<'a>,
        span: Span,
    ) -> Option<Named<'a>> {
        if let ItemKind::Function(_) = self.program.item(def).kind {
            let arguments =
                self.instantiate(def, outer, segment.name, segment.arguments, Omitted::Inferred);
            return Some(Named::Function(def, arguments));
        }
        let key = self.dispatch(def, &outer.into(), span)?;
        let (ty, value) = self.program.constant(&key, span)?;
        Some(Named::Value(match value {
            Value::Scalar(constant) => Expr::new(Kind::Constant(constant), ty, span),
            Value::Empty if ty.target().is_some_and(Ty::is_unsized) => {
                let view = self.empty_view(Mutability::ReadOnly, span);
                self.coerce(view, &ty)
            }
            Value::Empty => Expr::new(Kind::Unspecified, ty, span),
            Value::Table(table) => {
                let Ident { text, span: declared } = self.program.item(key.0).name.clone();
                let cause = Cause { name: text, span: declared, reason: Reason::Constant };
                let loan = self.inference.loans.declared(Mutability::ReadOnly, cause, None);
                let target = ty.target().unwrap_or(&ty).clone();
                let view = Expr::new(Kind::Table(table), Ty::Reference(loan, target.into()), span);
                if ty.target().is_some() { view } else { self.target_of(view).into() }
            }
        }))
    }

    fn parameter_value(
        &mut self,
        param: &'a GenericParam,
        argument: &Ty,
        span: Span,
    ) -> Option<Expr> {
        let (ty, Ty::Constant(value)) =
            (self.any_type(param.constant.as_ref()?), self.settled(argument, span)?)
        else {
            return None;
        };
        let fits = |scalar: &Scalar| {
            !scalar.is_float() && (scalar.range().0..=scalar.range().1).contains(&value)
        };
        let Some(scalar) = self.inference.scalar(&ty).filter(fits) else {
            let message = format!(
                "`{}` cannot be {value}, since it is a `{}`",
                param.name.text,
                self.show(&ty)
            );
            return Some(self.fail(
                param.name.span,
                message,
                "a `const` parameter is an integer or a `bool`",
            ));
        };
        Some(Expr::new(Kind::Constant(Constant::int(scalar, value)), ty, span))
    }

    /// The innermost local that is called `name` and is from the same macro expansion.
    pub(super) fn own_local(&self, name: &Ident) -> Option<usize> {
        let context = self.program.context(name.span);
        Some(
            self.cursor
                .names
                .get(&name.text)?
                .iter()
                .rfind(|(_, declared)| *declared == context)?
                .0,
        )
    }

    /// The local that `name` means. Where Rust would find nothing, a macro's argument may use the
    /// macro's variables, such as its context, provided that only one can be meant.
    pub(super) fn find_local(&self, name: &Ident) -> Option<usize> {
        self.own_local(name).or_else(|| {
            let (&(innermost, context), outer) = self.cursor.names.get(&name.text)?.split_last()?;
            let is_clear = outer.iter().all(|&(_, other)| other == context);
            (is_clear && self.step(None, Namespace::Value, name).is_none()).then_some(innermost)
        })
    }

    /// The whole of a local's variable.
    pub(super) fn variable(&self, local: usize, span: Span) -> PlaceExpr {
        let ty = self.inference.shallow(&self.locals[local].ty);
        PlaceExpr { root: Root::Local(local), steps: Vec::new(), ty, span }
    }

    fn local(&mut self, index: usize, span: Span) -> Expr {
        self.parallel.note_use(index);
        self.locals[index].is_used = true;
        if !self.has_value(index, span) {
            return Expr::error(span);
        }
        let variable = self.variable(index, span).into();
        if self.locals[index].kind == LocalKind::Proxy {
            self.target_of(variable).into()
        } else {
            variable
        }
    }

    /// Reports a local that is used at `span`, but may not have been assigned.
    pub(super) fn has_value(&mut self, index: usize, span: Span) -> bool {
        let (local, may_lack) = (&self.locals[index], self.cursor.flow.may_lack(index));
        if may_lack {
            let message = format!("`{}` may have no value here", local.name);
            let found = error(span, message, "assign it on every path to here");
            self.errors.push(found.with_label(local.span, "it is declared here"));
        }
        !may_lack
    }

    fn refuse_value<T>(&mut self, name: &Ident) -> Option<T> {
        let text = &name.text;
        if let Some(rivals) = self.cursor.names.get(text).filter(|found| found.len() > 1) {
            self.errors.push(clash(name, rivals.iter().map(|&(local, _)| self.locals[local].span)));
            return None;
        }
        let locals = self.cursor.visible.iter().map(|&local| self.locals[local].name.to_string());
        let constants = self
            .items_in_scope(|def| matches!(self.program.item(def).kind, ItemKind::Constant(..)));
        let help = match self.errors.suggest(text, locals.chain(constants)) {
            _ if &**text == "self" => {
                "take `self`, `&self` or `&mut self` as the first parameter".into()
            }
            nearest => nearest.unwrap_or("declare it with `let` or `const`".into()),
        };
        self.fail(name.span, format!("cannot find `{text}` in this scope"), help);
        None
    }
}
