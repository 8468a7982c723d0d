//! Lowers the range of a `for` to bounds of one type, which step from the first number visited.

use trilby_ir::builder::{Bounds, Val};
use trilby_ir::{Check, Constant, Op, Scalar};

use super::{Lowered, Lowering};
use crate::kir::typed::Counted;

pub(super) struct Range<'b> {
    pub(super) bounds: Bounds<'b>,
    /// The counter's type in source text. A large step makes the loop count in a wider one.
    counter: Scalar,
}

impl<'b> Range<'b> {
    /// The loop's counter as source text sees it.
    pub(super) fn narrow(&self, counter: Val<'b>) -> Val<'b> {
        convert(counter, self.counter)
    }
}

impl<'b> Lowering<'_, 'b> {
    pub(super) fn range(&self, counted: &Counted) -> Lowered<Range<'b>> {
        let (mut start, mut end) =
            (self.value(&counted.bounds[0])?, self.value(&counted.bounds[1])?);
        let (counter, mut reverse) = (scalar(start), counted.reverse);
        let mut step = start.like(1);
        if let Some((written, reverses_after)) = &counted.step {
            step = self.value(written)?;
            self.at(counted.span);
            step = step_for(counter, step);
            (start, end) = (convert(start, scalar(step)), convert(end, scalar(step)));
            if *reverses_after {
                // The loop now starts at what was its last number, so that bound must be exact.
                let spare = overshoot(start, end, checked(step), counted.inclusive);
                (start, end) = if reverse { (start + spare, end) } else { (start, end - spare) };
                reverse = !reverse;
            }
        }
        let bounds = self.builder.range(start, end).step_by(step);
        let bounds = if counted.inclusive { bounds.inclusive() } else { bounds };
        Ok(Range { bounds: if reverse { bounds.rev() } else { bounds }, counter })
    }
}

fn scalar(value: Val) -> Scalar {
    value.ty().lane().unwrap_or(Scalar::I32)
}

fn convert(value: Val<'_>, ty: Scalar) -> Val<'_> {
    if scalar(value) == ty { value } else { value.cast(ty) }
}

fn checked(step: Val<'_>) -> Val<'_> {
    step.builder().op(Op::Check(Check::Step), &[step])
}

/// `step`, of any integer type, as a `counter` if that holds it, and else as an `i64`.
fn step_for(counter: Scalar, step: Val<'_>) -> Val<'_> {
    let ((least, most), ty) = (counter.range(), scalar(step));
    match step.as_constant().map(Constant::as_int) {
        Some(size) if (least..=most).contains(&size) => {
            step.builder().value(Constant::int(counter, size))
        }
        // A negative step must fault before it turns into a large one.
        _ if ty.range().1 <= most && ty.range().0 < least => checked(step).cast(counter),
        _ if ty.range().1 <= most => convert(step, counter),
        _ if ty == Scalar::U64 => step.min(i64::MAX as u64).cast(Scalar::I64),
        _ => convert(step, Scalar::I64),
    }
}

/// How many numbers of the range lie past the last that is visited; 0 if it is empty.
fn overshoot<'b>(start: Val<'b>, end: Val<'b>, step: Val<'b>, inclusive: bool) -> Val<'b> {
    let (visits, last) = if inclusive { (start.le(end), end) } else { (start.lt(end), end - 1) };
    let unsigned = scalar(start).unsigned();
    let spare = convert(last - start, unsigned) % convert(step, unsigned);
    visits.select(convert(spare, scalar(start)), 0)
}
