//! Checks calls of helpers, of vector types, and of the free functions that dumps use.

use trilby_ir::print::FUNCTIONS;
use trilby_ir::{Check, Mutability, Op, Scalar, Span, Type};

use super::Checker;
use super::hints;
use super::items::Signature;
use super::names::without_crate;
use super::types::FRAGMENT;
use crate::kir::errors::{counted, error};
use crate::kir::loans::{Facts, Owner};
use crate::kir::syntax::tree::{self, ExprKind, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind};

/// A call of a function or a method, with its arguments checked on their own.
pub(super) struct Call<'c> {
    pub(super) name: &'c Ident,
    pub(super) generics: &'c [tree::Type],
    pub(super) arguments: Vec<Expr>,
    pub(super) span: Span,
}

impl Checker<'_> {
    /// Whether `call` has `count` arguments, which a hint shows as `shape`.
    pub(super) fn takes(&mut self, call: &Call, count: usize, shape: &str) -> bool {
        let (name, given) = (&call.name.text, call.arguments.len());
        if given != count {
            let message = format!("`{name}` takes {}, not {given}", counted(count, "argument"));
            self.fail(call.name.span, message, format!("call it as `{name}({shape})`"));
        }
        given == count
    }

    /// The arguments of `call`, if it has one for each of `names`.
    pub(super) fn arguments<const N: usize>(
        &mut self,
        call: &mut Call,
        names: [&str; N],
    ) -> Option<[Expr; N]> {
        self.takes(call, N, &names.join(", ")).then_some(())?;
        std::mem::take(&mut call.arguments).try_into().ok()
    }

    /// The one type in the `::<..>` of a call without arguments.
    pub(super) fn generic<'c>(&mut self, call: &mut Call<'c>) -> Option<&'c tree::Type> {
        let generics = std::mem::take(&mut call.generics);
        if generics.len() != 1 {
            let help = format!("write `{}::<[f32; 256]>()`, for example", call.name.text);
            self.fail(call.name.span, format!("`{}` takes one type", call.name.text), help);
            return None;
        }
        self.arguments(call, []).map(|[]| &generics[0])
    }

    /// The result of `call`, once all that it takes has been taken from it.
    pub(super) fn complete(&mut self, call: &Call, result: Option<Expr>) -> Expr {
        if let (Some(generic), Some(_)) = (call.generics.first(), &result) {
            self.fail(
                generic.span,
                format!("`{}` is not generic", call.name.text),
                "remove the `::<..>`",
            );
        }
        result.unwrap_or(Expr::error(call.span))
    }

    pub(super) fn call(
        &mut self,
        path: &tree::Path,
        mut written: &[tree::Expr],
        span: Span,
    ) -> Expr {
        let (owner, name) = match without_crate(path) {
            [name] => (None, name),
            // `std::cmp::min` then gets the hint for a bare `min`.
            [module, name] if &*module.text == "cmp" => (None, name),
            [owner, name] if !self.is_foreign(owner) => (Some(owner), name),
            _ => return self.foreign_path(path, span),
        };
        let mut origin = None;
        if let [tree::Expr { kind: ExprKind::Text(text), .. }, rest @ ..] = written
            && matches!(&*name.text, "check_index" | "check_range")
            && self.helper(name).is_none()
        {
            (origin, written) = (Some(text.clone()), rest);
        }
        let call =
            &mut Call { name, generics: &path.generics, arguments: self.values(written), span };
        let result = match (owner, origin) {
            (Some(owner), _) if &*owner.text == FRAGMENT => self.fragment_function(call),
            (Some(owner), _) => self.associated(owner, call),
            (None, Some(origin)) if &*name.text == "check_index" => {
                self.check(Check::Index(origin), call)
            }
            (None, Some(origin)) => self.check(Check::Range(origin), call),
            (None, None) => self.free(call),
        };
        self.complete(call, result)
    }

    /// The function that `name` calls. A kernel does not hide what the language defines.
    fn helper(&self, name: &Ident) -> Option<&Option<Signature>> {
        let is_taken = || FUNCTIONS.contains(&&*name.text) || Type::from_name(&name.text).is_some();
        let found = self.globals.functions.get(&name.text);
        found.filter(|found| !(found.as_ref().is_some_and(|found| found.is_kernel) && is_taken()))
    }

    fn free(&mut self, call: &mut Call) -> Option<Expr> {
        let (name, span) = (call.name, call.span);
        if self.helper(name).is_some() {
            return self.call_helper(call);
        }
        match (&*name.text, self.find_type(&name.text)) {
            (_, Some(ty @ Ty::Vector(lane, count))) => {
                let count = usize::from(count);
                self.takes(call, count, &Type::LANES[..count].join(", ")).then_some(())?;
                call.arguments.iter().for_each(|argument| self.expect(argument, &lane.into()));
                Some(Expr::new(Kind::Construct(std::mem::take(&mut call.arguments)), ty, span))
            }
            ("check_divisor", _) => self.check(Check::Divisor, call),
            ("check_step", _) => self.check(Check::Step, call),
            ("check_clamp", _) => self.check(Check::Clamp, call),
            ("check_index" | "check_range", _) => {
                let help = format!("write `{}(\"name\", ..)`", name.text);
                Some(self.fail(span, "this check takes the name of the array first", help))
            }
            ("private", _) => {
                let owner = Owner { name: "private".into(), span, depth: self.depth };
                let (held, ty) = self.memory(call, Some(owner))?;

                Some(Expr::new(Kind::Op(Op::Private(held), Vec::new()), ty, span))
            }
            ("work_item", _) => {
                let item = self.arguments(call, ["x", "y", "z"])?;
                item.iter().for_each(|position| self.expect(position, &Ty::I32));
                Some(Expr::new(Kind::Op(Op::WorkItem, item.into()), Ty::unit(), span))
            }
            ("unspecified", _) => self.unspecified(call),
            (_, Some(Ty::Error)) => Some(self.tainted(span)),
            (text, None) if hints::is_variant(text) => Some(self.refuse_variant(name)),
            (text, found) => {
                let vectors = Type::vectors().map(|vector| vector.to_string());
                let names =
                    self.globals.functions.keys().map(|name| name.to_string()).chain(vectors);
                let is_method =
                    |ty: Scalar| self.method_names(&ty.into()).iter().any(|name| name == text);
                let help = match found {
                    Some(Ty::Struct(_)) => {
                        format!("a struct is made by `{text} {{ field: value }}`")
                    }
                    Some(Ty::Scalar(_)) => format!("convert with `as {text}`"),
                    _ if is_method(Scalar::F32) || is_method(Scalar::I32) => {
                        format!("it is a method: `x.{text}(..)`")
                    }
                    _ if let Some(hint) = hints::for_function(text) => hint.into(),
                    _ => self.errors.correct(text, names).unwrap_or("declare it with `fn`".into()),
                };
                let is_refused =
                    self.find_local(name).is_some_and(|local| self.locals[local].ty.is_error());
                (!is_refused)
                    .then(|| self.fail(name.span, format!("cannot find function `{text}`"), help))
            }
        }
    }

    fn call_helper(&mut self, call: &mut Call) -> Option<Expr> {
        let (name, span) = (&call.name.text, call.span);
        if self.result.is_none() {
            let help = "write the computation out, or do it in the kernel";
            return Some(self.fail(span, format!("a constant cannot call `{name}`"), help));
        }
        let Some(signature) = &self.globals.functions[name] else {
            return Some(self.tainted(span));
        };
        if signature.is_kernel {
            let found = error(
                span,
                format!("the kernel `{name}` cannot be called"),
                "move its body to a helper",
            );
            self.errors.push(found.with_label(signature.name.span, "it is declared here"));
            return None;
        }
        let result = self.declared(&signature.result, &signature.name, None);
        if call.arguments.len() != signature.params.len() {
            let names: Vec<_> = signature.params.iter().map(|(name, _)| &*name.text).collect();
            self.takes(call, names.len(), &names.join(", "));
            return Some(Expr::new(Kind::Error, result, span));
        }
        for (index, (argument, (param, ty))) in
            call.arguments.iter().zip(&signature.params).enumerate()
        {
            let ty = self.declared(ty, param, None);
            self.expect(argument, &ty);
            for lent in ty.loans().filter(|_| signature.lends.get(index) == Some(&true)) {
                result
                    .loans()
                    .for_each(|given| self.inference.loans.pass_through(lent, given, span));
            }
        }
        Some(Expr::new(Kind::Call(name.clone(), std::mem::take(&mut call.arguments)), result, span))
    }

    /// `Type::name(..)`.
    fn associated(&mut self, owner: &Ident, call: &mut Call) -> Option<Expr> {
        let (ty, span) = (self.named_type(owner, &[], owner.span), call.span);
        match (&ty, &*call.name.text) {
            (Ty::Error, _) => None,
            (&Ty::Vector(lane, _), "splat") => {
                let [value] = self.arguments(call, ["value"])?;
                self.expect(&value, &lane.into());
                Some(Expr::new(Kind::Splat(value.into()), ty, span))
            }
            (&Ty::Scalar(float), "from_bits") if float.is_float() => {
                let [bits] = self.arguments(call, ["bits"])?;
                self.expect(&bits, &float.unsigned().into());
                Some(Expr::new(Kind::Op(Op::Bitcast(float), vec![bits]), ty, span))
            }
            (&Ty::Scalar(to), "from") => self.widen(to, call),
            (Ty::Scalar(_) | Ty::Vector(..), name)
                if !call.arguments.is_empty()
                    && self.method_names(&ty).iter().any(|known| known == name) =>
            {
                let receiver = call.arguments.remove(0);
                self.expect(&receiver, &ty);
                self.arithmetic(Expr { ty, ..receiver }, call)
            }
            (_, name) => {
                let help = match ty {
                    Ty::Scalar(_) => "convert with `as`; a float also has `from_bits`".into(),
                    Ty::Vector(..) => {
                        format!("make one with `{0}(..)` or `{0}::splat(x)`", owner.text)
                    }
                    _ => "write a helper function".into(),
                };
                Some(self.fail(
                    call.name.span,
                    format!("`{}` has no function `{name}`", owner.text),
                    help,
                ))
            }
        }
    }

    /// `T::from(x)`, which is `x as T` where that loses nothing.
    fn widen(&mut self, to: Scalar, call: &mut Call) -> Option<Expr> {
        let [value] = self.arguments(call, ["value"])?;
        match self.inference.scalar(&value.ty) {
            Some(from) if is_lossless(from, to) => {
                // Only this type has been judged, so it cannot stay open.
                self.inference.unify(&value.ty, &from.into());
                Some(Expr::new(Kind::Op(Op::Cast(to), vec![value]), to.into(), call.span))
            }
            _ if value.ty.is_error() => None,
            _ => {
                let message = format!("`{to}::from` does not take `{}`", self.show(&value.ty));
                let help = self.conversion(&value.ty, &to.into());
                Some(self.fail(call.span, message, help))
            }
        }
    }

    /// The type that `private` or `shared` holds, and that of the view which it gives.
    pub(super) fn memory(&mut self, call: &mut Call, owner: Option<Owner>) -> Option<(Type, Ty)> {
        let written = self.generic(call)?;
        let ty = match owner {
            Some(_) => self.data_type(written, "memory"),
            None => self.plain_type(written, "memory"),
        };
        let loan =
            self.inference.loans.add(Mutability::Mutable, Facts { owner, ..Facts::default() });
        Some((self.inference.resolve(&ty)?, Ty::Reference(loan, ty.into())))
    }

    fn unspecified(&mut self, call: &mut Call) -> Option<Expr> {
        let written = self.generic(call)?;
        let ty = self.value_type(written);
        if matches!(ty, Ty::Tuple(_)) || (matches!(ty, Ty::Context) && !self.has_context) {
            let message = format!("`{}` cannot be unspecified", self.show(&ty));
            return Some(self.fail(written.span, message, "give it a value"));
        }
        let op = Op::Unspecified(self.inference.resolve(&ty)?);
        Some(Expr::new(Kind::Op(op, Vec::new()), self.declared(&ty, call.name, None), call.span))
    }

    fn check(&mut self, check: Check, call: &mut Call) -> Option<Expr> {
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

/// Whether `to` has every value of `from`.
fn is_lossless(from: Scalar, to: Scalar) -> bool {
    match (from.is_float(), to.is_float()) {
        (false, false) => to.range().0 <= from.range().0 && from.range().1 <= to.range().1,
        (true, false) => false,
        _ => from == to || (from != Scalar::Bool && from.size() < to.size()),
    }
}
