//! Writes out turns of the innermost counted loops, so that their accesses can be shared and joined.

use trilby_ir::{
    BinaryOp, Cursor, Function, Inst, Op, Region, Substitution, Value, Values, rewrite,
};

use crate::transform::tidy;

/// The most turns, and operations in all turns, of a loop that is written out whole.
const WHOLE: (i128, usize) = (32, 512);
/// For a longer loop: how many turns become one, if those are within so many operations in a tile.
const PARTS: [(i128, usize); 3] = [(8, 1024), (4, 2048), (2, 512)];
/// The same two numbers for a loop whose bounds are not constants.
const OPEN: (i128, usize) = (4, 256);

/// `items` is the size of the tile that will multiply the code.
pub(super) fn run(function: &mut Function, items: usize) {
    let body = function.body();
    Unroller { items, ..Unroller::default() }.region(&mut Cursor::new(function), body);
    tidy(function);
}

/// Gives each short loop that loads, and whose bounds are not constants, a twin that takes several
/// turns at once, so that their loads overlap. The loop itself keeps the turns that are left over.
pub(super) fn open_loops(function: &mut Function) {
    let ((part, most), mut unroller) = (OPEN, Unroller::default());
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        let (&Op::For { body, .. }, &[start, end, ..]) = (&data.op, &data.operands[..]) else {
            return None;
        };
        let is_open = cursor.as_int(start).is_none() || cursor.as_int(end).is_none();
        let loads = cursor.walk(body).any(|inst| matches!(cursor[inst].op, Op::Load(_)));
        simple_size(cursor, body)
            .filter(|size| is_open && loads && part as usize * size <= most)?;

        // The number of turns may not fit the counter's type, but a quarter of it does.
        let (ty, end) = (cursor.scalar(start), cursor.binary(BinaryOp::Max, start, end));
        let turns = cursor.binary(BinaryOp::Sub, end, start);
        let turns = cursor.cast(turns, ty.unsigned());
        let rounds = cursor.binary_int(BinaryOp::Shr, turns, part.ilog2().into());
        let (zero, rounds) = (cursor.int(ty, 0), cursor.cast(rounds, ty));
        let first_of = |cursor: &mut Cursor, round| {
            let before = cursor.binary_int(BinaryOp::Mul, round, part);
            cursor.binary(BinaryOp::Add, start, before)
        };
        let carried = cursor.repeat(zero, rounds, &data.operands[3..], |cursor, round, carried| {
            let first = first_of(cursor, round);
            unroller.turns(cursor, body, first, 0..part, carried)
        });
        cursor[inst].operands[0] = first_of(cursor, rounds);
        cursor[inst].operands[3..].copy_from_slice(&carried);
        None
    });
}

#[derive(Default)]
struct Unroller {
    items: usize,
    replaced: Substitution,
    copies: Substitution,
}

impl Unroller {
    fn region(&mut self, cursor: &mut Cursor, region: Region) {
        cursor.within(region, |cursor| {
            for inst in cursor.take_insts() {
                self.replaced.apply(&mut cursor[inst].operands);
                cursor[inst].op.regions().into_iter().for_each(|inner| self.region(cursor, inner));
                let results = cursor[inst].results.clone();
                match self.unroll(cursor, inst) {
                    Some(values) => self.replaced.replace(cursor, &results, &values),
                    None => cursor.keep(inst),
                }
            }
            self.replaced.apply(&mut cursor[region].yields);
        });
    }

    fn unroll(&mut self, cursor: &mut Cursor, inst: Inst) -> Option<Values> {
        let data = cursor[inst].clone();
        let Op::For { body, .. } = data.op else { return None };
        let (ty, start) = (cursor.scalar(data.operands[0]), cursor.as_int(data.operands[0])?);
        let turns = (cursor.as_int(data.operands[1])? - start).max(0);
        let size = simple_size(cursor, body)?;
        let mut carried = Values::from(&data.operands[3..]);
        let mut done = 0;
        if turns > WHOLE.0 || turns as usize * size > WHOLE.1 {
            let fits = |&(part, most): &(i128, usize)| part as usize * size * self.items <= most;
            let part = PARTS.into_iter().find(fits)?.0;
            let [zero, rounds] = [0, turns / part].map(|bound| cursor.int(ty, bound));
            carried = cursor.repeat(zero, rounds, &carried, |cursor, round, carried| {
                let first = cursor.binary_int(BinaryOp::Mul, round, part);
                self.turns(cursor, body, first, start..start + part, carried)
            });
            done = turns / part * part;
        }
        let zero = cursor.int(ty, 0);
        Some(self.turns(cursor, body, zero, start + done..start + turns, &carried))
    }

    /// Writes out `body` with its counter at `first` plus each of `offsets`.
    fn turns(
        &mut self,
        cursor: &mut Cursor,
        body: Region,
        first: Value,
        offsets: std::ops::Range<i128>,
        carried: &[Value],
    ) -> Values {
        offsets.fold(carried.into(), |mut carried: Values, offset| {
            carried.insert(0, cursor.binary_int(BinaryOp::Add, first, offset));
            cursor.duplicate(body, &carried, &mut self.copies)[1..].into()
        })
    }
}

/// The operations in a loop's body, if it holds no loop and never stops early.
fn simple_size(function: &Function, body: Region) -> Option<usize> {
    let loops = |inst: Inst| matches!(function[inst].op, Op::For { .. } | Op::While { .. });
    let simple =
        function.as_int(function[body].yields[0]) == Some(0) && !function.walk(body).any(loops);
    simple.then(|| function.walk(body).count())
}
