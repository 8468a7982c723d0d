//! Resolves types as they are written.

use std::rc::Rc;

use trilby_ir::{Scalar, Span, Type};

use super::generics::Omitted;
use super::names::Use;
use super::paths::Prefix;
use super::traits::Bound;
use super::{Checker, hints};
use crate::kir::layout::Layout;
use crate::kir::limits;
use crate::kir::loans::Loan;
use crate::kir::resolve::{BUILT_IN, Def, Meaning, Namespace, buffer_rank};
use crate::kir::syntax::tree::{self, ExprKind, Ident, ItemKind, Path, TypeKind};
use crate::kir::ty::Ty;

impl<'a> Checker<'a> {
    pub(super) fn fail_type(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Ty {
        self.fail(span, message, help).ty
    }

    /// A type that a value can have.
    pub(super) fn value_type(&mut self, written: &'a tree::Type) -> Ty {
        let ty = self.any_type(written);
        if self.inference.shallow(&ty).is_unsized() {
            let shown = self.show(&ty);
            let help = format!("write `&{shown}` to read it, or `&mut {shown}` to write it");
            return self.fail_type(written.span, format!("`{shown}` needs a reference"), help);
        }
        ty
    }

    /// A type that a variable of the current function can have.
    pub(super) fn stored_type(&mut self, written: &'a tree::Type) -> Ty {
        let ty = self.value_type(written);
        self.must_store(&ty, written.span)
    }

    /// `ty`, which must have a layout. It is an error if that is already known to be lacking.
    pub(super) fn must_store(&mut self, ty: &Ty, span: Span) -> Ty {
        if !self.is_within_limits(ty, span) {
            return Ty::Error;
        }
        if !self.inference.variables(ty).is_empty() {
            self.stored.push((ty.clone(), span));
        } else if self.program.layout(&self.inference.frozen(ty), span).is_none() {
            return self.tainted(span).ty;
        }
        ty.clone()
    }

    /// A type that is written outside any body, frozen.
    pub(super) fn frozen_type(mut self, written: &'a tree::Type) -> Option<Ty> {
        let ty = self.any_type(written);
        self.finish_type(&ty, written.span)
    }

    /// The argument of `param` that is written outside any body, frozen.
    pub(super) fn frozen_argument(
        mut self,
        param: &tree::GenericParam,
        written: &'a tree::Type,
    ) -> Option<Ty> {
        let ty = self.argument(param, written);
        self.finish_type(&ty, written.span)
    }

    fn finish_type(&mut self, ty: &Ty, span: Span) -> Option<Ty> {
        self.conclude();
        self.is_within_limits(ty, span);
        self.is_sound().then(|| self.inference.frozen(ty))
    }

    /// The frozen type of a field, and its layout.
    pub(super) fn field_layout(mut self, written: &'a tree::Type) -> Option<(Ty, Rc<Layout>)> {
        let ty = self.value_type(written);
        let ty = self.finish_type(&ty, written.span)?;
        self.program.layout(&ty, written.span).map(|layout| (ty, layout))
    }

    /// Any type, which may be one that only stands behind a reference.
    pub(super) fn any_type(&mut self, written: &'a tree::Type) -> Ty {
        let ty =
            self.nested(written.span, |checker| checker.read_type(written)).unwrap_or(Ty::Error);
        // What holds an error is one, so that nothing follows from it.
        let is_error = ty.is_error() || ty.children().any(Ty::is_error);
        if is_error { self.tainted(written.span).ty } else { ty }
    }

    fn read_type(&mut self, written: &'a tree::Type) -> Ty {
        let span = written.span;
        match &written.kind {
            TypeKind::Path(path) => self.path_type(path),
            TypeKind::Array(element, length) => {
                Ty::Array(self.any_type(element).into(), self.array_length(length).into())
            }
            TypeKind::Slice(element) => Ty::Slice(self.any_type(element).into()),
            TypeKind::Reference(mutability, target) => {
                Ty::Reference(Loan::written(*mutability), self.any_type(target).into())
            }
            TypeKind::Tuple(parts) => {
                Ty::Tuple(parts.iter().map(|part| self.value_type(part)).collect())
            }
            TypeKind::Constant(_) => {
                self.fail_type(span, "expected a type, found a value", "write a type")
            }
            TypeKind::Inferred(traits) => {
                let ty = self.unknown(span);
                for path in traits {
                    let Some(bound) = self.bound(&ty, path, Omitted::Default) else { continue };
                    self.opaque.results.push(bound.clone());
                    self.require(bound, path.span);
                }
                ty
            }
            TypeKind::Never => Ty::Never,
            TypeKind::Error => Ty::Error,
        }
    }

    /// The argument of the `const` parameter that `name` is, if it is one.
    fn constant_parameter(&self, name: Option<&Ident>) -> Option<Ty> {
        let (param, argument) = self.parameter(&name?.text)?;
        param.constant.is_some().then_some(argument)
    }

    pub(super) fn array_length(&mut self, length: &'a tree::Expr) -> Ty {
        if let ExprKind::Hole = length.kind {
            return self.unknown(length.span);
        }
        self.constant_parameter(length.as_name()).unwrap_or_else(|| {
            self.size(length, "an array's length")
                .map_or(Ty::Error, |size| Ty::Constant(size.into()))
        })
    }

    /// What is `written` for a `const` parameter of type `declared`.
    pub(super) fn constant_argument(
        &mut self,
        written: &'a tree::Type,
        declared: &tree::Type,
    ) -> Ty {
        let value = match &written.kind {
            _ if let Some(argument) = self.constant_parameter(written.as_name()) => {
                return argument;
            }
            TypeKind::Inferred(_) => return self.unknown(written.span),
            TypeKind::Constant(value) => {
                let ty = declared.as_name().and_then(|name| Ty::named(&name.text));
                self.generic_number(value, &ty.unwrap_or(Scalar::I64.into()))
            }
            TypeKind::Path(path) => self.named_number(path),
            TypeKind::Error => None,
            _ => {
                return self.fail_type(
                    written.span,
                    "expected a constant, found a type",
                    "write a number",
                );
            }
        };
        value.map_or(Ty::Error, Ty::Constant)
    }

    pub(super) fn path_type(&mut self, path: &'a Path) -> Ty {
        let name = &path.last().name;
        match self.prefix(path, path.segments.len()) {
            Some(Prefix::Type(ty)) => ty,
            Some(Prefix::Scope(Meaning::Item(_)) | Prefix::Trait(..)) => {
                let help =
                    format!("take an `impl {}`, or a generic parameter with this bound", name.text);
                self.fail_type(name.span, format!("`{}` is a trait, not a type", name.text), help)
            }
            Some(_) => {
                self.fail_type(name.span, format!("`{}` is not a type", name.text), "write a type")
            }
            None => Ty::Error,
        }
    }

    /// The type that `meaning` is, with the arguments in `segment`.
    pub(super) fn meant_type(
        &mut self,
        meaning: &Meaning,
        segment: Use<'a>,
        omitted: Omitted,
    ) -> Option<Ty> {
        let (name, written) = (segment.name, segment.arguments);
        let def = match meaning {
            Meaning::BuiltIn(built_in) => {
                return Some(self.built_in_type(built_in, segment, omitted));
            }
            &Meaning::Item(def) if !self.program.is_trait(def) => def,
            _ => return None,
        };
        let (item, arguments) =
            (self.program.item(def), self.instantiate(def, &[], name, written, omitted));
        Some(match &item.kind {
            ItemKind::Adt(_) => Ty::Adt(def, item.name.text.clone(), arguments),
            ItemKind::Alias(_) if arguments.is_empty() => {
                self.program.alias(def, name.span).unwrap_or(Ty::Error)
            }
            ItemKind::Alias(Some(aliased)) => {
                let (key, program) = (
                    (def, arguments.iter().map(|it| self.inference.frozen(it)).collect()),
                    self.program,
                );
                let expand =
                    || Some(self.within(def, &arguments, |checker| checker.any_type(aliased)));
                let ty = program.enter(&key, name.span, expand);
                ty.filter(|ty| self.is_within_limits(ty, name.span)).unwrap_or(Ty::Error)
            }
            _ => Ty::Error,
        })
    }

    fn built_in_type(&mut self, built_in: &str, segment: Use<'a>, omitted: Omitted) -> Ty {
        let Use { name, arguments } = segment;
        let span = name.span;
        match (Ty::named(built_in), buffer_rank(built_in), arguments) {
            (Some(ty), _, []) => ty,
            (Some(_), ..) => {
                self.fail_type(span, format!("`{}` is not generic", name.text), "remove the `<..>`")
            }
            (_, Some(rank), [element]) => Ty::Buffer(rank, self.any_type(element).into()),
            (_, Some(_), _) => {
                let help = format!("write `{}<f32>`, for example", name.text);
                self.fail_type(span, "a buffer takes the type of its elements", help)
            }
            (_, _, []) if omitted == Omitted::Inferred => Ty::Fragment(self.unknown(span).into()),
            _ => self.fragment_type(arguments, span),
        }
    }

    /// `owner::name`, where the segment before `name` is `before`.
    pub(super) fn member_type(&mut self, owner: &Ty, before: Option<&Ident>, name: &Ident) -> Ty {
        let program = self.program;
        let has = |of: Def| program.member(of, Namespace::Type, &name.text).is_some();
        let mut bound = None;
        if let Some(before) = before {
            // An `impl`'s own types need no search, so they can also be read while one is under way.
            let own = program
                .owner(self.env.item)
                .filter(|&def| &*before.text == "Self" && !program.is_trait(def));
            if let Some(member) =
                own.and_then(|def| program.member(def, Namespace::Type, &name.text))
                && let ItemKind::Alias(Some(written)) = &program.item(member).kind
            {
                let arguments = self.env.arguments[..own.map_or(0, |def| self.arity(def))].into();
                return self.within(member, &arguments, |checker| checker.any_type(written));
            }
            let own = (&*before.text == "Self").then(|| self.own_trait()).flatten();
            bound = own.and_then(|own| self.supertrait(own, &has)).or_else(|| {
                let is_about = &mut |_: &mut Self, written: &tree::Type| {
                    (written.as_name()?.text == before.text).then(|| owner.clone())
                };
                self.assumptions(&has, is_about, 1).pop()
            });
        }
        match bound.or_else(|| self.trait_with_type(owner, name)) {
            Some(bound) => self.project(bound, &name.text, name.span),
            None if owner.is_error() => Ty::Error,
            None => {
                let message = format!("`{}` has no type `{}`", self.show(owner), name.text);
                self.fail_type(name.span, message, "give it a bound whose trait declares one")
            }
        }
    }

    fn trait_with_type(&mut self, owner: &Ty, name: &Ident) -> Option<Bound> {
        self.program.definitions.borrow_mut().library();
        let members = self.program.declared(&name.text);
        members.into_iter().find_map(|member| {
            let of = self
                .program
                .owner(member)
                .filter(|_| matches!(self.program.item(member).kind, ItemKind::Alias(_)))?;
            let bound = Bound::new(of, self.fresh(of));
            (self.inference.unify(&bound.arguments[0], owner) && self.may_hold(&bound))
                .then_some(bound)
        })
    }

    pub(super) fn refuse_type_name(&mut self, name: &Ident) {
        let text = &name.text;
        if let Some(help) = hints::for_type(text) {
            return self.errors.unsupported(name.span, &format!("type `{text}`"), help);
        }
        let help = self.importable(Namespace::Type, text).or_else(|| self.nearest_type(text));
        let help = help.unwrap_or(
            "declare it with `struct`, `enum` or `type`, or import it with `use`".into(),
        );
        self.fail(name.span, format!("cannot find type `{text}`"), help);
    }

    /// A hint that names the type of which `name` is a misspelling.
    pub(super) fn nearest_type(&self, name: &str) -> Option<String> {
        let is_type = |def| {
            !matches!(self.program.item(def).kind, ItemKind::Function(_) | ItemKind::Constant(..))
        };
        let fixed =
            Scalar::ALL.iter().map(|scalar| scalar.name()).chain(BUILT_IN).map(String::from);
        let names = fixed
            .chain(Type::vectors().map(|vector| vector.to_string()))
            .chain(self.items_in_scope(is_type));
        self.errors.correct(name, names)
    }

    /// Reports a type that is too large to be copied by name.
    pub(super) fn is_within_limits(&mut self, ty: &Ty, span: Span) -> bool {
        // A flat tuple takes no more room than its text.
        let most = limits::TYPE_PARTS.max(if let Ty::Tuple(parts) = ty { parts.len() } else { 0 });
        let (message, help) = match self.inference.measure(ty, most) {
            Some((_, depth)) if depth <= limits::TYPE_DEPTH => return true,
            Some(_) => (
                format!("this type nests deeper than the limit of {}", limits::TYPE_DEPTH),
                "flatten it",
            ),
            None => (
                format!("this type has more than the limit of {} parts", limits::TYPE_PARTS),
                "use an array or a struct",
            ),
        };
        self.program.overflow(span, message, help);
        false
    }
}
