//! The types of a program, with random structs and enums among them.

use std::fmt::{self, Display};
use std::rc::Rc;

use fastrand::Rng;

use super::{INTEGERS, pick};

#[derive(Clone, PartialEq)]
pub(super) enum Ty {
    Bool,
    Int(&'static str),
    Pair(Rc<[Ty; 2]>),
    Array(Rc<Ty>, usize),
    /// A struct or an enum, by its name with its arguments.
    Named(String, Rc<[Variant]>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Variant {
    pub(super) path: String,
    /// Their names are numbers if they are written in round brackets.
    pub(super) fields: Vec<(String, Ty)>,
}

impl Variant {
    fn new(path: &str, fields: &[(&str, &Ty)]) -> Variant {
        let fields = fields.iter().map(|&(name, ty)| (name.into(), ty.clone())).collect();
        Variant { path: path.into(), fields }
    }

    pub(super) fn is_tuple(&self) -> bool {
        self.fields.first().is_some_and(|field| field.0 == "0")
    }

    /// As a declaration, an expression or a pattern, with `part` for each field. `None` ends it with `..`.
    pub(super) fn written(&self, mut part: impl FnMut(&str, &Ty) -> Option<String>) -> String {
        let label = |name: &str| if self.is_tuple() { String::new() } else { format!("{name}: ") };
        let mut parts: Vec<_> = self
            .fields
            .iter()
            .map_while(|(name, ty)| Some(label(name) + &part(name, ty)?))
            .collect();
        if parts.len() < self.fields.len() {
            parts.push("..".into());
        }
        match parts.join(", ") {
            _ if self.fields.is_empty() => self.path.clone(),
            parts if self.is_tuple() => format!("{}({parts})", self.path),
            parts => format!("{} {{ {parts} }}", self.path),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Bool => write!(f, "bool"),
            Ty::Int(name) => write!(f, "{name}"),
            Ty::Pair(parts) => write!(f, "({}, {})", parts[0], parts[1]),
            Ty::Array(element, length) => write!(f, "[{element}; {length}]"),
            Ty::Named(name, _) => write!(f, "{name}"),
        }
    }
}

impl Ty {
    pub(super) const I32: Ty = Ty::Int("i32");

    pub(super) fn option(&self) -> Ty {
        let none = format!("None::<{self}>");
        let variants = [Variant::new("Some", &[("0", self)]), Variant::new(&none, &[])];
        Ty::Named(format!("Option<{self}>"), variants.into())
    }

    /// One that may have those in `declared` as parts.
    pub(super) fn random(rng: &mut Rng, declared: &[Ty], depth: u8) -> Ty {
        let choice = rng.u8(..if depth == 0 { 6 } else { 12 });
        let mut part = || Ty::random(rng, declared, depth - 1);
        match choice {
            0 => Ty::Bool,
            1..4 if !declared.is_empty() => pick(rng, declared),
            1..6 => Ty::Int(pick(rng, &INTEGERS)),
            6 | 7 => Ty::Pair([part(), part()].into()),
            8 => Ty::Array(part().into(), rng.usize(1..4)),
            9 => {
                let (a, b) = (part(), part());
                let path = |variant| format!("Either::<{a}, {b}>::{variant}");
                let variants = [
                    Variant::new(&path("Left"), &[("0", &a)]),
                    Variant::new(&path("Right"), &[("value", &b)]),
                    Variant::new(&path("Neither"), &[]),
                ];
                Ty::Named(format!("Either<{a}, {b}>"), variants.into())
            }
            _ => part().option(),
        }
    }

    /// A new struct or enum, and its items.
    pub(super) fn declare(rng: &mut Rng, declared: &[Ty]) -> (Ty, String) {
        let (name, count) = (format!("T{}", declared.len()), rng.usize(1..5));
        let mut variant = |number| {
            let prefix = pick(rng, &["", "f"]);
            let fields = (0..rng.usize(usize::from(count == 1)..3)).map(|at| {
                let depth = u8::from(rng.u8(..3) == 0);
                (format!("{prefix}{at}"), Ty::random(rng, declared, depth))
            });
            let path = if count == 1 { name.clone() } else { format!("{name}::V{number}") };
            Variant { path, fields: fields.collect() }
        };
        let variants: Rc<[Variant]> = (0..count).map(&mut variant).collect();
        let parts = variants.iter().map(|it| it.written(|_, ty| Some(ty.to_string())));
        let item = match parts.collect::<Vec<_>>().join(", ") {
            text if count == 1 && variants[0].is_tuple() => format!("struct {text};"),
            text if count == 1 => format!("struct {text}"),
            text => {
                let repr = pick(rng, &["", "", "#[repr(u8)] ", "#[repr(i64)] "]);
                format!("{repr}enum {name} {{ {} }}", text.replace(&format!("{name}::"), ""))
            }
        };
        let arm = |(number, variant): (usize, &Variant)| {
            let key = |all, (name, _): &(String, Ty)| format!("mix({all}, x{name}.key())");
            let key = variant.fields.iter().fold(number.to_string(), key);
            format!("{} => {key}, ", variant.written(|name, _| Some(format!("x{name}"))))
        };
        let arms: String = variants.iter().enumerate().map(arm).collect();
        let items = format!(
            "#[derive(Clone, Copy, PartialEq, PartialOrd)] {item}
impl Key for {name} {{ fn key(&self) -> i32 {{ match self {{ {arms}}} }} }}\n"
        );
        (Ty::Named(name, variants), items)
    }
}
