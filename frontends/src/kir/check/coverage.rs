//! Finds a value that no pattern of a `match` takes, and the arms that no value reaches.
//!
//! The patterns are the rows of a matrix, with a column for each part of the value that is yet to be
//! looked at. The first column splits the values into classes that its patterns cannot tell apart, and
//! each class goes on with the rows that take it. This follows Maranget, "Warnings for pattern
//! matching" (2007).

use std::ops::RangeInclusive;
use std::rc::Rc;

use trilby_ir::{Constant, Scalar, Span};

use super::Checker;
use crate::kir::limits::{PATTERN_STEPS, RECURSION};
use crate::kir::syntax::tree::Style;
use crate::kir::ty::Ty;
use crate::kir::typed::{Arm, Pattern, PatternKind};

/// Whether some patterns take every value.
pub(super) struct Question {
    /// Each with its place, and whether it has a guard.
    rows: Vec<(Shape, Span, bool)>,
    span: Span,
    is_match: bool,
}

/// A pattern, without its names and references.
#[derive(Clone)]
enum Shape {
    Any,
    /// A test of a float, which may fail whatever others have found.
    Opaque,
    Range(Ty, RangeInclusive<i128>),
    Variant(Ty, usize, Rc<[(usize, Shape)]>),
    /// With how many of the elements come before the `..`, if there is one.
    Elements(Ty, Rc<[Shape]>, Option<usize>),
    Or(Rc<[Shape]>),
}

impl Shape {
    fn of(pattern: &Pattern) -> Shape {
        let ty = pattern.ty.clone();
        match &pattern.kind {
            PatternKind::Ignore | PatternKind::Bind(_, _, None) => Shape::Any,
            PatternKind::Bind(_, _, Some(inner)) | PatternKind::Deref(inner) => Shape::of(inner),
            PatternKind::Compare(_) => Shape::Opaque,
            PatternKind::Range(range) => Shape::Range(ty, range.clone()),
            PatternKind::Variant(index, fields) => Shape::Variant(
                ty,
                *index,
                fields.iter().map(|(at, field)| (*at, Shape::of(field))).collect(),
            ),
            PatternKind::Elements(before, rest, after) => Shape::Elements(
                ty,
                before.iter().chain(after).map(Shape::of).collect(),
                rest.as_ref().map(|_| before.len()),
            ),
            PatternKind::Or(cases) => Shape::Or(cases.iter().map(Shape::of).collect()),
        }
    }
}

#[derive(Clone)]
struct Row<'s> {
    /// The first column is last.
    columns: Vec<&'s Shape>,
    arm: usize,
    is_guarded: bool,
}

/// Values that the first column cannot tell apart.
struct Class<'s> {
    /// The text of one such value, with `_` for each of its parts.
    text: [String; 2],
    labels: Vec<String>,
    rows: Vec<Row<'s>>,
}

struct Search<'c, 'a> {
    checker: &'c Checker<'a>,
    is_reached: Vec<bool>,
    steps: usize,
}

/// The text of a value for each column, the first last.
type Witness = Vec<String>;

/// The search has passed its limit.
struct TooHard;

impl Checker<'_> {
    pub(super) fn must_cover(&mut self, arms: &[Arm], span: Span) {
        let rows = arms
            .iter()
            .map(|arm| (Shape::of(&arm.pattern), arm.pattern.span, arm.guard.is_some()))
            .collect();
        self.coverage.push(Question { rows, span, is_match: true });
    }

    pub(super) fn must_cover_alone(&mut self, pattern: &Pattern) {
        if pattern.any(&|kind| !matches!(kind, PatternKind::Ignore | PatternKind::Bind(..))) {
            let rows = vec![(Shape::of(pattern), pattern.span, false)];
            self.coverage.push(Question { rows, span: pattern.span, is_match: false });
        }
    }

    pub(super) fn check_coverage(&mut self) {
        if self.program.is_supplied(self.env.item) {
            return;
        }
        // A pattern that has an error has become `_`.
        let is_exact = self.is_sound();
        for Question { rows, span, is_match } in std::mem::take(&mut self.coverage) {
            let row = |(arm, (shape, _, is_guarded)): (usize, &'_ (Shape, Span, bool))| {
                (arm, *is_guarded, shape.clone())
            };
            let shapes: Vec<_> = rows.iter().enumerate().map(row).collect();
            let matrix = shapes.iter().map(|(arm, is_guarded, shape)| Row {
                columns: vec![shape],
                arm: *arm,
                is_guarded: *is_guarded,
            });
            let mut search =
                Search { checker: self, is_reached: vec![false; rows.len()], steps: 0 };
            match search.missing(matrix.collect(), 1, 0) {
                Ok(Some(witness)) if is_match => {
                    let message = format!("this `match` has no arm for `{}`", witness[0]);
                    self.errors.add(
                        span,
                        message,
                        "add one, or an arm `_ => ..` for all other values",
                    );
                }
                Ok(Some(witness)) => {
                    let message = format!("this pattern does not take `{}`", witness[0]);
                    self.errors.add(span, message, "use `let .. else`, `if let` or `match`");
                }
                Ok(None) => {
                    let unreached = rows
                        .iter()
                        .zip(search.is_reached)
                        .filter(|(_, is_reached)| is_exact && !is_reached);
                    for ((_, span, _), _) in unreached {
                        self.errors.warn(
                            *span,
                            "no value reaches this arm",
                            "those above it take them all",
                        );
                    }
                }
                Err(TooHard) => {
                    let message = format!(
                        "these patterns take more than the limit of {PATTERN_STEPS} steps to check"
                    );
                    self.errors.add(span, message, "split them into several `match`es");
                }
            }
        }
    }
}

