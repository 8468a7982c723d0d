//! Checks items, and keeps what other items need to know of them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::print::is_keyword;
use trilby_ir::{Constant, KernelOptions, Name, Scalar, Span, Table, Type, limits as ir_limits};

use super::Checker;
use super::parallel::Parallel;
use super::types::is_built_in;
use crate::kir::errors::Errors;
use crate::kir::evaluate::evaluate;
use crate::kir::export::{Export, Exported, Member};
use crate::kir::hygiene::Hygiene;
use crate::kir::limits;
use crate::kir::syntax::tree::{self, ExprKind, Ident, Item, ItemKind, Number, PatternKind};
use crate::kir::ty::{Inference, Ty};
use crate::kir::typed::{Body, Expr};

/// The items of a file. Each is known by name from the start, and as an error until it is checked.
#[derive(Default)]
pub(crate) struct Globals<'a> {
    pub(super) hygiene: Hygiene<'a>,
    pub(super) types: FxHashMap<Name, Ty>,
    pub(super) constants: FxHashMap<Name, Value>,
    pub(super) functions: FxHashMap<Name, Option<Signature>>,
    /// How deeply arrays and structs nest in each struct.
    struct_depths: FxHashMap<Name, usize>,
    constant_bytes: u64,
}

pub(super) enum Value {
    Scalar(Constant),
    /// With where it is declared.
    Table(Arc<Table>, Span),
    Error,
}

pub(super) struct Signature {
    pub(super) name: Ident,
    pub(super) is_kernel: bool,
    pub(super) params: Vec<(Ident, Ty)>,
    pub(super) result: Ty,
    /// For each parameter, whether the result may be a view of it.
    pub(super) lends: Vec<bool>,
}

