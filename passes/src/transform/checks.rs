//! Makes every way to fault explicit: indices, divisors, steps, the bounds of `clamp`, and the
//! rows of fragments.
//!
//! From here on only a `Check` faults. It gives back the value that it guards, so no later pass
//! can move an access above its check. Source text cannot skip this: a check that is written out
//! counts only if it is the very one that would be added.

use trilby_ir::{Access, Check, Cursor, Function, Inst, Op, Scalar, Step, Type, Value, rewrite};

use super::fragments::Footprint;

pub(crate) fn run(function: &mut Function) {
    rewrite(function, |cursor, inst| {
        guard(cursor, inst);
        None
    });
}

fn guard(cursor: &mut Cursor, inst: Inst) {
    let mut operands = cursor[inst].operands.clone();
    match cursor[inst].op.clone() {
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            check_indices(cursor, operands[0], &access, &mut operands[1..=access.index_count()]);
        }
        Op::LoadFragment(..) | Op::StoreFragment(..) => {
            let footprint =
                Footprint::of(cursor, &cursor[inst]).expect("it is a fragment's access");
            footprint.check(cursor, operands[0], &mut operands[1..]);
        }
        Op::Binary(op) if op.divides(cursor.scalar(operands[0])) => {
            let divisors = lanes(cursor, operands[1]).into_iter();
            let checked: Vec<_> = divisors
                .map(|divisor| check_value(cursor, Check::Divisor, divisor, |known| known != 0))
                .collect();
            operands[1] = match cursor.ty(operands[1]).clone() {
                Type::Scalar(_) => checked[0],
                vector => cursor.value(Op::Construct(vector), &checked),
            };
        }
        Op::Clamp => {
            for (low, high) in
                lanes(cursor, operands[1]).into_iter().zip(lanes(cursor, operands[2]))
            {
                cursor.emit(Op::Check(Check::Clamp), &[low, high]);
            }
        }
        Op::For { .. } => {
            operands[2] = check_value(cursor, Check::Step, operands[2], |known| known > 0)
        }
        Op::Parallel { .. } => {
            for bounds in operands.chunks_mut(3) {
                bounds[2] = check_value(cursor, Check::Step, bounds[2], |known| known > 0);
            }
        }
        _ => {}
    }
    cursor[inst].operands = operands;
}

fn lanes(cursor: &mut Cursor, value: Value) -> Vec<Value> {
    match cursor.ty(value).member_count() {
        0 => vec![value],
        count => (0..count).map(|lane| cursor.value(Op::Extract(lane), &[value])).collect(),
    }
}

fn check_value(cursor: &mut Cursor, check: Check, value: Value, passes: fn(i128) -> bool) -> Value {
    let op = Op::Check(check);
    let is_checked = cursor.producer(value).is_some_and(|producer| producer.op == op);
    if is_checked || cursor.as_int(value).is_some_and(passes) {
        value
    } else {
        cursor.value(op, &[value])
    }
}

/// Replaces `indices`, the last that `access` takes, by their checked values.
pub(super) fn check_indices(
    cursor: &mut Cursor,
    origin: Value,
    access: &Access,
    indices: &mut [Value],
) {
    let steps = (0..access.path.len()).filter(|&step| access.path[step] == Step::Index);
    for (step, index) in steps.skip(access.index_count() - indices.len()).zip(indices) {
        let array = Access { lens: access.lens, path: access.path[..step].into() };
        *index = check_index(cursor, origin, &array, *index);
    }
}

fn check_index(cursor: &mut Cursor, origin: Value, array: &Access, index: Value) -> Value {
    let extent = Extent::of(cursor, origin, array);
    if let (Extent::Fixed(length), Some(known)) = (&extent, cursor.as_int(index))
        && (0..i128::from(*length)).contains(&known)
    {
        return cursor.int(Scalar::I32, known);
    }
    let check =
        cursor.producer(index).filter(|producer| matches!(producer.op, Op::Check(Check::Index(_))));
    if check.is_some_and(|check| extent.is(cursor, origin, check.operands[1])) {
        return index;
    }
    let (length, name) = (length(cursor, origin, array), cursor.origin_name(origin));
    cursor.value(Op::Check(Check::Index(name)), &[index, length])
}

/// The length of the array or axis that `access` leads to in `origin`.
pub(super) fn length(cursor: &mut Cursor, origin: Value, access: &Access) -> Value {
    match Extent::of(cursor, origin, access) {
        Extent::Fixed(length) => cursor.int(Scalar::I32, length.into()),
        Extent::Measured(op) => cursor.value(op, &[origin]),
    }
}

enum Extent {
    Fixed(u32),
    /// By this operation on the origin.
    Measured(Op),
}

impl Extent {
    fn of(function: &Function, origin: Value, access: &Access) -> Extent {
        match access.target(function.ty(origin)) {
            Some(Type::Array(_, length)) => Extent::Fixed(length),
            _ => Extent::Measured(Op::Length(access.lens, access.path.len() as u8)),
        }
    }

    fn is(&self, function: &Function, origin: Value, length: Value) -> bool {
        match self {
            Extent::Fixed(fixed) => function.as_int(length) == Some((*fixed).into()),
            Extent::Measured(op) => function
                .producer(length)
                .is_some_and(|found| found.op == *op && found.operands[0] == origin),
        }
    }
}
