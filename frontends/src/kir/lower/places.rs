//! Lowers variables, and the reading, assigning and borrowing of places.

use trilby_ir::builder::{Place, Val};
use trilby_ir::{BinaryOp, Scalar, Span, Type};

use super::{Diverged, Lowered, Lowering, binary};
use crate::kir::typed::{self, Binding, Corner, Expr, LocalKind, Root, Step, Target};

/// One IR value's worth of a place.
#[derive(Clone)]
pub(super) enum Slot<'b> {
    Place(Place<'b>),
    /// A view that is never reassigned. Out of a variable, it keeps the lengths of its arrays.
    Fixed(Val<'b>),
}

impl<'b> Lowering<'_, 'b> {
    /// Declares the locals of `binding`. They take their values from `values` while those last.
    pub(super) fn bind(&self, binding: &Binding, values: &mut impl Iterator<Item = Val<'b>>) {
        let index = match binding {
            Binding::Local(index) => *index,
            Binding::Ignore(count) => return values.take(*count).for_each(drop),
            Binding::Tuple(parts) => return parts.iter().for_each(|part| self.bind(part, values)),
        };
        let local = &self.body.locals[index];
        let slot = |ty: Type| match values.next() {
            Some(view) if !ty.is_data() && local.kind != LocalKind::Mutable => {
                Slot::Fixed(view.named(&local.name))
            }
            value => {
                let variable = self.at(local.span).declare(Some(&local.name), ty);
                value.into_iter().for_each(|value| variable.set(value));
                Slot::Place(variable)
            }
        };
        let slots = self.body.inference.flatten(&local.ty).into_iter().map(slot).collect();
        self.locals.borrow_mut().insert(index, slots);
    }

    fn slots(&self, place: &typed::PlaceExpr) -> Lowered<Vec<Slot<'b>>> {
        let mut slots = match &place.root {
            Root::Local(index) => self.locals.borrow()[index].clone(),
            Root::Target(view, lens) => vec![Slot::Place(self.value(view)?.through(*lens))],
            Root::Temporary(value) => {
                let hold = |part: Val<'b>| {
                    if !part.ty().is_data() {
                        return Slot::Fixed(part);
                    }
                    let variable = self.at(value.span).declare(None, part.ty());
                    variable.set(part);
                    Slot::Place(variable)
                };
                self.values(value)?.into_iter().map(hold).collect()
            }
        };
        for step in &place.steps {
            match (step, &mut slots[..]) {
                (Step::Part(range), _) => slots = slots[range.clone()].to_vec(),
                (Step::Index(index), [Slot::Place(place)]) => *place = place.at(self.value(index)?),
                (Step::Field(name), [Slot::Place(place)]) => *place = place.field(name),
                _ => unreachable!("only data has members"),
            }
        }
        self.at(place.span);
        Ok(slots)
    }

    /// A place that holds data.
    pub(super) fn single(&self, place: &typed::PlaceExpr) -> Lowered<Place<'b>> {
        match self.slots(place)?.pop() {
            Some(Slot::Place(place)) => Ok(place),
            _ => Err(Diverged),
        }
    }

    pub(super) fn read(&self, place: &typed::PlaceExpr) -> Lowered<Vec<Val<'b>>> {
        let read = |slot| match slot {
            Slot::Place(place) => place.get(),
            Slot::Fixed(view) => view,
        };
        Ok(self.slots(place)?.into_iter().map(read).collect())
    }

    pub(super) fn borrow(&self, place: &typed::PlaceExpr) -> Lowered<Val<'b>> {
        Ok(self.single(place)?.view())
    }

    pub(super) fn proxy(&self, place: &typed::PlaceExpr, span: Span) -> Lowered<Val<'b>> {
        let place = self.single(place)?;
        self.at(span);
        Ok(place.float_view().base())
    }

    /// The first element of a fragment and any stride, with the builder set to `span`.
    pub(super) fn corner(
        &self,
        corner: &Corner,
        span: Span,
    ) -> Lowered<(Place<'b>, Option<Val<'b>>)> {
        let place = self.single(&corner.place)?;
        Ok((place, self.operands(corner.stride.as_slice(), span)?.pop()))
    }

    pub(super) fn length(&self, place: &typed::PlaceExpr, span: Span) -> Lowered<Val<'b>> {
        let lowered = self.single(place)?;
        self.at(span);
        let is_whole_view = matches!(place.root, Root::Target(..)) && place.steps.is_empty();
        Ok(match lowered.ty() {
            // Making a view of a variable would keep it in memory.
            Some(Type::Array(_, length)) if !is_whole_view => self.builder.value(length as i32),
            _ => lowered.view().len(),
        })
    }

    pub(super) fn slice(
        &self,
        view: &Expr,
        [start, end]: &[Option<Box<Expr>>; 2],
        inclusive: bool,
        span: Span,
    ) -> Lowered<Val<'b>> {
        let view = self.value(view)?;
        let start = start.as_deref().map(|start| self.value(start)).transpose()?;
        let end = end.as_deref().map(|end| self.value(end)).transpose()?;
        let builder = self.at(span);
        let end = match end {
            Some(last) if inclusive => after(last),
            Some(end) => end,
            None => view.len(),
        };
        Ok(view.slice(start.unwrap_or(builder.value(0)), end))
    }

    pub(super) fn assign(&self, targets: &[Target], value: &Expr) -> Lowered<()> {
        let mut values = self.values(value)?.into_iter();
        for target in targets {
            let place = match target {
                Target::Place(place) => place,
                Target::Ignore(count) => {
                    values.by_ref().take(*count).for_each(drop);
                    continue;
                }
            };
            for (slot, value) in self.slots(place)?.into_iter().zip(&mut values) {
                let Slot::Place(place) = slot else { unreachable!("the local is not `mut`") };
                place.set(value);
            }
        }
        Ok(())
    }

    pub(super) fn update(
        &self,
        op: BinaryOp,
        place: &typed::PlaceExpr,
        value: &Expr,
        span: Span,
    ) -> Lowered<()> {
        let (right, place) = (self.value(value)?, self.single(place)?);
        self.at(span);
        place.set(binary(op, place.get(), right));
        Ok(())
    }
}

/// The exclusive end of a range whose last index is `last`. It does not wrap back into bounds.
fn after(last: Val<'_>) -> Val<'_> {
    let narrow = last.ty().size() < Type::I32.size();
    let last = if narrow { last.cast(Scalar::I32) } else { last };
    last.saturating_add(1)
}
