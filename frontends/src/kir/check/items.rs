//! Checks the bodies of functions and constants, and the constant expressions in types.

use std::mem::take;

use trilby_ir::{KernelOptions, Span};

use super::Checker;
use super::parallel::Parallel;
use super::patterns::Binding;
use crate::kir::syntax::tree::{self, ExprKind, Number, Path};
use crate::kir::ty::Ty;
use crate::kir::typed::{Body, Expr, Kind, PlaceExpr, Root};

impl<'a> Checker<'a> {
    /// The type of a `const`, and the body that computes it or what it refers to. `is_defined` if
    /// `--define` gave its value.
    pub(super) fn constant_item(
        mut self,
        written: &'a tree::Type,
        value: &'a tree::Expr,
        is_defined: bool,
    ) -> Option<(Ty, Body)> {
        self.is_constant = true;
        let is_empty_view =
            matches!(&value.kind, ExprKind::Borrow(_, target) if target.is_empty_array());
        let ty = self.stored_type(written);
        let ty = self.settled(&ty, written.span).unwrap_or(Ty::Error);
        let value = match (&value.kind, self.inference.scalar(&ty)) {
            // On a command line, `SCALE=2` is a natural way to give a float.
            (&ExprKind::Number(Number::Int(whole), None), Some(to))
                if is_defined && to.is_float() =>
            {
                self.number(Number::Float(whole.to_string().into()), Some(ty.clone()), value.span)
            }
            _ => self.value_of(value, &ty),
        };
        let value = match value.kind {
            Kind::Borrow(PlaceExpr { root: Root::Temporary(target), steps, .. })
                if steps.is_empty() =>
            {
                *target
            }
            Kind::Borrow(place) => place.into(),
            // No table is empty, so each use makes `&[]` anew.
            _ if is_empty_view => Expr::unit(value.span),
            _ => value,
        };
        self.finish(Vec::new(), value).map(|body| (ty, body))
    }

    /// The value of a constant expression that gives `what`, from 1 to the greatest length.
    pub(super) fn size(&mut self, expr: &'a tree::Expr, what: &str) -> Option<u32> {
        let size = match expr.kind {
            ExprKind::Number(Number::Int(size), None) => size,
            _ => self.whole_number(expr, what, &Ty::USIZE)?,
        };
        self.program.length(size, what, expr.span)
    }

    /// The value of a constant expression that gives `what`. It is computed in `ty`, unless it has a type of its own.
    pub(super) fn whole_number(
        &mut self,
        expr: &'a tree::Expr,
        what: &str,
        ty: &Ty,
    ) -> Option<i128> {
        self.constant_number(expr, expr.span, |inner| {
            let value = inner.value_by_default(expr, ty);
            inner.as_integer(value, what)
        })
    }

    /// The same for the argument of a `const` parameter of type `ty`.
    pub(super) fn generic_number(&mut self, expr: &'a tree::Expr, ty: &Ty) -> Option<i128> {
        match expr.kind {
            ExprKind::Bool(truth) => Some(truth.into()),
            ExprKind::Number(Number::Int(value), _) => Some(value),
            _ => self.constant_number(expr, expr.span, |inner| {
                let value = inner.value_by_default(expr, ty);
                inner.integer_or_truth(value)
            }),
        }
    }

    fn value_by_default(&mut self, expr: &'a tree::Expr, ty: &Ty) -> Expr {
        let value = self.value(expr);
        if self.inference.is_open(&value.ty) {
            self.inference.unify(&value.ty, ty);
        }
        value
    }

    /// The value of a `const` parameter's argument that is a path, and so has been parsed as a type.
    pub(super) fn named_number(&mut self, path: &'a Path) -> Option<i128> {
        self.constant_number(path, path.span, |inner| {
            let value = inner.path(path);
            inner.integer_or_truth(value)
        })
    }

    fn integer_or_truth(&mut self, value: Expr) -> Expr {
        if value.ty == Ty::BOOL { value } else { self.as_integer(value, "a generic constant") }
    }

    /// Computes what `check` makes of `text`, which can use generic parameters but no variables.
    fn constant_number<T>(
        &mut self,
        text: &'a T,
        span: Span,
        check: impl FnOnce(&mut Self) -> Expr,
    ) -> Option<i128> {
        let mut inner = Checker::new(self.program, self.env.clone());
        self.solve();
        inner.env.arguments =
            self.env.arguments.iter().map(|ty| self.inference.frozen(ty)).collect();
        let (arguments, before) = (inner.env.arguments.clone(), self.errors.count());
        let number = self.program.number(text, arguments, || {
            inner.is_constant = true;
            // They are lent, as a copy for each constant would take quadratic time.
            inner.surrounding = take(&mut self.surrounding);
            inner.surrounding.push(take(&mut self.cursor.names));
            let value = check(&mut inner);
            self.cursor.names = inner.surrounding.pop().unwrap_or_default();
            self.surrounding = take(&mut inner.surrounding);
            inner.finish(Vec::new(), value)
        });
        let is_open = self.env.arguments.iter().any(|ty| !self.inference.variables(ty).is_empty());
        if number.is_none()
            && is_open
            && self.errors.count() == before
            && !self.inference.is_probing()
        {
            self.fail(
                span,
                "this depends on a generic parameter that is yet to be inferred",
                "give it with `::<..>`",
            );
        }
        self.is_tainted |= number.is_none() && !self.inference.is_probing();
        number
    }

