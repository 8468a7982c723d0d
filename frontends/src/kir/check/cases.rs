//! Checks the patterns that stand for values: literals, ranges, constants, and variants without fields.

use std::ops::RangeInclusive;

use trilby_ir::{CompareOp, Constant, Scalar, Span};

use super::Checker;
use super::names::{Named, Use};
use crate::kir::layout::Layout;
use crate::kir::syntax::tree::{self, ExprKind, Ident, Number, Style};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, Pattern, PatternKind, PlaceExpr, Root};

impl<'a> Checker<'a> {
    /// A name that is no local.
    pub(super) fn lone_name(&mut self, name: &'a Ident, ty: &Ty) -> Option<PatternKind> {
        // A local of that name does not hide the constant.
        let hidden = self.cursor.names.remove(&name.text);
        let named = self.bare_name(Use { name, arguments: &[] }, name.span, false);
        self.cursor.names.extend(hidden.map(|locals| (name.text.clone(), locals)));
        self.named_pattern(named?, ty, name.span)
    }

    pub(super) fn value_pattern(&mut self, value: &'a tree::Expr, ty: &Ty) -> Option<PatternKind> {
        match &value.kind {
            ExprKind::Range(range) => self.range_pattern(range, ty, value.span),
            ExprKind::Path(path) => {
                let named = self.named(path, false);
                self.named_pattern(named, ty, value.span)
            }
            _ => {
                let only = self.value(value);
                self.named_pattern(Named::Value(only), ty, value.span)
            }
        }
    }

    fn named_pattern(&mut self, named: Named<'a>, ty: &Ty, span: Span) -> Option<PatternKind> {
        let value = match named {
            Named::Variant(found, index) => {
                let variant = self.variant_of(&found, index);
                if variant.style != Style::Unit {
                    self.refuse_style(variant, span);
                }
                return self
                    .meets(&found, ty, span)
                    .then(|| PatternKind::Variant(index, Vec::new()));
            }
            // The pattern has looked behind the value's references, so it does behind the constant's.
            Named::Value(view @ Expr { kind: Kind::Table(_), .. }) => self.target_of(view).into(),
            Named::Value(value) => value,
            _ => self.fail(
                span,
                "a function is not a pattern",
                "write a literal, a constant or a variant",
            ),
        };
        self.expect(&value, ty);
        let bytes = match &value.kind {
            _ if ty.is_error() => return None,
            _ if self.inference.scalar(&value.ty).is_some_and(Scalar::is_float) => {
                self.warn_of_nan(CompareOp::Eq, [&value, &value], span);
                return Some(PatternKind::Compare(vec![(CompareOp::Eq, value)]));
            }
            _ if value.ty.is_scalar() => {
                return self.integer_bound(&value).map(|only| PatternKind::Range(only..=only));
            }
            Kind::Constant(tag) => tag.bits().to_le_bytes().into(),
            Kind::Read(PlaceExpr { root: Root::Target(view, _), .. })
                if let Kind::Table(table) = &view.kind =>
            {
                if let Ty::Slice(element) = &value.ty {
                    let length = Ty::Constant(table.ty.member_count().into());
                    let array = Ty::Array(element.clone(), length.into());
                    return Some(self.constant_pattern(&array, &table.bytes, span)?.kind);
                }
                table.bytes.clone()
            }
            Kind::Unspecified => return Some(PatternKind::Ignore),
            _ => return self.integer_bound(&value).map(|_| PatternKind::Ignore),
        };
        Some(self.constant_pattern(&value.ty, &bytes, span)?.kind)
    }

    /// The pattern that only the `ty` in these `bytes` matches.
    fn constant_pattern(&mut self, ty: &Ty, bytes: &[u8], span: Span) -> Option<Pattern> {
        let layout = self.program.layout(&self.inference.frozen(ty), span)?;
        let stored = layout.memory.as_ref()?;
        let part = |index: usize| {
            &bytes[stored.member(index as u32).map_or(0, |(_, offset)| offset as usize)..]
        };
        let kind = match (ty, stored.as_scalar()) {
            (Ty::Scalar(_) | Ty::Size(_), Some(scalar)) => match Constant::read(scalar, bytes) {
                float if scalar.is_float() => {
                    PatternKind::Compare(vec![(CompareOp::Eq, Expr::constant(float, span))])
                }
                whole => PatternKind::Range(whole.as_int()..=whole.as_int()),
            },
            (Ty::Array(element, _), _) => {
                let elements = (0..stored.member_count() as usize)
                    .map(|at| self.constant_pattern(element, part(at), span));
                PatternKind::Elements(elements.collect::<Option<_>>()?, None, Vec::new())
            }
            _ => {
                let variant = variant_in(&layout, bytes);
                let members: Vec<usize> = match layout.variants.get(variant) {
                    Some(variant) => variant.fields.iter().map(|&(_, member)| member).collect(),
                    None => (0..stored.member_count() as usize).collect(),
                };
                let field = |(field, member)| {
                    let ty = self.field_type(ty, variant, field, span);
                    Some((field, self.constant_pattern(&ty, part(member), span)?))
                };
                PatternKind::Variant(
                    variant,
                    members.into_iter().enumerate().map(field).collect::<Option<_>>()?,
                )
            }
        };
        Some(Pattern { kind, ty: ty.clone(), span })
    }

    fn range_pattern(
        &mut self,
        range: &'a tree::Range,
        ty: &Ty,
        span: Span,
    ) -> Option<PatternKind> {
        let [start, end] = [&range.start, &range.end]
            .map(|bound| bound.as_ref().map(|bound| self.value_of(bound, ty)));
        let ty = self.known(ty, span);
        let scalar = self.inference.scalar(&ty)?;
        if scalar.is_float() {
            let upper = if range.inclusive { CompareOp::Le } else { CompareOp::Lt };
            let bounds = [(CompareOp::Ge, start), (upper, end)]
                .into_iter()
                .filter_map(|(op, bound)| Some((op, bound?)));
            return Some(PatternKind::Compare(bounds.collect()));
        }
        let low = start.map_or(Some(i128::MIN), |start| self.integer_bound(&start));
        let high = end.map_or(Some(i128::MAX), |end| self.integer_bound(&end));
        let numbers: RangeInclusive<i128> =
            low?..=high?.saturating_sub(i128::from(!range.inclusive));
        let is_below_all = !self.inference.is_open(&ty) && *numbers.end() < scalar.range().0;
        if numbers.is_empty() || is_below_all {
            self.fail(span, "this range is empty", "write the lower bound first");
            return None;
        }
        Some(PatternKind::Range(numbers))
    }

    /// The value of a literal or a constant in a pattern.
    fn integer_bound(&mut self, bound: &Expr) -> Option<i128> {
        match &bound.kind {
            &Kind::Literal(index) if let Number::Int(value) = self.literals[index].0 => Some(value),
            Kind::Constant(constant) => Some(constant.as_int()),
            Kind::Literal(_) | Kind::Error => None,
            _ => {
                self.fail(bound.span, "this is not a pattern", "write a literal or a constant");
                None
            }
        }
    }
}

/// The number of the variant that a constant is. A tag comes first in its `bytes`.
fn variant_in(layout: &Layout, bytes: &[u8]) -> usize {
    let tag = layout.is_enum.then(|| Constant::read(layout.tag(), bytes).as_int());
    layout.variants.iter().position(|variant| Some(variant.discriminant) == tag).unwrap_or(0)
}
