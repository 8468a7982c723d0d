//! Checks the free functions that the checker itself knows: those that make vectors, those that dumps
//! use, and a few that only the library may call.

use trilby_ir::print::FUNCTIONS;
use trilby_ir::{AtomicOp, Check, Mutability, Op, Scalar, Type};

use super::Checker;
use super::calls::Call;
use crate::kir::loans::{Facts, Owner};
use crate::kir::resolve::{Meaning, Namespace};
use crate::kir::syntax::tree::{Ident, ItemKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind};

const FOR_THE_LIBRARY: [&str; 5] = ["align_of", "discriminant", "filled", "has_closure", "size_of"];

/// Whether there is such a function, for users or for the text that is supplied to them.
pub(super) fn exists(name: &str, is_supplied: bool) -> bool {
    FUNCTIONS.contains(&name)
        || matches!(Type::from_name(name), Some(Type::Vector(..)))
        || (is_supplied
            && name.strip_prefix('_').is_some_and(|name| FOR_THE_LIBRARY.contains(&name)))
}

impl<'a> Checker<'a> {
    pub(super) fn intrinsic(&mut self, call: &mut Call<'a>) -> Option<Expr> {
        let (name, span) = (call.name, call.span);
        match &*name.text {
            "check_divisor" => self.check(Check::Divisor, call),
            "check_step" => self.check(Check::Step, call),
            "check_clamp" => self.check(Check::Clamp, call),
            "check_index" | "check_range" => {
                let help = format!("write `{}(\"name\", ..)`", name.text);
                Some(self.fail(span, "this check takes the name of the array first", help))
            }
            "private" => {
                let owner = Owner { name: "private".into(), span, depth: self.cursor.depth };
                self.memory(call, Some(owner))
                    .map(|ty| Expr::new(Kind::Memory(Op::Private), ty, span))
            }
            "work_item" => {
                let item = self.arguments(call, ["x", "y", "z"])?;
                item.iter().for_each(|position| self.expect(position, &Ty::I32));
                Some(Expr::new(Kind::Op(Op::WorkItem, item.into()), Ty::unit(), span))
            }
            "unspecified" => self.unspecified(call),
            vector if let Some(ty) = Ty::named(vector) => self.vector(ty, call),
            _ => self.for_the_library(call),
        }
    }

    /// `float3(x, y, z)` and its like.
    pub(super) fn vector(&mut self, ty: Ty, call: &mut Call<'a>) -> Option<Expr> {
        let Ty::Vector(lane, count) = ty else { return None };
        self.takes(call, count.into(), &Type::LANES[..count.into()].join(", ")).then_some(())?;
        call.arguments.iter().for_each(|argument| self.expect(argument, &lane.into()));
        Some(Expr::new(Kind::Construct(std::mem::take(&mut call.arguments)), ty, call.span))
    }

    fn for_the_library(&mut self, call: &mut Call<'a>) -> Option<Expr> {
        let (name, span) = (&call.name.text[1..], call.span);
        let ty = std::mem::take(&mut call.generics).first().map(|written| self.any_type(written));
        let ty = self.settled(ty.as_ref().unwrap_or_else(|| &call.arguments[0].ty), span)?;
        let layout = self.program.layout(&ty, span)?;
        let usize = |number: u64| Expr::new(Kind::Constant(number.into()), Ty::USIZE, span);
        let mut arguments = std::mem::take(&mut call.arguments);
        Some(match name {
            "size_of" | "align_of" if layout.memory.is_none() && !layout.leaves.is_empty() => {
                let help = "only numbers, vectors and what is made of them have one";
                self.fail(span, format!("`{}` has no layout in memory", self.show(&ty)), help)
            }
            "size_of" => usize(layout.memory.as_ref().map_or(0, Type::size)),
            "align_of" => usize(layout.memory.as_ref().map_or(1, Type::align).into()),
            "has_closure" => Expr::constant(ty.any(&|part| matches!(part, Ty::Closure(..))), span),
            "discriminant" => self.discriminant(arguments.pop()?)?,
            // An array or a vector, of one value throughout.
            _ => Expr::new(Kind::Splat(arguments.pop()?.into()), ty, span),
        })
    }

    /// The discriminant of an enum's `value`.
    pub(super) fn discriminant(&mut self, value: Expr) -> Option<Expr> {
        let (ty, span) = (self.settled(&value.ty, value.span)?, value.span);
        let tag = self.program.layout(&ty, span)?.tag();
        Some(Expr::new(Kind::Discriminant(value.into()), tag.into(), span))
    }

