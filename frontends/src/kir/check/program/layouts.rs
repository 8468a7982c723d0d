//! Finds the layout of each type, and holds types to the limits.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::print::is_keyword;
use trilby_ir::{Name, Scalar, Span, Type, limits as ir_limits};

use super::{Key, Memo, Program, remembered};
use crate::kir::inference::Inference;
use crate::kir::layout::{Layout, Variant};
use crate::kir::limits;
use crate::kir::resolve::{Def, is_built_in};
use crate::kir::syntax::tree::Style;
use crate::kir::ty::Ty;

#[derive(Default)]
pub(super) struct Layouts {
    known: Memo<Ty, Rc<Layout>>,
    /// How many structs of the IR have asked for each name.
    names: RefCell<FxHashMap<String, usize>>,
}

impl<'a> Program<'a> {
    /// The layout of the frozen `ty`, which is used at `span`.
    pub(crate) fn layout(&'a self, ty: &Ty, span: Span) -> Option<Rc<Layout>> {
        remembered(&self.layouts.known, ty, || {
            let layout = self.lay_out(ty, span)?;
            let (count, limit, unit) = match layout.depth > limits::TYPE_DEPTH {
                true => (layout.depth, limits::TYPE_DEPTH, "levels of structs and arrays"),
                false => (layout.leaves.len(), limits::TYPE_PARTS, "parts"),
            };
            // A flat tuple takes no more room than its text.
            let is_flat = matches!(ty, Ty::Tuple(parts) if parts.len() == count);
            (is_flat || self.is_within(ty, span, count as u64, limit as u64, unit))
                .then(|| layout.into())
        })
    }

    fn is_within(&self, ty: &Ty, span: Span, count: u64, limit: u64, unit: &str) -> bool {
        if count > limit {
            let shown = Inference::default().show(ty);
            let message = format!("`{shown}` has more than the limit of {limit} {unit}");
            self.errors.add(span, message, "keep some of it in a buffer of its own");
        }
        count <= limit
    }

    fn lay_out(&'a self, ty: &Ty, span: Span) -> Option<Layout> {
        let inner = |ty| self.layout(ty, span);
        let held = |element, holder| {
            let layout = inner(element)?;
            let stored =
                if holder == "a view" { layout.as_element() } else { layout.memory.clone() };
            if stored.is_none() {
                let message =
                    format!("{holder} cannot hold `{}`", Inference::default().show(element));
                self.errors.add(
                    span,
                    message,
                    "it can hold numbers and vectors, and what is made of them",
                );
            }
            Some((stored?, layout))
        };
        Some(match ty {
            &Ty::Scalar(scalar) | &Ty::Size(scalar) => Layout::single(scalar.into()),
            &Ty::Vector(lane, count) => Layout::single(Type::Vector(lane, count)),
            Ty::Context => Layout::single(Type::Context),
            Ty::Fragment(lane) => {
                Layout::single(Type::Fragment(inner(lane)?.memory.as_ref()?.as_scalar()?))
            }
            Ty::Array(element, length) => {
                let (&Ty::Constant(length), (stored, layout)) =
                    (&**length, held(element, "an array")?)
                else {
                    return None;
                };
                let length = self.length(length, "an array's length", span)?;
                Layout::sequence(Type::array(stored, length), layout)
            }
            Ty::Slice(element) => {
                let (stored, layout) = held(element, "a view")?;
                Layout::sequence(Type::Slice(stored.into()), layout)
            }
            Ty::Reference(loan, target) if let Ty::Buffer(rank, element) = &**target => {
                let (stored, layout) = held(element, "a buffer")?;
                if !stored.is_plain() {
                    self.errors.add(
                        span,
                        "a buffer cannot hold a fragment",
                        "`store` writes one out as numbers",
                    );
                    return None;
                }
                Layout::sequence(Type::Buffer(loan.mutability, *rank, stored.into()), layout)
            }
            Ty::Reference(loan, target) => Layout::reference(loan.mutability, inner(target)?),
            Ty::Closure(..) => Layout::closure(),
            Ty::Never => Layout::default(),
            Ty::Tuple(parts) => {
                let fields =
                    (0..parts.len()).map(|index| (index.to_string().into(), index)).collect();
                let only =
                    Variant { name: "".into(), style: Style::Numbered, discriminant: 0, fields };
                let members = parts.iter().map(inner).collect::<Option<_>>()?;
                Layout::aggregate(members, vec![only], [false, true], |fields| {
                    self.structure(ty, fields)
                })
            }
            Ty::Adt(def, _, arguments) => {
                let key = (*def, arguments.clone());
                self.enter(&key, span, || self.lay_out_adt(ty, &key))?
            }
            _ => return None,
        })
    }

