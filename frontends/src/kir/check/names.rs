//! Resolves paths that stand for values: locals, constants, and `f32::MAX` with its like.

use std::f64::consts;

use trilby_ir::{Constant, Diagnostic, Mutability, Scalar, Span};

use super::hints;
use super::items::Value;
use super::{Checker, Names};
use crate::kir::errors::{error, listed};
use crate::kir::loans::{Cause, Facts, Reason};
use crate::kir::syntax::tree::{Ident, Path};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, LocalKind, PlaceExpr, Root};

macro_rules! named {
    ($($name:ident)*) => { &[$((stringify!($name), consts::$name)),*] };
}

/// What `std::f32::consts` holds.
const MATHEMATICAL: &[(&str, f64)] = named! {
    E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6
    FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU
};

/// The constants such as `MAX` that `ty` has.
fn associated(ty: Scalar) -> Vec<(&'static str, Constant)> {
    let mantissa = match ty {
        Scalar::Bool => return Vec::new(),
        Scalar::F8E5M2 => 2,
        Scalar::F8E4M3 => 3,
        Scalar::BF16 => 7,
        Scalar::F16 => 10,
        Scalar::F32 => 23,
        Scalar::F64 => 52,
        _ => {
            let [least, most] = <[i128; 2]>::from(ty.range()).map(|end| Constant::int(ty, end));
            return vec![("MIN", least), ("MAX", most), ("BITS", ty.bits().into())];
        }
    };
    let (bits, sign) = (|bits| Constant::from_bits(ty, bits), 1 << (ty.bits() - 1));
    // One format has no infinity, and spends only its last code on NaN.
    let has_infinity = ty != Scalar::F8E4M3;
    let beyond = if has_infinity { sign - (1 << mantissa) } else { sign - 1 };
    let mut constants = vec![
        ("MIN", bits(sign | (beyond - 1))),
        ("MAX", bits(beyond - 1)),
        ("MIN_POSITIVE", bits(1 << mantissa)),
        ("EPSILON", Constant::float(ty, 1.0 / (1u64 << mantissa) as f64)),
        ("NAN", Constant::float(ty, f64::NAN)),
    ];
    if has_infinity {
        constants.extend([("INFINITY", bits(beyond)), ("NEG_INFINITY", bits(sign | beyond))]);
    }
    constants
}

/// The segments of `path` after any `std::`.
pub(super) fn without_crate(path: &Path) -> &[Ident] {
    match &path.segments[..] {
        [first, rest @ ..] if rest.len() > 1 && matches!(&*first.text, "std" | "core") => rest,
        all => all,
    }
}

/// The error for a variable or a label that could be any of `rivals`.
pub(super) fn clash(name: &Ident, rivals: impl Iterator<Item = Span>) -> Diagnostic {
    let message =
        format!("`{}` is declared by several macros, and by none that wrote this", name.text);
    let found =
        error(name.span, message, "rename one, or pass the name to the macro that declares it");
    rivals.fold(found, |found, rival| found.with_label(rival, "it could be this one"))
}