impl Search<'_, '_> {
    fn spend(&mut self, steps: usize) -> Result<(), TooHard> {
        self.steps += steps;
        if self.steps > PATTERN_STEPS { Err(TooHard) } else { Ok(()) }
    }

    /// Values of the `width` columns that none of `rows` is sure to take.
    fn missing(
        &mut self,
        rows: Vec<Row>,
        width: usize,
        depth: usize,
    ) -> Result<Option<Witness>, TooHard> {
        self.spend(if depth > RECURSION {
            PATTERN_STEPS
        } else {
            1 + rows.len() * (1 + width / 8)
        })?;
        let mut rows = self.expanded(rows)?;
        let takes_all = |row: &Row| row.columns.iter().all(|shape| matches!(shape, Shape::Any));
        rows.truncate(
            rows.iter()
                .position(|row| takes_all(row) && !row.is_guarded)
                .map_or(usize::MAX, |at| at + 1),
        );
        if rows.iter().all(takes_all) {
            rows.iter().for_each(|row| self.is_reached[row.arm] = true);
            return Ok(rows.iter().all(|row| row.is_guarded).then(|| vec!["_".into(); width]));
        }
        let mut first = None;
        for Class { text: [open, close], labels, rows } in self.classes(rows)? {
            let found = self.missing(rows, width - 1 + labels.len(), depth + 1)?;
            first = first.or(found.map(|mut witness| {
                let parts = labels
                    .iter()
                    .map(|label| format!("{label}{}", witness.pop().unwrap_or_default()));
                let whole = format!("{open}{}{close}", parts.collect::<Vec<_>>().join(", "));
                witness.push(whole);
                witness
            }));
        }
        Ok(first)
    }