    /// `size`, if it can be `what`.
    pub(crate) fn length(&self, size: i128, what: &str, span: Span) -> Option<u32> {
        let fits = (1..=ir_limits::LENGTH.into()).contains(&size);
        if !fits {
            let help = format!("it must be from 1 to {}", ir_limits::LENGTH);
            self.errors.add(span, format!("{what} cannot be {size}"), help);
        }
        fits.then_some(size as u32)
    }

    fn lay_out_adt(&'a self, ty: &Ty, key: &Key) -> Option<Layout> {
        let (adt, name) = (self.adt(key.0), &self.item(key.0).name);
        let tag = adt.is_enum.then(|| Rc::new(Layout::single(adt.tag().into())));
        let (mut members, mut variants, mut is_sound) = (Vec::from_iter(tag), Vec::new(), true);
        // The slots of each type. The variants share them, unless that would depend on generic arguments.
        let mut slots: FxHashMap<Ty, Vec<usize>> = FxHashMap::default();
        for (variant, discriminant) in adt.variants.iter().zip(self.discriminants(key.0)?) {
            let (mut taken, mut fields) = (FxHashMap::<Ty, usize>::default(), Vec::new());
            for field in &variant.fields {
                let Some((ty, layout)) = self.checker(key).field_layout(&field.ty) else {
                    is_sound = false;
                    continue;
                };
                let (slots, taken) =
                    (slots.entry(ty.clone()).or_default(), taken.entry(ty).or_default());
                if !key.1.is_empty() {
                    *taken = slots.len();
                }
                if *taken == slots.len() {
                    slots.push(members.len());
                    members.push(layout);
                }
                fields.push((field.name.text.clone(), slots[*taken]));
                *taken += 1;
            }
            variants.push(Variant {
                name: variant.name.text.clone(),
                style: variant.style,
                discriminant,
                fields,
            });
        }
        is_sound.then_some(())?;
        self.is_within(ty, name.span, members.len() as u64, limits::FIELDS as u64, "fields")
            .then_some(())?;
        let layout = Layout::aggregate(
            members,
            variants,
            [adt.is_enum, self.is_in_library(key.0)],
            |fields| self.structure(ty, fields),
        );
        let bytes = layout.memory.as_ref().map_or(0, Type::size);
        self.is_within(ty, name.span, bytes, ir_limits::PRIVATE_BYTES, "bytes").then_some(layout)
    }

    /// The number of each variant: what its text says, or one more than that of the one before.
    pub(crate) fn discriminants(&'a self, def: Def) -> Option<Vec<i128>> {
        let (adt, mut next, mut seen) = (self.adt(def), 0, FxHashSet::default());
        let (tag, mut all) = (adt.tag(), Vec::new());
        if adt.variants.is_empty() {
            self.errors.unsupported(
                self.item(def).name.span,
                "enums without variants",
                "give it one",
            );
            return None;
        }
        for variant in &adt.variants {
            if let Some(written) = &variant.discriminant {
                next = self.checker(&(def, Rc::default())).whole_number(
                    written,
                    "a discriminant",
                    &adt.repr.unwrap_or(Scalar::I64).into(),
                )?;
            }
            let problem = match tag.range() {
                (least, most) if next < least || next > most => {
                    Some(format!("is out of range for `{tag}`"))
                }
                _ => (!seen.insert(next)).then(|| "belongs to another variant".into()),
            };
            if let Some(problem) = problem {
                let message =
                    format!("the discriminant {next} of `{}` {problem}", variant.name.text);
                self.errors.add(
                    variant.name.span,
                    message,
                    "give it another, or change the `#[repr]`",
                );
                return None;
            }
            all.push(next);
            next += 1;
        }
        Some(all)
    }

    /// A struct of the IR for `ty`. Its name is the type's, with `_` and more if that tells it from others.
    fn structure(&self, ty: &Ty, fields: Vec<(Name, Type)>) -> Type {
        const MOST_WORDS: usize = 8;
        let shown = Inference::default().show(ty).replace('(', "Tuple ");
        let words = shown
            .split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let mut name = words.take(MOST_WORDS).collect::<Vec<_>>().join("_");
        let mut names = self.layouts.names.borrow_mut();
        loop {
            let reserved = usize::from(is_built_in(&name) || is_keyword(&name));
            let count = names.entry(name.clone()).or_insert(reserved);
            *count += 1;
            if *count == 1 {
                return Type::structure(&name, fields);
            }
            name = format!("{name}_{count}");
        }
    }
}
