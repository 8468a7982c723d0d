//! Makes every way to fault explicit: indices, divisors, steps, the bounds of `clamp`, and the
//! rows of fragments.
//!
//! From here on only a `Check` faults. It gives back the value that it guards, so no later pass
//! can move an access above its check. Source text cannot skip this: a check that is written out
//! counts only if it is the very one that would be added.

use trilby_ir::{Check, Cursor, Function, Inst, Op, Type, Value, rewrite};

use super::fragments::FragmentAccess;
use super::indices::check_indices;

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
            let fragment =
                FragmentAccess::of(cursor, &cursor[inst]).expect("it is a fragment's access");
            fragment.check(cursor, operands[0], &mut operands[1..]);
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