impl Checker<'_> {
    pub(super) fn path(&mut self, path: &Path, span: Span) -> Expr {
        let (owner, name, is_mathematical) = match without_crate(path) {
            _ if !path.generics.is_empty() => {
                return self.fail(span, "a value takes no `::<..>`", "is a call's `()` missing?");
            }
            [name] => return self.name(name),
            [owner, name] => (owner, name, false),
            [owner, module, name] if &*module.text == "consts" => (owner, name, true),
            _ => return self.foreign_path(path, span),
        };
        if self.is_foreign(owner) {
            return self.foreign_path(path, span);
        }
        let constants = match self.named_type(owner, &[], owner.span) {
            Ty::Error => return Expr::error(span),
            Ty::Scalar(ty) if !is_mathematical => associated(ty),
            Ty::Scalar(ty) if ty.is_float() => MATHEMATICAL
                .iter()
                .map(|&(name, value)| (name, Constant::float(ty, value)))
                .collect(),
            _ => return self.foreign_path(path, span),
        };
        if let Some(&(_, constant)) = constants.iter().find(|(known, _)| **known == *name.text) {
            return Expr::constant(constant, span);
        }
        let names = || constants.iter().map(|(name, _)| name);
        let help = match self.errors.correct(&name.text, names()) {
            _ if MATHEMATICAL.iter().any(|(known, _)| **known == *name.text) => {
                format!("write `std::f32::consts::{}`, or the same with `f64`", name.text)
            }
            Some(nearest) => nearest,
            None if constants.is_empty() => "write `true` or `false`".into(),
            None => format!("there are {}", listed(names())),
        };
        self.fail(name.span, format!("`{}` has no constant `{}`", owner.text, name.text), help)
    }

    /// Whether the `owner` in `owner::name` is a module or a trait, and not a type or an attempt at one.
    pub(super) fn is_foreign(&self, owner: &Ident) -> bool {
        let is_type =
            self.find_type(&owner.text).is_some() || hints::for_type(&owner.text).is_some();
        let is_module =
            owner.text.starts_with(char::is_lowercase) && self.nearest_type(&owner.text).is_none();
        !is_type && (is_module || hints::is_trait(&owner.text))
    }

    pub(super) fn foreign_path(&mut self, path: &Path, span: Span) -> Expr {
        let segments: Vec<&str> = path.segments.iter().map(|segment| &*segment.text).collect();
        let construct = format!("path `{}`", segments.join("::"));
        self.errors.unsupported(span, &construct, &hints::for_path(&segments));
        Expr::error(span)
    }

    /// Reports `Some`, or one of its like.
    pub(super) fn refuse_variant(&mut self, name: &Ident) -> Expr {
        self.errors.unsupported(name.span, &format!("`{}`", name.text), hints::NO_ENUMS);
        Expr::error(name.span)
    }

    /// The innermost of `names` that is called `name` and is from the same macro expansion.
    pub(super) fn own_local(&self, names: &Names, name: &Ident) -> Option<usize> {
        let context = self.globals.hygiene.context(name.span);
        Some(names.get(&name.text)?.iter().rfind(|(_, declared)| *declared == context)?.0)
    }

    /// The local that `name` means.
    pub(super) fn find_local(&self, name: &Ident) -> Option<usize> {
        self.find_among(&self.names, name)
    }

    /// Where Rust would find nothing, a macro's argument may use the macro's variables, such as
    /// its context, provided that only one can be meant.
    fn find_among(&self, names: &Names, name: &Ident) -> Option<usize> {
        self.own_local(names, name).or_else(|| {
            let (&(innermost, context), outer) = names.get(&name.text)?.split_last()?;
            let is_clear = outer.iter().all(|&(_, other)| other == context);
            (is_clear && !self.globals.constants.contains_key(&name.text)).then_some(innermost)
        })
    }

    /// The whole of a local's variable.
    pub(super) fn variable(&self, local: usize, span: Span) -> PlaceExpr {
        PlaceExpr {
            root: Root::Local(local),
            steps: Vec::new(),
            ty: self.locals[local].ty.clone(),
            span,
        }
    }

    fn name(&mut self, name: &Ident) -> Expr {
        match self.find_local(name) {
            Some(local) => self.local(local, name.span),
            None => self.constant(name),
        }
    }

    fn local(&mut self, index: usize, span: Span) -> Expr {
        self.parallel.note_use(index);
        let local = &self.locals[index];
        if !self.flow.may_lack(index) {
            let variable = self.variable(index, span).into();
            return if local.kind == LocalKind::Proxy {
                self.followed(variable).into()
            } else {
                variable
            };
        }
        let message = format!("`{}` may have no value here", local.name);
        let found = error(span, message, "assign it on every path to here");
        self.errors.push(found.with_label(local.span, "it is declared here"));
        Expr::error(span)
    }

    /// The `const` called `name`.
    pub(super) fn constant(&mut self, name: &Ident) -> Expr {
        let (text, span) = (&name.text, name.span);
        if self.surrounding.is_some_and(|names| self.find_among(names, name).is_some()) {
            let message = format!("`{text}` is a variable, but a constant is needed here");
            return self.fail(span, message, "declare it with `const`, outside the function");
        }
        match self.globals.constants.get(text) {
            Some(&Value::Scalar(constant)) => Expr::constant(constant, span),
            Some(&Value::Table(ref table, declared)) => {
                let cause = Cause { name: text.clone(), span: declared, reason: Reason::Constant };
                let facts = Facts { read_only: Some(cause), ..Facts::default() };
                let loan = self.inference.loans.add(Mutability::ReadOnly, facts);
                let ty = Ty::Reference(loan, Ty::from(&table.ty).into());
                self.followed(Expr::new(Kind::Table(table.clone()), ty, span)).into()
            }
            Some(Value::Error) => self.tainted(span),
            None if self.globals.functions.contains_key(text) => {
                self.fail(span, format!("the function `{text}` is not a value"), "call it")
            }
            None if let Some(rivals) = self.names.get(text).filter(|found| found.len() > 1) => {
                let rivals = rivals.iter().map(|&(local, _)| self.locals[local].span);
                self.errors.push(clash(name, rivals));
                Expr::error(span)
            }
            None if hints::is_variant(text) => self.refuse_variant(name),
            None => {
                let locals = self.visible.iter().map(|&local| &self.locals[local].name);
                let help = self.errors.suggest(text, locals.chain(self.globals.constants.keys()));
                let help = help.unwrap_or("declare it with `let` or `const`".into());
                self.fail(span, format!("cannot find `{text}` in this scope"), help)
            }
        }
    }
}