    /// The type of the view that `private` or `shared` gives. Only private memory has an `owner`.
    pub(super) fn memory(&mut self, call: &mut Call<'a>, owner: Option<Owner>) -> Option<Ty> {
        let written = self.generic(call)?;
        let ty = self.any_type(written);
        let frozen = self.settled(&ty, written.span)?;
        let layout = if frozen.is_unsized() {
            Default::default()
        } else {
            self.program.layout(&frozen, written.span)?
        };
        let (held, help) = match &layout.memory {
            None => (
                format!("`{}`", self.show(&ty)),
                "it can hold numbers and vectors, and what is made of them",
            ),
            Some(held) if owner.is_none() && !held.is_plain() => (
                "a fragment".into(),
                "only variables and their arrays can; `store` writes one out as numbers",
            ),
            Some(_) => {
                let loan = self
                    .inference
                    .loans
                    .add(Mutability::Mutable, Facts { owner, ..Facts::default() });
                return Some(Ty::Reference(loan, ty.into()));
            }
        };
        self.fail(written.span, format!("memory cannot hold {held}"), help);
        None
    }

    fn unspecified(&mut self, call: &mut Call<'a>) -> Option<Expr> {
        let written = self.generic(call)?;
        let ty = self.stored_type(written);
        let lacks_context = ty.any(&|ty| matches!(ty, Ty::Context)) && !self.has_context;
        if !self.is_in_library() && (matches!(ty, Ty::Tuple(_)) || lacks_context) {
            let message = format!("`{}` cannot be unspecified", self.show(&ty));
            return Some(self.fail(written.span, message, "give it a value"));
        }
        Some(Expr::new(Kind::Unspecified, self.declared(&ty, call.name, None), call.span))
    }

    /// Reports a call of `name`, which means no function.
    pub(super) fn refuse_function<T>(&mut self, name: &Ident) -> Option<T> {
        let text = &*name.text;
        let is_method =
            |ty: Scalar| self.built_in_methods(&ty.into()).iter().any(|name| name == text);
        let help = match self.step(None, Namespace::Type, name) {
            Some(Meaning::Item(def)) if matches!(self.program.item(def).kind, ItemKind::Adt(_)) => {
                format!("a struct is made by `{text} {{ field: value }}`, and an enum by a variant")
            }
            Some(Meaning::BuiltIn(_)) if Ty::named(text).is_some_and(|ty| ty.is_scalar()) => {
                format!("convert with `as {text}`")
            }
            _ if is_method(Scalar::F32) || is_method(Scalar::I32) => {
                format!("it is a method: `x.{text}(..)`")
            }
            _ if AtomicOp::from_name(text).is_some() => {
                format!("it is a method of a view: `view.{text}(index, ..)`")
            }
            _ if let Some(hint) = self.importable(Namespace::Value, text) => hint,
            _ => {
                let functions = self.items_in_scope(|def| {
                    matches!(self.program.item(def).kind, ItemKind::Function(_))
                });
                let names =
                    functions.into_iter().chain(Type::vectors().map(|vector| vector.to_string()));
                self.errors.correct(text, names).unwrap_or("declare it with `fn`".into())
            }
        };
        self.fail(name.span, format!("cannot find function `{text}`"), help);
        None
    }

    pub(super) fn check(&mut self, check: Check, call: &mut Call<'a>) -> Option<Expr> {
        let (operands, ty) = match check {
            Check::Index(_) => {
                let [index, length] = self.arguments(call, ["index", "length"])?;
                self.expect(&length, &Ty::I32);
                (vec![self.as_integer(index, "an index"), length], Ty::I32)
            }
            Check::Range(_) => {
                let [start, end, length] = self.arguments(call, ["start", "end", "length"])?;
                self.expect(&length, &Ty::I32);
                (
                    vec![
                        self.as_integer(start, "a bound"),
                        self.as_integer(end, "a bound"),
                        length,
                    ],
                    Ty::unit(),
                )
            }
            Check::Clamp => {
                let [low, high] = self.arguments(call, ["low", "high"])?;
                self.scalar_pair("check_clamp", &low, &high, Scalar::is_arithmetic);
                (vec![low, high], Ty::unit())
            }
            _ => {
                let [value] = self.arguments(call, ["value"])?;
                let value = self.as_integer(value, "what is checked");
                let ty = value.ty.clone();
                (vec![value], ty)
            }
        };
        Some(Expr::new(Kind::Op(Op::Check(check), operands), ty, call.span))
    }
}
