//! Leaves one form of counted loop, and takes a work-item's numbers from the context alone.

use trilby_ir::{
    Axis, BinaryOp, Builtin, CompareOp, Count, Cursor, Function, Inst, InstData, Op, Region,
    Scalar, Substitution, UnaryOp, Value, Values, rewrite,
};

use crate::counting::Counting;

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
    cursor[region].yields = cursor.within(region, |cursor| contents(cursor, region, replaced));
}

/// Moves what `region` holds to the cursor, lowered, and gives its yields.
fn contents(cursor: &mut Cursor, region: Region, replaced: &mut Substitution) -> Values {
    for inst in std::mem::take(&mut cursor[region].insts) {
        replaced.apply(&mut cursor[inst].operands);
        let data = cursor[inst].clone();
        cursor.span = data.span;
        match data.op {
            Op::Parallel { body, .. } => {
                let innermost_first =
                    Counting::of(&data).into_iter().zip(cursor[body].params.clone()).rev();
                for ((counting, param), &axis) in innermost_first.zip(Axis::ALL) {
                    let item = cursor.value(Op::Context(Builtin::Item, axis), &[]);
                    let counter = counting.counter(cursor, item);
                    replaced.replace(cursor, &[param], &[counter]);
                }
                contents(cursor, body, replaced);
            }
            Op::For { count, body }
                if count != Count::default() || cursor.as_int(data.operands[2]) != Some(1) =>
            {
                let results = number_turns(cursor, inst, body, replaced);
                replaced.replace(cursor, &data.results, &results);
            }
            _ => {
                data.op.regions().into_iter().for_each(|inner| loops(cursor, inner, replaced));
                cursor.keep(inst);
            }
        }
    }
    cursor[region].yields.iter().map(|&value| replaced.get(value)).collect()
}

/// Counts the turns of a `For` from 0, and works out its own counter in each.
fn number_turns(
    cursor: &mut Cursor,
    inst: Inst,
    body: Region,
    replaced: &mut Substitution,
) -> Values {
    let data = cursor[inst].clone();
    let (counting, entry) = (Counting::of(&data)[0], &data.operands[3..]);
    let (any, last) = counting.last_turn(cursor);
    let first = cursor.int(cursor.scalar(last), 0);
    let types = cursor.types(&[&[first], entry].concat());
    let mut turn = |cursor: &mut Cursor, params: &[Value]| {
        let arguments = [&[counting.counter(cursor, params[0])], &params[1..]].concat();
        let originals = cursor[body].params.clone();
        replaced.replace(cursor, &originals, &arguments);
        contents(cursor, body, replaced)
    };
    if !may_fill_its_type(cursor, &data) {
        let turns = cursor.binary_int(BinaryOp::Add, last, 1);
        let (turns, step) = (cursor.select(any, turns, first), cursor.int(cursor.scalar(last), 1));
        let body = cursor.region(&types, turn);
        return cursor.emit(
            Op::For { count: Count::default(), body },
            &[&[first, turns, step], entry].concat(),
        );
    }

    // The number of turns may not fit any type, so the loop carries a flag for the last.
    let none = cursor.unary(UnaryOp::Not, any);
    let header =
        cursor.region(&[cursor.types(&[none]), types].concat(), |_, params| params[..1].into());
    let params = cursor[header].params.clone();
    let body = cursor.region(&[], |cursor, _| {
        let yields = turn(cursor, &params[1..]);
        let was_last = cursor.compare(CompareOp::Eq, params[1], last);
        let own = [
            cursor.binary(BinaryOp::Or, was_last, yields[0]),
            cursor.binary_int(BinaryOp::Add, params[1], 1),
        ];
        [&own, &yields[1..]].concat().into()
    });
    cursor.emit(Op::While { header, body }, &[&[none, first], entry].concat())[2..].into()
}

/// Whether a `For` may visit every number of a type that is as wide as the count of its turns.
fn may_fill_its_type(function: &Function, inst: &InstData) -> bool {
    let ty = function.scalar(inst.operands[0]);
    let whole = [ty.range().0, ty.range().1, 1];
    let may_be_whole = inst
        .operands
        .iter()
        .zip(whole)
        .all(|(&bound, whole)| function.as_int(bound).is_none_or(|known| known == whole));
    matches!(inst.op, Op::For { count, .. } if count.inclusive) && ty.size() >= 4 && may_be_whole
}
