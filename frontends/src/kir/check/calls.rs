//! Checks calls. Which instance a call runs is found at the end, when all types are known.

use std::mem::take;
use std::rc::Rc;

use trilby_ir::{Check, Span};

use super::names::Named;
use super::traits::{Bound, Verdict};
use super::{Checker, Key};
use crate::kir::errors::{counted, error};
use crate::kir::resolve::{Def, Namespace};
use crate::kir::syntax::tree::{self, ExprKind, Ident, ItemKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Instance, Kind};

/// A call of a function or a method, with its arguments checked on their own.
pub(super) struct Call<'c> {
    pub(super) name: &'c Ident,
    pub(super) generics: &'c [tree::Type],
    pub(super) arguments: Vec<Expr>,
    pub(super) span: Span,
}

/// The function that a call names. That may be a member of a trait.
pub(super) struct Callee {
    pub(super) def: Def,
    /// Whether it is the `index` or the `deref` behind a place, so that a store must call another instead.
    pub(super) is_implicit: bool,
    arguments: Rc<[Ty]>,
    /// The types of its parameters and of its result, with the caller's loans.
    signature: Vec<Ty>,
    span: Span,
}

impl<'a> Checker<'a> {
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
    pub(super) fn generic(&mut self, call: &mut Call<'a>) -> Option<&'a tree::Type> {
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
        result.unwrap_or_else(|| self.tainted(call.span))
    }

    pub(super) fn call(
        &mut self,
        function: &'a tree::Expr,
        mut written: &'a [tree::Expr],
        span: Span,
    ) -> Expr {
        let ExprKind::Path(path) = &function.kind else {
            let (closure, arguments) = (self.expr(function), self.values(written));
            return self.invoke(closure, arguments, span);
        };
        let (named, name) = (self.named(path, true), &path.last().name);
        if let (
            Named::BuiltIn(None, _),
            [tree::Expr { kind: ExprKind::Text(origin), .. }, rest @ ..],
        ) = (&named, written)
            && let Some(kind @ ("index" | "range")) = name.text.strip_prefix("check_")
        {
            written = rest;
            let check = if kind == "index" { Check::Index } else { Check::Range }(origin.clone());
            let call = &mut Call {
                name,
                generics: &path.last().arguments,
                arguments: self.values(written),
                span,
            };
            let result = self.check(check, call);
            return self.complete(call, result);
        }
        if let Named::Function(def, _) = named {
            self.note_optional_arguments(def, written, 0);
        }
        let arguments = self.values(written);
        self.apply(named, name, arguments, span)
    }

    /// Calls what `name` stands for.
    pub(super) fn apply(
        &mut self,
        named: Named<'a>,
        name: &'a Ident,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let call = &mut Call { name, generics: &[], arguments, span };
        let result = match named {
            Named::Value(closure) => Some(self.invoke(closure, take(&mut call.arguments), span)),
            Named::Function(def, generics) => Some(self.call_function(def, &generics, call)),
            Named::Variant(ty, index) => self.construct(ty, index, call),
            Named::BuiltIn(owner, segment) => {
                call.generics = segment.arguments;
                match owner {
                    Some(owner) => self.built_in_function(owner, segment, call),
                    None => self.intrinsic(call),
                }
            }
        };
        self.complete(call, result)
    }

    /// Calls the member `name` of one of the library's traits. Its own generic arguments are `given`,
    /// and then inferred.
    pub(super) fn call_member(
        &mut self,
        bound: Bound,
        name: &str,
        given: &[Ty],
        arguments: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let member =
            self.program.member(bound.of, Namespace::Value, name).expect("the trait has it");
        let inferred = self.fresh(member);
        let generics = [&bound.arguments, given, &inferred[given.len()..]].concat();
        let name = &self.program.item(member).name;
        self.call_function(member, &generics, &mut Call { name, generics: &[], arguments, span })
    }

    pub(super) fn function_item(&self, def: Def) -> &'a tree::Function {
        let ItemKind::Function(function) = &self.program.item(def).kind else {
            unreachable!("this is a function")
        };
        function
    }

    pub(super) fn call_function(&mut self, def: Def, generics: &[Ty], call: &mut Call<'a>) -> Expr {
        let (function, span) = (self.function_item(def), call.span);
        if !self.may_call(def, span) {
            return Expr::error(span);
        }
        let generics: Rc<[Ty]> = generics.iter().map(|ty| self.named_by_variable(ty)).collect();
        let mut signature =
            self.on_behalf(span, |checker| checker.within(def, &generics, Self::signature));
        let result = signature[function.params.len()].clone();
        if call.arguments.len() != function.params.len() {
            return self.refuse_arity(def, call, result);
        }
        let given = take(&mut call.arguments).into_iter().zip(&signature);
        let arguments: Vec<_> = given.map(|(argument, ty)| self.coerce(argument, ty)).collect();
        self.on_behalf(span, |checker| {
            match checker.program.owner(def) {
                Some(of) if checker.program.is_trait(of) => {
                    checker.require(Bound::new(of, &generics[..checker.arity(of)]), span);
                }
                Some(owner) => checker.require_bounds(owner, &generics, span),
                None => {}
            }
            checker.require_bounds(def, &generics, span);
        });
        self.solve();
        arguments.iter().for_each(|argument| self.check_if_ready(&argument.ty));
        if function.is_opaque {
            let key = self.dispatch(def, &generics, span);
            let Some(instance) = key.and_then(|key| self.program.instance(&key, span)) else {
                return self.tainted(span);
            };
            let found = self.declared(
                &self.program.function(instance).signature[function.params.len()],
                call.name,
                None,
            );
            self.inference.unify(&result, &found);
            signature[function.params.len()] = found;
        }
        let result = self.inference.shallow(&signature[function.params.len()]);
        if !self.is_within_limits(&result, span) {
            return Expr::error(span);
        }
        self.callees.push(Some(Callee {
            def,
            is_implicit: false,
            arguments: generics,
            signature,
            span,
        }));
        let kind = Kind::Call(self.callees.len() - 1, arguments);
        if let Ty::Never = result {
            self.diverge(kind, span)
        } else {
            Expr::new(kind, result, span)
        }
    }

