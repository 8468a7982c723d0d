//! Writes the `impl`s that a `#[derive]` asks for, as text, and reads them like any other.
//!
//! Every type is `Clone`, `Copy`, `Debug` and `Eq` as it is. Other names are for the host alone.

use syn::spanned::Spanned;

use super::Reader;
use super::tree::{Item, ItemKind};

/// Tuples have these traits up to this many parts.
pub(crate) const TUPLE_PARTS: usize = 6;
const TRAITS: [&str; 4] = ["PartialEq", "PartialOrd", "Ord", "Default"];

/// A type, as far as its derived `impl`s need to know it.
struct Shape {
    /// The text between `impl` and the trait, and that after `for`.
    header: [String; 2],
    /// Each variant's path and the names of its fields. A tuple has no path.
    variants: Vec<(Option<String>, Vec<String>)>,
    default: Option<usize>,
    has_discriminants: bool,
}

/// The text of the `impl`s for tuples.
pub(crate) fn for_tuples() -> String {
    let shape = |count| {
        let params: String = (0..count).map(|number| format!("T{number},")).collect();
        let variants = vec![(None, (0..count).map(|number| number.to_string()).collect())];
        let header = [format!("<{params}>"), format!("({params})")];
        Shape { header, variants, default: Some(0), has_discriminants: false }
    };
    let shapes = (0..=TUPLE_PARTS).map(shape);
    shapes.flat_map(|shape| TRAITS.map(|name| shape.implement(name))).flatten().collect()
}

impl Reader<'_> {
    /// The `impl`s for the struct or enum `written`, which has been read as `item`.
    pub(super) fn derived(&mut self, written: &syn::Item, item: &Item) -> Vec<Item> {
        let mut impls = Vec::new();
        for (path, span) in &item.derives {
            let name = path.rsplit("::").next().unwrap_or_default().trim();
            let Some(shape) = Shape::of(written, item).filter(|_| TRAITS.contains(&name)) else {
                continue;
            };
            let Some(text) = shape.implement(name) else {
                let message = format!("`{}` has no default variant", item.name.text);
                self.errors.add(*span, message, "write `#[default]` before one that has no fields");
                continue;
            };
            let outer = self.fixed.replace(*span);
            match self.parse(&text) {
                Ok(parsed) => impls.push(self.implementation(&parsed, true)),
                Err(found) => self.errors.push(found),
            }
            self.fixed = outer;
        }
        impls
    }
}

impl Shape {
    fn of(written: &syn::Item, item: &Item) -> Option<Shape> {
        let ItemKind::Adt(adt) = &item.kind else { return None };
        let (generics, default) = match written {
            syn::Item::Enum(it) => (&it.generics, adt.variants.iter().position(|it| it.is_default)),
            syn::Item::Struct(it) => (&it.generics, Some(0)),
            _ => return None,
        };
        let (mut params, mut arguments) = (String::new(), String::new());
        for param in &generics.params {
            let (declared, name) = match param {
                syn::GenericParam::Lifetime(_) => continue,
                syn::GenericParam::Type(it) => (it.ident.to_string(), &it.ident),
                syn::GenericParam::Const(it) => {
                    (format!("const {}: {}", it.ident, it.ty.span().source_text()?), &it.ident)
                }
            };
            params += &format!("{declared},");
            arguments += &format!("{name},");
        }
        let variants = adt.variants.iter().map(|variant| {
            let own =
                if adt.is_enum { format!("::{}", raw(&variant.name.text)) } else { "".into() };
            let fields = variant.fields.iter().map(|field| raw(&field.name.text));
            (Some(format!("Self{own}")), fields.collect())
        });
        Some(Shape {
            header: [format!("<{params}>"), format!("{}<{arguments}>", raw(&item.name.text))],
            variants: variants.collect(),
            default,
            has_discriminants: adt.is_enum,
        })
    }

    fn implement(&self, name: &str) -> Option<String> {
        const EQUAL: &str = "std::cmp::Ordering::Equal";
        let ordered = |method: &str, result: &str, equal: &str| {
            let step = format!(
                "match std::cmp::{name}::{method}(#a, #b) {{ {equal} => {{}} order => return order }}"
            );
            let others = format!("_discriminant(*self).{method}(&_discriminant(*other))");
            let body = self.pairwise("", &step, equal, &others);
            format!("fn {method}(&self, other: &Self) -> {result} {{ {body} }}")
        };
        let (module, method) = match name {
            "PartialEq" => {
                let others = "_discriminant(*self) == _discriminant(*other)";
                let body = self.pairwise(
                    "let mut same = true;",
                    "same = same && #a == #b;",
                    "same",
                    others,
                );
                ("cmp", format!("fn eq(&self, other: &Self) -> bool {{ {body} }}"))
            }
            "PartialOrd" => {
                let result = "std::option::Option<std::cmp::Ordering>";
                (
                    "cmp",
                    ordered("partial_cmp", result, &format!("std::option::Option::Some({EQUAL})")),
                )
            }
            "Ord" => ("cmp", ordered("cmp", "std::cmp::Ordering", EQUAL)),
            _ => {
                let value =
                    self.variant(self.default?, |_| "std::default::Default::default()".into());
                ("default", format!("fn default() -> Self {{ {value} }}"))
            }
        };
        let [params, target] = &self.header;
        Some(format!("impl{params} std::{module}::{name} for {target} {{ {method} }}\n"))
    }

    /// A `match` on `self` and `other`. If they are one variant, it runs `start`, runs `step` on each
    /// pair of fields, and gives `end`. If not, or if that has no fields, it gives `others`.
    fn pairwise(&self, start: &str, step: &str, end: &str, others: &str) -> String {
        let mut arms = String::new();
        for (index, (_, fields)) in self.variants.iter().enumerate() {
            if fields.is_empty() && self.has_discriminants {
                continue;
            }
            let [ours, theirs] =
                ["a", "b"].map(|side| self.variant(index, |at| format!("_{side}{at}")));
            let on_field =
                |at| step.replace("#a", &format!("_a{at}")).replace("#b", &format!("_b{at}"));
            let steps: String = (0..fields.len()).map(on_field).collect();
            arms += &format!("({ours}, {theirs}) => {{ {start} {steps} {end} }}");
        }
        if self.has_discriminants {
            arms += &format!("_ => {others}");
        }
        format!("match (self, other) {{ {arms} }}")
    }

    /// A pattern or a value of variant `index`, with the text that `field` gives for each field.
    fn variant(&self, index: usize, field: impl Fn(usize) -> String) -> String {
        let (path, names) = &self.variants[index];
        let label = |name| if path.is_some() { format!("{name}: ") } else { String::new() };
        let fields =
            names.iter().enumerate().map(|(at, name)| format!("{}{},", label(name), field(at)));
        let fields: String = fields.collect();
        path.as_ref().map_or_else(|| format!("({fields})"), |path| format!("{path} {{ {fields} }}"))
    }
}

fn raw(name: &str) -> String {
    if trilby_ir::print::is_keyword(name) { format!("r#{name}") } else { name.into() }
}
