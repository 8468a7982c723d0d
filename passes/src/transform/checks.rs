//! Check insertion: makes every way to fault explicit. Those are indices, divisors, steps, the
//! bounds of `clamp`, and the rows of fragments.
//!
//! ```text
//! let x = v.get(i) / d;   ──►   let x = v.get(check_index("v", i, v.len())) / check_divisor(d);
//! ```
//!
//! From here on only a `Check` faults. It gives back the value that it guards, so no later pass
//! can move an access above its check. Source text cannot skip this: a check that the author wrote
//! counts only if it is the very one that would be added.

use trilby_ir::{Check, Cursor, Function, Inst, LoopRange, Op, Type, Value, Values, rewrite};

use super::fragments::FragmentAccess;
use super::indices::check_indices;

pub(crate) fn run(function: &mut Function) {
    rewrite(function, |cursor, inst| {
        guard(cursor, inst);
        None
    });
}

fn guard(cursor: &mut Cursor, inst: Inst) {
    let data = cursor[inst].clone();
    if let Some(access) = data.as_access() {
        let mut indices = Values::from(access.indices);
        match FragmentAccess::of(cursor, &data) {
            Some(fragment) => fragment.check(cursor, access.base, &mut indices, access.stride),
            None => check_indices(cursor, access.base, access.access, &mut indices),
        }
        cursor[inst].indices_mut().copy_from_slice(&indices);
    }
    for (position, range) in data.ranges().enumerate() {
        let step = check_value(cursor, Check::Step, range.step, |known| known > 0);
        cursor[inst].set_range(position, LoopRange { step, ..range });
    }
    match (&data.op, &data.operands[..]) {
        (Op::Binary(op), &[dividend, divisor]) if op.divides(cursor.scalar(dividend)) => {
            let divisors = lanes(cursor, divisor).into_iter();
            let checked: Vec<_> = divisors
                .map(|divisor| check_value(cursor, Check::Divisor, divisor, |known| known != 0))
                .collect();
            let divisor = match cursor.ty(divisor).clone() {
                Type::Scalar(_) => checked[0],
                vector => cursor.value(Op::Construct(vector), &checked),
            };
            cursor[inst].operands = [dividend, divisor][..].into();
        }
        (Op::Clamp, &[_, low, high]) => {
            for (low, high) in lanes(cursor, low).into_iter().zip(lanes(cursor, high)) {
                cursor.emit(Op::Check(Check::Clamp), &[low, high]);
            }
        }
        _ => {}
    }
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
