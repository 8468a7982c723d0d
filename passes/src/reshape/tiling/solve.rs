//! Solves an equation of integers in a loop for the term that changes: `a + x == b` becomes
//! `x == b - a`, whose right side leaves the loop. It is exact, because integers wrap.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{BinaryOp, CompareOp, Function, Op, Value, rewrite};

use crate::reshape::specialise::simplify;

pub(super) fn run(function: &mut Function) {
    // The values that change from turn to turn, for the body of each loop.
    let mut bodies = FxHashMap::default();
    for inst in function.insts() {
        if let Op::For { body, .. } = inst.op {
            let results = function[body].insts.iter().flat_map(|&inst| &function[inst].results);
            bodies.insert(
                body,
                results.chain(&function[body].params).copied().collect::<FxHashSet<Value>>(),
            );
        }
    }
    rewrite(function, |cursor, inst| {
        let Op::Compare(CompareOp::Eq | CompareOp::Ne) = cursor[inst].op else { return None };
        let changing = bodies.get(&cursor.region)?;
        let sides = |pair: &[Value]| match [0, 1].map(|at| changing.contains(&pair[at])) {
            [true, false] => Some((pair[0], pair[1])),
            [false, true] => Some((pair[1], pair[0])),
            _ => None,
        };
        let (sum, total) =
            sides(&cursor[inst].operands).filter(|&(sum, _)| cursor.scalar(sum).is_int())?;
        let (term, rest) = sides(
            &cursor.producer(sum).filter(|sum| sum.op == Op::Binary(BinaryOp::Add))?.operands,
        )?;
        let wanted = cursor.binary(BinaryOp::Sub, total, rest);
        cursor[inst].operands = [term, wanted][..].into();
        None
    });
    simplify(function);
}
