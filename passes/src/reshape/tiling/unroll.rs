//! Writes out turns of the innermost counted loops, so that their accesses can be shared and joined.

use trilby_ir::{BinaryOp, Cursor, Function, Inst, Op, Region, Substitution, Value, Values};

use crate::transform::tidy;

/// The most turns, and operations in all turns, of a loop that is written out whole.
const WHOLE: (i128, usize) = (32, 512);
/// For a longer loop: how many turns become one, if those are within so many operations in a tile.
const PARTS: [(i128, usize); 3] = [(8, 1024), (4, 2048), (2, 512)];

/// `items` is the size of the tile that will multiply the code.
pub(super) fn run(function: &mut Function, items: usize) {
    let body = function.body();
    Unroller { items, ..Unroller::default() }.region(&mut Cursor::new(function), body);
    tidy(function);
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
                (0..part).fold(carried.into(), |carried, turn| {
                    let counter = cursor.binary_int(BinaryOp::Add, first, start + turn);
                    self.turn(cursor, body, counter, carried)
                })
            });
            done = turns / part * part;
        }
        Some((done..turns).fold(carried, |carried, turn| {
            let counter = cursor.int(ty, start + turn);
            self.turn(cursor, body, counter, carried)
        }))
    }

    fn turn(
        &mut self,
        cursor: &mut Cursor,
        body: Region,
        counter: Value,
        mut carried: Values,
    ) -> Values {
        carried.insert(0, counter);
        cursor.duplicate(body, &carried, &mut self.copies)[1..].into()
    }
}

/// The operations in a loop's body, if it holds no loop and never stops early.
fn simple_size(function: &Function, body: Region) -> Option<usize> {
    let loops = |inst: Inst| matches!(function[inst].op, Op::For { .. } | Op::While { .. });
    let simple =
        function.as_int(function[body].yields[0]) == Some(0) && !function.walk(body).any(loops);
    simple.then(|| function.walk(body).count())
}