    /// `rows`, with one for each alternative in the first column.
    fn expanded<'s>(&mut self, mut pending: Vec<Row<'s>>) -> Result<Vec<Row<'s>>, TooHard> {
        let mut rows = Vec::new();
        pending.reverse();
        while let Some(mut row) = pending.pop() {
            match row.columns.last().copied() {
                Some(Shape::Or(cases)) => {
                    self.spend(cases.len())?;
                    pending
                        .extend(cases.iter().rev().map(|case| replaced(&row, [case].into_iter())));
                }
                Some(Shape::Opaque) => {
                    row.is_guarded = true;
                    rows.push(replaced(&row, [&Shape::Any].into_iter()));
                }
                _ => rows.push(row),
            }
        }
        Ok(rows)
    }

    fn classes<'s>(&mut self, rows: Vec<Row<'s>>) -> Result<Vec<Class<'s>>, TooHard> {
        let heads: Vec<&Shape> =
            rows.iter().filter_map(|row| row.columns.last().copied()).collect();
        let inference = &self.checker.inference;
        match heads.iter().find(|head| !matches!(head, Shape::Any)) {
            Some(Shape::Range(ty, _)) => {
                self.numbers(inference.scalar(ty).unwrap_or(Scalar::I32), &rows, &heads)
            }
            Some(Shape::Variant(ty, ..)) => self.variants(&inference.shallow(ty), &rows, &heads),
            Some(Shape::Elements(ty, ..)) => self.lengths(&inference.frozen(ty), &rows, &heads),
            _ => {
                let rows = rows.iter().map(|row| replaced(row, [].into_iter())).collect();
                Ok(vec![Class { text: ["_".into(), String::new()], labels: Vec::new(), rows }])
            }
        }
    }

    /// The classes of an integer: the runs between the ends of the ranges.
    fn numbers<'s>(
        &mut self,
        ty: Scalar,
        rows: &[Row<'s>],
        heads: &[&Shape],
    ) -> Result<Vec<Class<'s>>, TooHard> {
        let (least, most) = ty.range();
        let ends = |head: &Shape| match head {
            Shape::Range(_, range) => [*range.start(), range.end().saturating_add(1)]
                .map(|end| end.clamp(least, most + 1)),
            _ => [least, most + 1],
        };
        let mut starts: Vec<i128> = heads
            .iter()
            .flat_map(|head| ends(head))
            .chain([least])
            .filter(|&end| end <= most)
            .collect();
        starts.sort_unstable();
        starts.dedup();
        let class = |&start| Class {
            text: [Constant::int(ty, start).to_string(), String::new()],
            labels: Vec::new(),
            rows: Vec::new(),
        };
        let mut classes: Vec<Class> = starts.iter().map(class).collect();
        for (row, head) in rows.iter().zip(heads) {
            let [first, end] = ends(head).map(|end| starts.partition_point(|&start| start < end));
            self.spend(end - first)?;
            classes[first..end]
                .iter_mut()
                .for_each(|class| class.rows.push(replaced(row, [].into_iter())));
        }
        Ok(classes)
    }

    fn variants<'s>(
        &mut self,
        ty: &Ty,
        rows: &[Row<'s>],
        heads: &[&'s Shape],
    ) -> Result<Vec<Class<'s>>, TooHard> {
        let class = |open: String, close: &str, labels| Class {
            text: [open, close.into()],
            labels,
            rows: Vec::new(),
        };
        let mut classes: Vec<Class> = match ty {
            &Ty::Adt(def, ref name, _) => {
                let (program, mut classes) = (self.checker.program, Vec::new());
                let adt = program.adt(def);
                let owner = if adt.is_enum && !program.is_in_library(def) {
                    format!("{name}::")
                } else {
                    String::new()
                };
                for variant in &adt.variants {
                    let [open, close] = match variant.style {
                        Style::Named => [" { ", " }"],
                        Style::Numbered => ["(", ")"],
                        Style::Unit => ["", ""],
                    };
                    let label = |name| {
                        if variant.style == Style::Named {
                            format!("{name}: ")
                        } else {
                            String::new()
                        }
                    };
                    let labels =
                        variant.fields.iter().map(|field| label(&field.name.text)).collect();
                    classes.push(class(
                        format!("{owner}{}{open}", variant.name.text),
                        close,
                        labels,
                    ));
                }
                classes
            }
            _ => vec![class(
                "(".into(),
                ")",
                vec![String::new(); self.checker.field_names(ty).len()],
            )],
        };
        for (row, head) in rows.iter().zip(heads) {
            let (taken, fields) = match head {
                Shape::Variant(_, index, fields) => (*index..index + 1, &fields[..]),
                _ => (0..classes.len(), &[][..]),
            };
            self.spend(taken.len())?;
            for class in classes.get_mut(taken).into_iter().flatten() {
                let mut parts = vec![&Shape::Any; class.labels.len()];
                fields.iter().for_each(|(at, field)| {
                    parts.get_mut(*at).into_iter().for_each(|part| *part = field)
                });
                class.rows.push(replaced(row, parts.into_iter()));
            }
        }
        Ok(classes)
    }

    /// The classes of an array or a slice: each length that a pattern has, and one for all longer.
    fn lengths<'s>(
        &mut self,
        ty: &Ty,
        rows: &[Row<'s>],
        heads: &[&'s Shape],
    ) -> Result<Vec<Class<'s>>, TooHard> {
        let (mut longest, mut before, mut after) = (0, 0, 0);
        for head in heads {
            match head {
                Shape::Elements(_, parts, None) => longest = longest.max(parts.len() + 1),
                &&Shape::Elements(_, ref parts, Some(at)) => {
                    (before, after) = (before.max(at), after.max(parts.len() - at))
                }
                _ => {}
            }
        }
        let longest = longest.max(before + after);
        let lengths = match ty {
            Ty::Array(_, length) if let Ty::Constant(length) = **length => {
                let seen = longest.min(length as usize);
                seen..=seen
            }
            _ => 0..=longest,
        };
        let mut classes = Vec::new();
        for length in lengths {
            self.spend(rows.len() * (1 + length))?;
            let fitting = rows.iter().zip(heads).filter_map(|(row, head)| {
                let (parts, at) = match head {
                    Shape::Elements(_, parts, None) => {
                        (parts.len() == length).then_some((&parts[..], 0))?
                    }
                    &&Shape::Elements(_, ref parts, Some(at)) => (&parts[..], at),
                    _ => (&[][..], 0),
                };
                let skipped = std::iter::repeat_n(&Shape::Any, length.checked_sub(parts.len())?);
                Some(replaced(row, parts[..at].iter().chain(skipped).chain(&parts[at..])))
            });
            classes.push(Class {
                text: ["[".into(), "]".into()],
                labels: vec![String::new(); length],
                rows: fitting.collect(),
            });
        }
        Ok(classes)
    }
}

/// `row`, with `parts` in place of its first column.
fn replaced<'s>(row: &Row<'s>, parts: impl DoubleEndedIterator<Item = &'s Shape>) -> Row<'s> {
    let columns = row.columns[..row.columns.len() - 1].iter().copied().chain(parts.rev()).collect();
    Row { columns, ..*row }
}
