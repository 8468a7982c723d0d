//! Resolves types as they are written, and holds all types to the limits.

use trilby_ir::{Scalar, Span, Type};

use super::{Checker, hints};
use crate::kir::limits;
use crate::kir::loans::Loan;
use crate::kir::syntax::tree::{self, Ident, TypeKind};
use crate::kir::ty::Ty;

/// The names of the buffers, by rank.
const BUFFERS: [&str; 3] = ["Array", "Array2", "Array3"];
const CONTEXT: &str = "KernelContext";
pub(super) const FRAGMENT: &str = "Fragment";

pub(super) fn is_built_in(name: &str) -> bool {
    [CONTEXT, FRAGMENT].contains(&name)
        || BUFFERS.contains(&name)
        || Type::from_name(name).is_some()
}

impl Checker<'_> {
    fn fail_type(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Ty {
        self.fail(span, message, help).ty
    }

    /// A type that a value can have.
    pub(super) fn value_type(&mut self, written: &tree::Type) -> Ty {
        let ty = self.any_type(written);
        if let Ty::Slice(_) | Ty::Buffer(..) = ty {
            let shown = self.show(&ty);
            let help = format!("write `&{shown}` to read it, or `&mut {shown}` to write it");
            return self.fail_type(written.span, format!("`{shown}` needs a reference"), help);
        }
        self.check_parts(&ty, written.span);
        ty
    }

    /// A type that `holder` can hold in memory.
    pub(super) fn data_type(&mut self, written: &tree::Type, holder: &str) -> Ty {
        let ty = self.any_type(written);
        self.as_data(ty, holder, written.span)
    }

    /// The same, for memory that is not the work-item's own.
    pub(super) fn plain_type(&mut self, written: &tree::Type, holder: &str) -> Ty {
        let ty = self.data_type(written, holder);
        if !ty.holds_fragments() {
            return ty;
        }
        let help = "only variables and their arrays can; `store` writes one out as numbers";
        self.fail_type(written.span, format!("{holder} cannot hold a fragment"), help)
    }

    pub(super) fn as_data(&mut self, ty: Ty, holder: &str, span: Span) -> Ty {
        if ty.is_data() || ty.is_error() {
            return ty;
        }
        let message = format!("{holder} cannot hold `{}`", self.show(&ty));
        self.fail_type(span, message, "it can hold scalars, vectors, structs and `[T; N]`")
    }

    /// Any type, which may be one that only stands behind a reference.
    pub(super) fn any_type(&mut self, written: &tree::Type) -> Ty {
        let span = written.span;
        let ty = match &written.kind {
            TypeKind::Named(name, generics) => self.named_type(name, generics, span),
            TypeKind::Array(element, length) => {
                let element = self.data_type(element, "an array");
                let length = self.size(length, "an array's length");
                length.map_or(Ty::Error, |length| self.array_of(element, length, span))
            }
            TypeKind::Slice(element) => match self.any_type(element) {
                row @ Ty::Slice(_) => self.shallow(Ty::Slice(row.into()), span),
                element => match self.as_data(element, "a view", span) {
                    Ty::Error => Ty::Error,
                    element => self.shallow(Ty::Slice(element.into()), span),
                },
            },
            TypeKind::Reference(mutability, target) => match self.any_type(target) {
                Ty::Error => Ty::Error,
                target @ (Ty::Reference(..) | Ty::Tuple(_) | Ty::Context) => {
                    let message = format!("there are no references to `{}`", self.show(&target));
                    self.fail_type(span, message, "remove the `&`, and pass it by value")
                }
                target => Ty::Reference(Loan::written(*mutability), target.unsize().into()),
            },
            TypeKind::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.value_type(part)).collect();
                self.tuple_of(parts, span)
            }
            TypeKind::Error => Ty::Error,
        };
        self.is_tainted |= ty.is_error();
        ty
    }

    /// The type that `name` alone stands for.
    pub(super) fn find_type(&self, name: &str) -> Option<Ty> {
        let context = || (name == CONTEXT).then_some(Ty::Context);
        let built_in = Type::from_name(name).map(|ty| Ty::from(&ty)).or_else(context);
        built_in.or_else(|| self.globals.types.get(name).cloned())
    }

    pub(super) fn named_type(&mut self, name: &Ident, generics: &[tree::Type], span: Span) -> Ty {
        let rank = BUFFERS.iter().position(|buffer| **buffer == *name.text);
        match (rank, self.find_type(&name.text), generics) {
            _ if &*name.text == FRAGMENT => self.fragment_type(generics, span),
            (Some(rank), _, [element]) => self.buffer(rank as u8 + 1, element),
            (Some(_), ..) => {
                let help = format!("write `{}<f32>`, for example", name.text);
                self.fail_type(span, "a buffer takes the type of its elements", help)
            }
            (_, Some(Ty::Error), _) => self.tainted(span).ty,
            (_, Some(ty), []) => ty,
            (_, Some(_), _) => {
                self.fail_type(span, format!("`{}` is not generic", name.text), "remove the `<..>`")
            }
            (_, None, _) => self.unknown_type(name),
        }
    }

    fn unknown_type(&mut self, name: &Ident) -> Ty {
        let text = &name.text;
        if let Some(help) = hints::for_type(text) {
            self.errors.unsupported(name.span, &format!("type `{text}`"), help);
            return Ty::Error;
        }
        let help = self.nearest_type(text).unwrap_or("declare it with `struct` or `type`".into());
        self.fail_type(name.span, format!("cannot find type `{text}`"), help)
    }

    /// A hint that names the type of which `name` is a misspelling.
    pub(super) fn nearest_type(&self, name: &str) -> Option<String> {
        let fixed = Scalar::ALL.iter().map(|scalar| scalar.name()).chain(BUFFERS);
        let names = (fixed.chain([CONTEXT, FRAGMENT]).map(String::from))
            .chain(Type::vectors().map(|vector| vector.to_string()))
            .chain(self.globals.types.keys().map(|name| name.to_string()));
        self.errors.correct(name, names)
    }

    fn buffer(&mut self, rank: u8, written: &tree::Type) -> Ty {
        let element = self.any_type(written);
        let help = match element {
            Ty::Error => return Ty::Error,
            Ty::Scalar(Scalar::Bool) => "use `u8`, or the `bit_view` of an integer buffer",
            Ty::Scalar(_) | Ty::Vector(..) | Ty::Struct(_) => {
                return Ty::Buffer(rank, element.into());
            }
            Ty::Array(..) => "use a buffer with one more axis, or put the array in a struct",
            _ => "its elements are numbers, vectors or structs",
        };
        self.fail_type(
            written.span,
            format!("a buffer cannot hold `{}`", self.show(&element)),
            help,
        )
    }

    /// `[element; length]`, where `element` is data.
    pub(super) fn array_of(&mut self, element: Ty, length: u32, span: Span) -> Ty {
        if element.is_error() {
            return Ty::Error;
        }
        self.shallow(Ty::Array(element.into(), length), span)
    }

    pub(super) fn tuple_of(&mut self, parts: Vec<Ty>, span: Span) -> Ty {
        if let Some(part) = parts.iter().find(|part| matches!(part, Ty::Never | Ty::Error)) {
            return part.clone();
        }
        let is_flat = parts.iter().all(|part| part.parts() == 0);
        let ty = Ty::Tuple(parts.into());
        if is_flat || self.check_parts(&ty, span) { self.shallow(ty, span) } else { Ty::Error }
    }

    /// Reports a tuple that is too large to be copied by name.
    pub(super) fn check_parts(&mut self, ty: &Ty, span: Span) -> bool {
        let fits = ty.parts() <= limits::TUPLE_PARTS;
        if !fits {
            let message =
                format!("this tuple has more than the limit of {} parts", limits::TUPLE_PARTS);
            self.fail(span, message, "use an array or a struct");
        }
        fits
    }

    fn shallow(&mut self, ty: Ty, span: Span) -> Ty {
        if ty.depth() <= limits::TYPE_DEPTH {
            return ty;
        }
        let message = format!("this type nests deeper than the limit of {}", limits::TYPE_DEPTH);
        self.fail_type(span, message, "flatten it")
    }
}
