//! The arithmetic of a counted loop: how many turns it takes, and the counter of each.
//!
//! Turns are numbered from 0 in an unsigned type of at least 32 bits, where the distance between
//! any two bounds fits.

use trilby_ir::{BinaryOp, CompareOp, Count, Cursor, Function, InstData, Op, Scalar, Value};

/// The range of one loop, whose step has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Counting {
    count: Count,
    start: Value,
    end: Value,
    step: Value,
}

impl Counting {
    /// The one loop of a `For`, or those of a `Parallel`, outermost first.
    pub(crate) fn of(inst: &InstData) -> Vec<Counting> {
        let counts = match &inst.op {
            Op::For { count, .. } => std::slice::from_ref(count),
            Op::Parallel { counts, .. } => counts,
            _ => &[],
        };
        let loops = counts.iter().zip(inst.operands.chunks(3));
        loops
            .map(|(&count, bounds)| Counting {
                count,
                start: bounds[0],
                end: bounds[1],
                step: bounds[2],
            })
            .collect()
    }

    /// Whether there is any turn, and if so the number of the last.
    pub(crate) fn last_turn(self, cursor: &mut Cursor) -> (Value, Value) {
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

    /// The counter in turn number `turn`, which has any integer type.
    pub(crate) fn counter(self, cursor: &mut Cursor, turn: Value) -> Value {
        let turn = cursor.cast(turn, cursor.scalar(self.start));
        let distance = cursor.binary(BinaryOp::Mul, turn, self.step);
        if !self.count.reverse {
            return cursor.binary(BinaryOp::Add, self.start, distance);
        }
        let highest = self.highest(cursor);
        cursor.binary(BinaryOp::Sub, highest, distance)
    }

    fn highest(self, cursor: &mut Cursor) -> Value {
        if self.count.inclusive { self.end } else { cursor.binary_int(BinaryOp::Sub, self.end, 1) }
    }
}

/// How many turns a `For` takes unless it stops early, if its bounds are constants.
pub(crate) fn constant_turns(function: &Function, inst: &InstData) -> Option<i128> {
    let Op::For { count, .. } = inst.op else { return None };
    let bound = |position: usize| function.as_int(inst.operands[position]);
    let (numbers, step) =
        (bound(1)? - bound(0)? + i128::from(count.inclusive), bound(2).filter(|&step| step > 0)?);
    Some((numbers.max(0) + step - 1) / step)
}
