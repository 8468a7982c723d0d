//! Loop normalisation: leaves one form of counted loop, whose induction variable rises by 1. The
//! counters of `#[parallel]` loops are computed from the work-item's position.
//!
//! ```text
//! for i in (a..b).step_by(3) { f(i); }   ──►   for k in 0..trip_count { f(a + 3 * k); }
//! ```

use trilby_ir::{
    Axis, BinaryOp, Builtin, CompareOp, Cursor, ForLoop, Function, Iteration, LoopRange, Op,
    ParallelNest, Region, Scalar, Substitution, UnaryOp, Value, Values, rewrite,
};

/// `group` is known if the kernel asks about it.
pub(super) fn lower(function: &mut Function, group: Option<[u32; 3]>) {
    let body = function.body();
    loops(&mut Cursor::new(function), body, &mut Substitution::default());
    rewrite(function, |cursor, inst| {
        let Op::Context(builtin, axis) = cursor[inst].op else { return None };
        let size = group?[axis as usize].into();
        let value = match builtin {
            Builtin::GroupSize => cursor.int(Scalar::I32, size),
            Builtin::GroupCount => {
                let range = cursor.value(Op::Context(Builtin::Range, axis), &[]);
                let last_item = cursor.binary_int(BinaryOp::Sub, range, 1);
                let last_group = cursor.binary_int(BinaryOp::Div, last_item, size);
                cursor.binary_int(BinaryOp::Add, last_group, 1)
            }
            _ => return None,
        };
        Some([value][..].into())
    });
}

fn loops(cursor: &mut Cursor, region: Region, replaced: &mut Substitution) {
    cursor.within(region, |cursor| contents(cursor, region, replaced));
    replaced.apply(&mut cursor[region].yields);
}

/// Moves what `region` holds to the cursor, lowered.
fn contents(cursor: &mut Cursor, region: Region, replaced: &mut Substitution) {
    for inst in std::mem::take(&mut cursor[region].insts) {
        replaced.apply(&mut cursor[inst].operands);
        let data = cursor[inst].clone();
        cursor.span = data.span;
        match data.op {
            _ if let Some(ParallelNest { loops, body }) = cursor.as_parallel(&data) => {
                for ((range, param), &axis) in loops.into_iter().rev().zip(Axis::ALL) {
                    let item = cursor.value(Op::Context(Builtin::Item, axis), &[]);
                    let counter = range.counter(cursor, item);
                    replaced.replace(cursor, &[param], &[counter]);
                }
                contents(cursor, body, replaced);
            }
            _ if let Some(counted) = cursor.as_for(&data)
                && (!counted.range.is_unit(cursor)
                    || cursor.scalar(counted.counter).size() < 4) =>
            {
                let results = normalise(cursor, &counted, replaced);
                replaced.replace(cursor, &data.results, &results);
            }
            _ => {
                data.op.regions().into_iter().for_each(|inner| loops(cursor, inner, replaced));
                cursor.keep(inst);
            }
        }
    }
}

/// Counts the iterations of a `For` from 0, and works out its own counter in each.
fn normalise(cursor: &mut Cursor, counted: &ForLoop, replaced: &mut Substitution) -> Values {
    let (range, entry) = (counted.range, &counted.carried.entry[..]);
    let (any, mut last) = range.last_iteration(cursor);
    // A `#[parallel]` loop has to stay counted, and one of 2^64 iterations would never end anyway.
    let is_widened = range.count.parallel && may_fill_its_type(cursor, range);
    if is_widened {
        last = cursor.cast(last, Scalar::U64);
        last = cursor.binary_int(BinaryOp::Min, last, (u64::MAX - 1).into());
    }
    let first = cursor.int(cursor.scalar(last), 0);
    let mut iteration = |cursor: &mut Cursor, number: Value, carried: &[Value]| {
        let counter = range.counter(cursor, number);
        replaced.replace(cursor, &[counted.counter], &[counter]);
        replaced.replace(cursor, &counted.carried.params, carried);
        contents(cursor, counted.body, replaced);
        let next = counted.carried.next.iter().map(|&value| replaced.get(value)).collect();
        Iteration { stop: replaced.get(counted.stop), next }
    };
    if is_widened || !may_fill_its_type(cursor, range) {
        let trip_count = cursor.binary_int(BinaryOp::Add, last, 1);
        let trip_count = cursor.select(any, trip_count, first);
        let mut numbers = LoopRange::unit(cursor, first, trip_count);
        numbers.count.parallel = range.count.parallel;
        return cursor.for_loop(numbers, entry, iteration);
    }

    // The trip count may not fit any type, so the loop carries a flag that the last iteration sets.
    let none = cursor.unary(UnaryOp::Not, any);
    let body = |cursor: &mut Cursor, params: &[Value]| {
        let [_, number, ref carried @ ..] = *params else { unreachable!("two values were added") };
        let Iteration { stop, next } = iteration(cursor, number, carried);
        let was_last = cursor.compare(CompareOp::Eq, number, last);
        let is_done = cursor.binary(BinaryOp::Or, was_last, stop);
        [is_done, cursor.binary_int(BinaryOp::Add, number, 1)].into_iter().chain(next).collect()
    };
    cursor.while_loop(&[&[none, first], entry].concat(), |_, params| params[0], body)[2..].into()
}

/// Whether `range` may have every number of a type that is as wide as its trip count.
fn may_fill_its_type(function: &Function, range: LoopRange) -> bool {
    let ty = function.scalar(range.start);
    let whole = [ty.range().0, ty.range().1, 1];
    let may_be = |(bound, whole)| function.as_int(bound).is_none_or(|known| known == whole);
    range.count.inclusive && ty.size() >= 4 && range.bounds().into_iter().zip(whole).all(may_be)
}