impl<'a> Globals<'a> {
    pub(crate) fn new(hygiene: Hygiene<'a>) -> Globals<'a> {
        Globals { hygiene, ..Globals::default() }
    }

    pub(crate) fn announce(&mut self, item: &Item) {
        let (name, kind) = (&item.name.text, &item.kind);
        if matches!(kind, ItemKind::Alias(_) | ItemKind::Struct(_) | ItemKind::Error) {
            self.types.insert(name.clone(), Ty::Error);
        }
        if matches!(kind, ItemKind::Constant(..) | ItemKind::Error) {
            self.constants.insert(name.clone(), Value::Error);
        }
        if matches!(kind, ItemKind::Function(_) | ItemKind::Error) {
            self.functions.insert(name.clone(), None);
        }
    }

    /// What a host program sees of `item`, once it is checked.
    pub(crate) fn export(&self, item: &Item) -> Option<Export> {
        let name = &item.name.text;
        let resolve = |ty: &Ty| Inference::default().resolve(ty);
        let member = |name: &Ident, docs: &str, ty| Member {
            name: name.text.clone(),
            docs: docs.into(),
            ty,
        };
        let kind = match &item.kind {
            ItemKind::Alias(_) => {
                Exported::Alias(resolve(&self.types[name]).filter(Type::is_plain)?)
            }
            ItemKind::Constant(..) => match self.constants[name] {
                Value::Scalar(constant) => Exported::Constant(constant),
                _ => return None,
            },
            ItemKind::Struct(fields) => {
                let whole = resolve(&self.types[name]);
                let ty = |index| Some(whole.as_ref()?.member(index)?.0);
                let fields = fields
                    .iter()
                    .zip(0..)
                    .map(|(field, at)| member(&field.name, &field.docs, ty(at)));
                Exported::Struct { fields: fields.collect(), derives: item.derives.clone() }
            }
            ItemKind::Function(function) if function.kernel.is_some() => {
                let params = self.functions[name].as_ref()?.params.iter();
                let params = params.filter(|(_, ty)| !matches!(ty, Ty::Context));
                Exported::Kernel(params.map(|(name, ty)| member(name, "", resolve(ty))).collect())
            }
            _ => return None,
        };
        Some(Export { name: name.clone(), span: item.name.span, docs: item.docs.clone(), kind })
    }

    fn depth(&self, ty: &Type) -> usize {
        match ty {
            Type::Array(element, _) => 1 + self.depth(element),
            Type::Struct(layout) => self.struct_depths[layout.name()],
            _ => 0,
        }
    }
}

/// Checks all of an item but a function's body. `is_defined` if `--define` gave its value.
pub(crate) fn declare(item: &Item, is_defined: bool, globals: &mut Globals, errors: &mut Errors) {
    let (name, mut checker) = (&item.name, Checker::new(globals, errors));
    match &item.kind {
        ItemKind::Alias(_) | ItemKind::Struct(_)
            if is_built_in(&name.text) || is_keyword(&name.text) =>
        {
            let message = format!("`{}` is a word of the language", name.text);
            checker.fail(name.span, message, "choose another name");
        }
        ItemKind::Alias(ty) => {
            let ty = checker.any_type(ty);
            globals.types.insert(name.text.clone(), ty);
        }
        ItemKind::Struct(fields) => {
            if let Some((ty, depth)) = checker.structure(name, fields) {
                globals.types.insert(name.text.clone(), (&ty).into());
                globals.struct_depths.insert(name.text.clone(), depth);
            }
        }
        ItemKind::Constant(ty, value) => {
            let Some((ty, bytes)) = checker.constant_item(ty, value, is_defined) else { return };
            globals.constant_bytes += ty.size();
            let value = match ty {
                Type::Scalar(scalar) => Value::Scalar(Constant::read(scalar, &bytes)),
                _ => Value::Table(Table { name: name.text.clone(), ty, bytes }.into(), name.span),
            };
            globals.constants.insert(name.text.clone(), value);
        }
        ItemKind::Function(function) => {
            let signature = checker.signature(name, function);
            globals.functions.insert(name.text.clone(), Some(signature));
        }
        ItemKind::Error => {}
    }
}

/// Checks the body of a declared function. A kernel also gives its options.
pub(crate) fn function(
    name: &Ident,
    function: &tree::Function,
    globals: &mut Globals,
    errors: &mut Errors,
) -> (Body, Option<KernelOptions>) {
    let signature = globals.functions[&name.text].as_ref().expect("the function is declared");
    let mut checker = Checker::new(globals, errors);
    let options = function.kernel.as_ref().map(|attribute| checker.options(attribute));
    let body = checker.body(signature, function);
    let reaches = body.inference.loans.reaching(&body.result.loans().collect::<Vec<_>>());
    let lends = body.params.iter().map(|(_, ty, _)| ty.loans().any(&reaches)).collect();
    if let Some(Some(signature)) = globals.functions.get_mut(&name.text) {
        signature.lends = lends;
    }
    (body, options)
}

impl Checker<'_> {
    /// The type, and how deeply it nests.
    fn structure(&mut self, name: &Ident, fields: &[tree::Field]) -> Option<(Type, usize)> {
        let (mut names, mut resolved) = (FxHashSet::default(), Vec::new());
        for tree::Field { name: field, ty, .. } in fields {
            if !names.insert(&field.text) {
                let message = format!("two fields are called `{}`", field.text);
                self.fail(field.span, message, "rename or remove one");
            }
            let ty = self.plain_type(ty, "a struct");
            resolved.extend(self.inference.resolve(&ty).map(|ty| (field.text.clone(), ty)));
        }
        let depth = 1 + resolved.iter().map(|(_, ty)| self.globals.depth(ty)).max()?;
        let ty = Type::structure(&name.text, resolved);
        let excess = [
            (fields.len() as u64, limits::FIELDS as u64, "fields"),
            (ty.size(), ir_limits::PRIVATE_BYTES, "bytes"),
            (depth as u64, limits::TYPE_DEPTH as u64, "levels of structs and arrays"),
        ];
        if let Some((_, limit, unit)) = excess.iter().find(|(count, limit, _)| count > limit) {
            let message = format!("`{}` has more than the limit of {limit} {unit}", name.text);
            self.fail(name.span, message, "keep some of it in a buffer of its own");
        }
        self.is_sound().then_some((ty, depth))
    }

    fn constant_item(
        mut self,
        written: &tree::Type,
        value: &tree::Expr,
        is_defined: bool,
    ) -> Option<(Type, Vec<u8>)> {
        let ty = self.plain_type(written, "a constant");
        let size = self.inference.resolve(&ty).map_or(0, |ty| ty.size());
        if self.globals.constant_bytes.saturating_add(size) > limits::TABLE_BYTES {
            let limit = limits::TABLE_BYTES >> 20;
            let message = format!("the constants are larger than the limit of {limit} MiB");
            self.fail(written.span, message, "pass large data to the kernel in a buffer");
        }
        let value = match (&value.kind, self.inference.scalar(&ty)) {
            // On a command line, `SCALE=2` is a natural way to give a float.
            (&ExprKind::Number(Number::Int(whole), None), Some(to))
                if is_defined && to.is_float() =>
            {
                self.number(Number::Float(whole.to_string().into()), None, value.span)
            }
            _ => self.value(value),
        };
        self.expect(&value, &ty);
        self.evaluate(value)
    }

