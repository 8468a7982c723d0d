//! Induction-variable recognition: turns a `while` loop that counts into a `for`, which later passes can
//! prove the checks of, and share among threads.
//!
//! ```text
//! let mut i = 0;                              let mut i = n.max(0);
//! while i < n && v[i] != 0 {          ──►     for k in 0..n {
//!     i += 1;                                     if v[k] == 0 { i = k; break; }
//! }                                           }
//! ```
//!
//! A loop whose other exit depends on earlier iterations, as Mandelbrot's does, could not be shared. It
//! would only pay for testing in two places, so it stays as it is.

use rustc_hash::FxHashMap;
use trilby_ir::{
    BinaryOp, CompareOp, Count, Cursor, Function, Inst, Iteration, LoopRange, Scalar, Substitution,
    UnaryOp, Value, Values, WhileLoop, rewrite,
};

use super::tidy;
use crate::analysis::dependence::Dependences;
use crate::analysis::induction::Induction;

/// Each round takes the outermost of the loops that are left.
const ROUNDS: usize = 4;

type Gains = fn(&Function, &WhileLoop, &Induction) -> bool;

pub(crate) fn run(function: &mut Function) {
    count_loops(function, |_, _, induction| !induction.has_dependent_exit);
}

/// Converts the loops that count, and that would gain by it.
pub(super) fn count_loops(function: &mut Function, gains: Gains) {
    for _ in 0..ROUNDS {
        let chosen = choose(function, gains);
        if chosen.is_empty() {
            return;
        }
        rewrite(function, |cursor, inst| Some(convert(cursor, inst, chosen.get(&inst)?)));
        // The first folds the body, which shows the second what that no longer changes.
        tidy(function);
        tidy(function);
    }
}

fn choose(function: &Function, gains: Gains) -> FxHashMap<Inst, Induction> {
    let all = std::cell::LazyCell::new(|| Dependences::of(function));
    let chosen = |inst: Inst| {
        let tested = function.as_while(&function[inst])?;
        let induction = Induction::of(function, &all, &tested)?;
        gains(function, &tested, &induction).then_some((inst, induction))
    };
    function.walk(function.body()).filter_map(chosen).collect()
}

/// Appends the `for` that takes the place of `inst`, and gives the results.
fn convert(cursor: &mut Cursor, inst: Inst, induction: &Induction) -> Values {
    let &Induction { position, step, test: (test, truth), goes_on: (op, side), .. } = induction;
    let tested = cursor.as_while(&cursor[inst]).expect("it is a `while`");
    induction.invariants.iter().for_each(|&inst| cursor.keep(inst));
    // The test becomes one more parameter, so that each copy can be told its outcome.
    let (outcome, mut given) =
        (cursor.add_param(tested.header, Scalar::Bool.into()), Substitution::default());
    given.insert(cursor[test].results[0], outcome);
    for region in [tested.header, tested.body] {
        cursor[region].insts.retain(|inst| !induction.invariants.contains(inst));
        given.apply_within(cursor, region);
    }

    let (first, bound) = (tested.carried.entry[position], cursor[test].operands[side]);
    let (ty, [start, end]) =
        (cursor.scalar(first), if step > 0 { [first, bound] } else { [bound, first] });
    let inclusive = matches!(op, CompareOp::Le | CompareOp::Ge);
    let count = Count { inclusive, reverse: step < 0, parallel: false };
    let range = LoopRange { count, start, end, step: cursor.int(ty, step.abs()) };
    // Going down, the range lacks its end where the loop lacks its bound.
    let offset = i128::from(op == CompareOp::Gt);

    let mut entry = tested.carried.entry.clone();
    entry[position] = match op {
        CompareOp::Lt if step == 1 => cursor.binary(BinaryOp::Max, first, bound),
        CompareOp::Gt if step == -1 => cursor.binary(BinaryOp::Min, first, bound),
        _ => {
            let (any, last) = range.last_iteration(cursor);
            let last = range.counter(cursor, last);
            let past = cursor.binary_int(BinaryOp::Add, last, offset + step);
            cursor.select(any, past, first)
        }
    };
    entry.push(cursor.constant(false));
    let mut left = cursor.for_loop(range, &entry, |cursor, counter, params| {
        let mut carried = Values::from(&params[..params.len() - 1]);
        carried[position] = cursor.binary_int(BinaryOp::Add, counter, offset);
        let Iteration { stop, mut next } = iteration(cursor, &tested, induction, carried, truth);
        next[position] = cursor.select(stop, next[position], params[position]);
        next.push(stop);
        Iteration { stop, next }
    });
    // The loop would have come to its test once more, which seldom does anything else.
    let has_stopped = left.pop().expect("it was carried last");
    let comes_back = cursor.unary(UnaryOp::Not, has_stopped);
    cursor.when_else(comes_back, &left, |cursor| {
        iteration(cursor, &tested, induction, left.clone(), !truth).next
    })
}

/// Appends one iteration of `tested`, in which the test of its bound has this `outcome`.
fn iteration(
    cursor: &mut Cursor,
    tested: &WhileLoop,
    induction: &Induction,
    mut carried: Values,
    outcome: bool,
) -> Iteration {
    let copies = &mut Substitution::default();
    induction.flag.into_iter().for_each(|at| carried[at] = cursor.constant(false));
    let arguments: Vec<Value> = carried.iter().copied().chain([cursor.constant(outcome)]).collect();
    let stop = cursor.duplicate(tested.header, &arguments, copies)[0];
    let goes_on = cursor.unary(UnaryOp::Not, stop);
    let next = cursor.when_else(goes_on, &carried, |it| it.duplicate(tested.body, &[], copies));
    Iteration { stop: induction.flag.map_or(stop, |at| next[at]), next }
}
