//! Reverse if-conversion: makes one branch of several selects whose condition is seldom true.
//!
//! ```text
//! let p = found.select(i, p);             let (p, q, r) = if found { (i, j, k) }
//! let q = found.select(j, q);     ──►                     else { (p, q, r) };
//! let r = found.select(k, r);
//! ```
//!
//! A processor predicts such a branch, and then does none of the work. One that it cannot predict
//! costs more than twice what the selects do, so only two kinds of condition are trusted:
//!
//! - A search: an equality of integers with wide ranges, on which values are replaced. Where they
//!   are accumulated instead, as in a sum over one class, matches are expected.
//! - A new record: a comparison with the least or the greatest so far. Among `n` numbers in random
//!   order there are about `ln n` records.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{CompareOp, Def, Function, Inst, Op, Region, Value, Values, rewrite};

use crate::analysis::integers::{Given, Integers};

/// Fewer selects cost no more than a branch.
const MIN_SELECTS: usize = 3;
/// An integer with a smaller range than this may well be a class or a character.
const WIDE_RANGE: i128 = 1 << 16;

/// `core` has been lowered. Each new branch has two empty arms, of which the first is the rare one.
pub(super) fn branch_on_rare_updates(core: &mut Function) {
    let regions = core.insts().flat_map(|inst| inst.op.regions());
    let runs: Vec<Vec<Select>> = regions.flat_map(|region| runs(core, region)).collect();
    if runs.is_empty() {
        return;
    }
    let integers = Integers::of(core, Given::Nothing);
    let rare = runs.iter().filter(|run| is_search(core, &integers, run) || is_record(core, run));
    let starts: FxHashMap<Inst, &Vec<Select>> = rare.map(|run| (run[0].inst, run)).collect();

    // The branch is made at the first select of its run, and gives the results of all.
    let (mut results, mut replaced) = (FxHashMap::default(), FxHashMap::default());
    rewrite(core, |cursor, inst| {
        if let Some(run) = starts.get(&inst) {
            let current = |value| replaced.get(&value).copied().unwrap_or(value);
            let merged = cursor.branch(current(run[0].condition), |_, holds| {
                run.iter().map(|it| current(if holds { it.taken } else { it.kept })).collect()
            });
            for (select, result) in run.iter().zip(merged) {
                results.insert(select.inst, result);
                replaced.insert(select.result, result);
            }
        }
        results.remove(&inst).map(|result| Values::from_elem(result, 1))
    });
}

/// `result = condition.select(taken, kept)`.
#[derive(Clone, Copy)]
struct Select {
    inst: Inst,
    condition: Value,
    taken: Value,
    kept: Value,
    result: Value,
}

/// The long runs of adjacent selects on one condition, none of which needs another.
fn runs(function: &Function, region: Region) -> Vec<Vec<Select>> {
    let (mut runs, mut results) = (vec![Vec::<Select>::new()], FxHashSet::default());
    for &inst in &function[region].insts {
        let data = &function[inst];
        let select = match (&data.op, &data.operands[..]) {
            (Op::Select, &[condition, taken, kept]) => {
                Some(Select { inst, condition, taken, kept, result: data.results[0] })
            }
            _ => None,
        };
        let run = runs.last_mut().expect("one run is always open");
        let continues = |next: Select| {
            next.condition == run[0].condition && !data.operands.iter().any(|x| results.contains(x))
        };
        if run.is_empty() || select.is_some_and(continues) {
            run.extend(select);
        } else {
            runs.push(Vec::from_iter(select));
            results.clear();
        }
        results.extend(select.map(|select| select.result));
    }
    runs.retain(|run| run.len() >= MIN_SELECTS);
    runs
}

/// The comparison that decides `run`, and its operands.
fn comparison(function: &Function, run: &[Select]) -> Option<(CompareOp, [Value; 2])> {
    let test = function.producer(run[0].condition)?;
    let (&Op::Compare(op), &[a, b]) = (&test.op, &test.operands[..]) else { return None };
    Some((op, [a, b]))
}

fn is_search(function: &Function, integers: &Integers, run: &[Select]) -> bool {
    let Some((CompareOp::Eq, sides)) = comparison(function, run) else { return false };
    let is_wide = |&side: &Value| {
        let range = function.scalar(side).is_int().then(|| integers.range(function, side));
        range.is_some_and(|range| range.high - range.low >= WIDE_RANGE)
    };
    let accumulates = |select: &Select| {
        function.producer(select.taken).is_some_and(|inst| inst.operands.contains(&select.kept))
    };
    sides.iter().any(is_wide) && !run.iter().any(accumulates)
}

fn is_record(function: &Function, run: &[Select]) -> bool {
    // With `<=`, each repetition of the record would count as a new one.
    let Some((CompareOp::Lt | CompareOp::Gt, [a, b])) = comparison(function, run) else {
        return false;
    };
    run.iter().any(|&Select { taken, kept, .. }| {
        let is_carried = matches!(*function.def(kept), Def::Param(of) if of != function.body());
        is_carried && ([taken, kept] == [a, b] || [taken, kept] == [b, a])
    })
}