    pub(super) fn options(mut self, attribute: &'a tree::KernelAttribute) -> Option<KernelOptions> {
        let group = attribute.group.as_ref().map(|written| {
            let sizes = match &written.kind {
                ExprKind::Array(sizes) => &sizes[..],
                _ => std::slice::from_ref(written),
            };
            if !(1..=3).contains(&sizes.len()) {
                self.fail(
                    written.span,
                    "a group has one to three sizes",
                    "give x, y and z, in order",
                );
            }
            let size = |axis| sizes.get(axis).and_then(|size| self.size(size, "a group size"));
            [0, 1, 2].map(size).map(|size| size.unwrap_or(1))
        });
        self.is_sound().then_some(KernelOptions { group, fast_math: attribute.fast_math })
    }

    /// The body of the current function.
    pub(super) fn function(mut self) -> Option<Body> {
        let (def, arguments) = (self.env.item, self.env.arguments.clone());
        let (function, name) = (self.function_item(def), &self.program.item(def).name);
        let (mut params, mut is_unknown) = (Vec::new(), false);
        for (position, (pattern, written)) in function.params.iter().enumerate() {
            let ty = self.stored_type(written);
            let ty = self.inference.deep(&ty);
            if function.kernel.is_some() {
                self.check_kernel_param(position, &ty, written.span);
            }
            self.has_context |= ty.any(&|ty| matches!(ty, Ty::Context));
            is_unknown |= ty.is_error();
            let place = Expr {
                ty: self.declared(&ty, &function.parameter_name(position), None),
                ..Expr::error(pattern.span)
            };
            params.push(self.irrefutable(
                pattern,
                &place.into(),
                Binding { is_written: true, ..Binding::new(0) },
            ));
        }
        let result = function.result.as_ref().map_or(Ty::unit(), |written| {
            let ty = self.stored_type(written);
            if function.kernel.is_some() && !ty.is_unit() {
                self.fail(written.span, "a kernel returns nothing", "store to a `&mut` buffer");
            }
            self.inference.deep(&ty)
        });
        // A function sees through its own `impl Trait`.
        self.opaque.results.clear();
        let (result, body) = (self.declared(&result, name, Some(0)), function.body.as_ref()?);
        self.cursor.result = Some(result.clone());
        if function.kernel.is_some() {
            self.require_bounds(def, &arguments, name.span);
            self.find_work_items(body, is_unknown);
        }
        if let Some(tail) = body.tail.as_ref().filter(|_| self.is_option(&result)) {
            self.note_optional(tail);
        }
        let value = self.block(body);
        let value = self.coerce(value, &result);
        self.finish(params, value)
    }

    /// A kernel without a context gets them from its `#[parallel]` loops. `is_unknown` if one of its
    /// parameters has an error, and so may have been meant for a context.
    fn find_work_items(&mut self, body: &tree::Block, is_unknown: bool) {
        if self.has_context {
            return;
        }
        self.parallel = Parallel::before_nest(body);
        if self.parallel.nest.is_none() && !is_unknown {
            let name = &self.program.item(self.env.item).name;
            let help = "add `kc: KernelContext` as the first parameter, or give the kernel a `#[parallel]` loop";
            self.fail(
                name.span,
                format!("`{}` has no way to tell its work-items apart", name.text),
                help,
            );
        }
    }

    fn check_kernel_param(&mut self, position: usize, ty: &Ty, span: Span) {
        let stored = || self.program.layout(&self.inference.frozen(ty), span)?.memory.clone();
        let help = match ty {
            Ty::Context if position > 0 => "the `KernelContext` comes first",
            Ty::Context | Ty::Error => return,
            Ty::Reference(_, target) => match &**target {
                Ty::Buffer(..) => return,
                _ if let Some(buffer) = ty.as_buffer() => {
                    self.must_store(&buffer, span);
                    return;
                }
                Ty::Slice(_) => "a buffer has four axes at most",
                _ => "take it by value, or in a buffer",
            },
            Ty::Tuple(_) => "take its parts one by one, or as a struct",
            _ => match stored() {
                Some(stored) if stored.is_plain() => return,
                Some(_) => "take a buffer, and use `Fragment::load`",
                None => "an argument is a buffer, or is made of numbers and vectors",
            },
        };
        self.fail(span, format!("a kernel cannot take `{}` here", self.show(ty)), help);
    }
}
