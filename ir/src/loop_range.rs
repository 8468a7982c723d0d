//! The range of a counted loop: its trip count, and the counter of each iteration.
//!
//! Iterations are numbered from 0 in an unsigned type of at least 32 bits, where the distance
//! between any two bounds fits.

use crate::{BinaryOp, CompareOp, Count, Cursor, Function, InstData, Op, Scalar, Value};

/// The numbers that one counted loop visits. The three values have one integer type.
#[derive(Clone, Copy, Debug)]
pub struct LoopRange {
    /// Whether the end belongs to it, and which way it is walked.
    pub count: Count,
    /// The least number.
    pub start: Value,
    /// The bound above.
    pub end: Value,
    /// The distance from one number to the next.
    pub step: Value,
}

impl LoopRange {
    /// How many of a loop's operands it takes.
    pub(crate) const OPERANDS: usize = 3;

    /// `start..end`, upwards by one.
    pub fn unit(cursor: &mut Cursor, start: Value, end: Value) -> LoopRange {
        LoopRange { count: Count::default(), start, end, step: cursor.int(cursor.scalar(start), 1) }
    }

    /// Whether it is `start..end`, upwards by one. Lowering leaves no other range.
    pub fn is_unit(self, function: &Function) -> bool {
        !self.count.inclusive && !self.count.reverse && function.as_int(self.step) == Some(1)
    }

    /// The start, the end and the step.
    pub fn bounds(self) -> [Value; 3] {
        [self.start, self.end, self.step]
    }

    /// How many numbers it has, if its bounds are constants.
    pub fn trip_count(self, function: &Function) -> Option<i128> {
        let [start, end, step] = self.bounds().map(|bound| function.as_int(bound));
        let (span, step) = (end? - start?, step.filter(|&step| step > 0)?);
        Some(((span + i128::from(self.count.inclusive)).max(0) + step - 1) / step)
    }

    /// Computes whether there is any iteration, and if so the number of the last. The step has
    /// been checked.
    pub fn last_iteration(self, cursor: &mut Cursor) -> (Value, Value) {
        let ty = if cursor.scalar(self.start).size() > 4 { Scalar::U64 } else { Scalar::U32 };
        let any = cursor.compare(
            if self.count.inclusive { CompareOp::Le } else { CompareOp::Lt },
            self.start,
            self.end,
        );
        let [start, highest, step] =
            [self.start, self.highest(cursor), self.step].map(|bound| cursor.cast(bound, ty));
        let distance = cursor.binary(BinaryOp::Sub, highest, start);
        (any, cursor.binary(BinaryOp::Div, distance, step))
    }

    /// Computes the counter in iteration number `iteration`, which has any integer type.
    pub fn counter(self, cursor: &mut Cursor, iteration: Value) -> Value {
        let iteration = cursor.cast(iteration, cursor.scalar(self.start));
        let distance = cursor.binary(BinaryOp::Mul, iteration, self.step);
        if !self.count.reverse {
            return cursor.binary(BinaryOp::Add, self.start, distance);
        }
        let highest = self.highest(cursor);
        cursor.binary(BinaryOp::Sub, highest, distance)
    }

    pub(crate) fn highest(self, cursor: &mut Cursor) -> Value {
        if self.count.inclusive { self.end } else { cursor.binary_int(BinaryOp::Sub, self.end, 1) }
    }
}

impl InstData {
    /// The one range of a `For`, or those of a `Parallel`, outermost first. Others have none.
    pub fn ranges(&self) -> impl Iterator<Item = LoopRange> {
        let counts = match &self.op {
            Op::For { count, .. } => std::slice::from_ref(count),
            Op::Parallel { counts, .. } => counts,
            _ => &[],
        };
        let (bounds, _) = self.operands.as_chunks::<{ LoopRange::OPERANDS }>();
        counts.iter().zip(bounds).map(|(&count, &[start, end, step])| LoopRange {
            count,
            start,
            end,
            step,
        })
    }

    /// Replaces the range at `position` among its [`ranges`](InstData::ranges).
    pub fn set_range(&mut self, position: usize, range: LoopRange) {
        match &mut self.op {
            Op::For { count, .. } if position == 0 => *count = range.count,
            Op::Parallel { counts, .. } => counts[position] = range.count,
            other => panic!("{other:?} has no range {position}"),
        }
        self.operands.as_chunks_mut().0[position] = range.bounds();
    }
}