    fn evaluate(mut self, value: Expr) -> Option<(Type, Vec<u8>)> {
        let body = self.finish(Vec::new(), value);
        self.is_sound().then_some(())?;
        let bytes = evaluate(&body).map_err(|found| self.errors.push(found)).ok()?;
        Some((body.inference.resolve(&body.result)?, bytes))
    }

    /// The value of a constant expression that gives `what`, from 1 to the greatest length.
    pub(super) fn size(&mut self, expr: &tree::Expr, what: &str) -> Option<u32> {
        let mut inner = Checker::new(self.globals, self.errors);
        inner.surrounding = self.surrounding.or(Some(&self.names));
        let value = inner.integer(expr, what);
        let Some((ty, bytes)) = inner.evaluate(value) else {
            self.is_tainted = true;
            return None;
        };
        let size = Constant::read(ty.as_scalar().unwrap_or(Scalar::U8), &bytes).as_int();
        if !(1..=ir_limits::LENGTH.into()).contains(&size) {
            let help = format!("it must be from 1 to {}", ir_limits::LENGTH);
            self.fail(expr.span, format!("{what} cannot be {size}"), help);
            return None;
        }
        Some(size as u32)
    }

    fn options(&mut self, attribute: &tree::KernelAttribute) -> KernelOptions {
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
        KernelOptions { group, fast_math: attribute.fast_math }
    }

    fn signature(&mut self, name: &Ident, function: &tree::Function) -> Signature {
        let (is_kernel, mut params) = (function.kernel.is_some(), Vec::new());
        for (position, (pattern, written)) in function.params.iter().enumerate() {
            let text = match &pattern.kind {
                PatternKind::Name(name, _) => name.clone(),
                _ => format!("_{position}").into(),
            };
            let ty = self.value_type(written);
            if is_kernel {
                self.check_kernel_param(position, &ty, written.span);
            }
            params.push((Ident { text, span: pattern.span }, ty));
        }
        let result = function.result.as_ref().map_or(Ty::unit(), |written| {
            let ty = self.value_type(written);
            if is_kernel && !ty.is_unit() {
                self.fail(written.span, "a kernel returns nothing", "store to a `&mut` buffer");
            }
            ty
        });

        Signature { name: name.clone(), is_kernel, params, result, lends: Vec::new() }
    }

    fn check_kernel_param(&mut self, position: usize, ty: &Ty, span: Span) {
        let help = match ty {
            Ty::Context if position > 0 => "the `KernelContext` comes first",
            Ty::Reference(_, target) if target.element().is_some() => {
                "take a buffer, such as `&Array<f32>`, and call `.array_view()` on it"
            }
            Ty::Reference(_, target) if target.is_data() => "take it by value, or in a buffer",
            _ if ty.holds_fragments() => "take a buffer, and use `Fragment::load`",
            Ty::Tuple(_) => "take its parts one by one, or as a struct",
            _ => return,
        };
        self.fail(span, format!("a kernel cannot take `{}` here", self.show(ty)), help);
    }

    fn body(mut self, signature: &Signature, function: &tree::Function) -> Body {
        let mut params = Vec::new();
        for ((pattern, _), (name, ty)) in function.params.iter().zip(&signature.params) {
            self.has_context |= ty.leaves().iter().any(|leaf| matches!(leaf, Ty::Context));
            let ty = self.declared(ty, name, None);
            params.push((
                name.text.clone(),
                ty.clone(),
                self.bind_from(0, pattern, &ty, true, None),
            ));
        }
        let result = self.declared(&signature.result, &signature.name, Some(0));
        self.result = Some(result.clone());
        let is_unknown = signature.params.iter().any(|(_, ty)| ty.is_error());
        if signature.is_kernel && !self.has_context {
            self.parallel = Parallel::before_nest(&function.body);
            if self.parallel.nest.is_none() && !is_unknown {
                let help = "add `kc: KernelContext` as the first parameter, or give the kernel \
                            a `#[parallel]` loop";
                let message =
                    format!("`{}` has no way to tell its work-items apart", signature.name.text);
                self.fail(signature.name.span, message, help);
            }
        }
        let value = self.block(&function.body);
        self.expect(&value, &result);

        self.finish(params, value)
    }
}