    fn may_call(&mut self, def: Def, span: Span) -> bool {
        let (function, name) = (self.function_item(def), &self.program.item(def).name);
        let found = if function.kernel.is_some() {
            error(
                span,
                format!("the kernel `{}` cannot be called", name.text),
                "move its body to a helper",
            )
        } else if self.is_constant && !function.is_const && !self.program.is_supplied(def) {
            error(span, format!("a constant cannot call `{}`", name.text), "make it a `const fn`")
        } else {
            return true;
        };
        self.errors.push(found.with_label(name.span, "it is declared here"));
        false
    }

    fn refuse_arity(&mut self, def: Def, call: &mut Call<'a>, result: Ty) -> Expr {
        let function = self.function_item(def);
        // The receiver of a method stands before its name.
        let skipped =
            usize::from(call.arguments.first().is_some_and(|first| first.span < call.name.span));
        call.arguments.drain(..skipped);
        let names: Vec<_> = (0..function.params.len())
            .skip(skipped)
            .map(|at| function.parameter_name(at).text)
            .collect();
        self.takes(call, names.len(), &names.join(", "));
        Expr::new(Kind::Error, result, call.span)
    }

    /// The types of the parameters of the current item, and then that of its result.
    pub(super) fn signature(&mut self) -> Vec<Ty> {
        let (function, name) =
            (self.function_item(self.env.item), &self.program.item(self.env.item).name);
        let mut all = Vec::new();
        for (position, (_, written)) in function.params.iter().enumerate() {
            let ty = self.value_type(written);
            all.push(self.declared(&ty, &function.parameter_name(position), None));
        }
        let result =
            function.result.as_ref().map_or(Ty::unit(), |written| self.value_type(written));
        all.push(self.declared(&result, name, None));
        all
    }

    /// The item that a use of `def` at `span` comes to: for a trait's member, that of an `impl`.
    pub(super) fn dispatch(&mut self, def: Def, arguments: &Rc<[Ty]>, span: Span) -> Option<Key> {
        let settled = |checker: &mut Self, all: &[Ty]| {
            all.iter().map(|ty| checker.settled(ty, span)).collect::<Option<Rc<[Ty]>>>()
        };
        let (program, arguments) = (self.program, settled(self, arguments)?);
        let Some(of) = program.owner(def).filter(|&owner| program.is_trait(owner)) else {
            return Some((def, arguments));
        };
        let (outer, own) = arguments.split_at(self.arity(of));
        let (item, bound) = (program.item(def), Bound::new(of, outer));
        let selected = self.on_behalf(span, |checker| match checker.built_in_bound(&bound, span) {
            Some(Verdict::Holds(())) => Some(None),
            Some(_) => None,
            None if let Verdict::Holds(selected) = checker.select(&bound, span) => {
                Some(Some(selected))
            }
            None => None,
        });
        let Some(selected) = selected else {
            self.require(bound, span);
            return None;
        };
        match selected.and_then(|(it, outer)| {
            Some((program.member(it, Namespace::Value, &item.name.text)?, outer))
        }) {
            // An `impl` that does not fit its trait is reported there.
            Some((member, _)) if self.arity(member) != own.len() => None,
            Some((member, outer)) => {
                Some((member, [&*settled(self, &outer)?, own].concat().into()))
            }
            None => Some((def, arguments)),
        }
    }

    /// Finds the instance that each call runs, and follows the views that pass through it.
    pub(super) fn resolve_callees(&mut self) -> Vec<Option<Instance>> {
        let callees = take(&mut self.callees);
        let mut resolve = |callee: Option<Callee>| {
            let Callee { def, arguments, signature, span, .. } =
                callee.filter(|it| !self.obligations.failed.contains(&it.span))?;
            let key = self.dispatch(def, &arguments, span);
            let instance = key.and_then(|key| self.program.instance(&key, span));
            self.is_tainted |= instance.is_none();
            let function = self.program.function(instance?);
            let signature: Vec<_> = signature.iter().map(|ty| self.inference.deep(ty)).collect();
            if !self.agrees(&signature, &function.signature, def, span) {
                return None;
            }
            let loans: Vec<_> = signature.iter().flat_map(Ty::loans).collect();
            function.flows.iter().for_each(|&(from, to)| {
                self.inference.loans.pass_through(loans[from], loans[to], span)
            });
            instance
        };
        callees.into_iter().map(&mut resolve).collect()
    }

    /// Reports a method of an `impl` whose signature is not the one that its trait has promised.
    fn agrees(&mut self, promised: &[Ty], found: &[Ty], def: Def, span: Span) -> bool {
        let (promised, found) = (Ty::Tuple(promised.into()), Ty::Tuple(found.into()));
        let agrees = self.probe(|checker| checker.inference.fits(&promised, &found, span));
        if !agrees {
            let name = &self.program.item(def).name.text;
            let message = format!(
                "the `impl` of `{name}` that this calls does not have its trait's signature"
            );
            let help = format!(
                "its parameters and its result must be `{}`, not `{}`",
                self.show(&promised),
                self.show(&found)
            );
            self.fail(span, message, help);
        }
        agrees
    }
}
