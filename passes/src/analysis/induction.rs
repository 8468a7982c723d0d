//! Induction variables: finds the `while` loops that count up or down to a bound.
//!
//! ```text
//! while i < v.len() && v[i] != 0 { i += 1; }
//! ```

use rustc_hash::FxHashSet;
use trilby_ir::{CompareOp, Function, Inst, InstData, Op, Value, WhileLoop};

use super::dependence::Dependences;
use super::exits::depends_on;
use super::paths::Path;
use super::termination::{cannot_wrap, step_of};

/// A variable that each iteration steps unless it is the last, and whose bound ends the loop.
pub(crate) struct Induction {
    /// Its position among the carried values.
    pub(crate) position: usize,
    pub(crate) step: i128,
    /// The comparison with the bound, and the value with which that lets the loop go on.
    pub(crate) test: (Inst, bool),
    /// The same as a relation of the variable to the operand of the test at this position.
    pub(crate) goes_on: (CompareOp, usize),
    /// What every run of the loop computes first, and would compute alike in each iteration. The bound may be one.
    pub(crate) invariants: Vec<Inst>,
    /// The position of the carried flag by which the body ends the loop, if the header only tests that.
    pub(crate) flag: Option<usize>,
    /// Whether the loop has another exit, which depends on what earlier iterations have computed or stored.
    pub(crate) has_dependent_exit: bool,
}

impl Induction {
    pub(crate) fn of(
        function: &Function,
        all: &Dependences,
        tested: &WhileLoop,
    ) -> Option<Induction> {
        let (carried, regions) = (&tested.carried, [tested.header, tested.body]);
        let inside = || regions.iter().flat_map(|&it| function.walk(it)).map(|it| &function[it]);
        let flag = carried.params.iter().position(|&param| param == tested.stop).filter(|&at| {
            function[tested.header].insts.is_empty()
                && function.as_int(carried.entry[at]) == Some(0)
        });
        let (first, stop) =
            flag.map_or((tested.header, tested.stop), |at| (tested.body, carried.next[at]));
        // Only a loop with a test can wait for other work-items, and so must see what they store.
        (!inside().any(|inst| inst.op == Op::Barrier || inst.op.needs_subgroups())).then_some(())?;
        let written: FxHashSet<Value> = inside().filter_map(InstData::written_base).collect();
        let start = &function[first].insts;
        let (invariants, varying) = invariants(function, start, &carried.params, &written);
        // What does not hang on the test also runs once after the last step, and copies of loops for that
        // would double with each level of a nest.
        let guards = guards_of_loops(function, start);

        let induction = |inst: Inst, truth: bool, side: usize| {
            let data = &function[inst];
            let Op::Compare(op) = data.op else { return None };
            let (variable, bound) = (data.operands[1 - side], data.operands[side]);
            let position = carried.params.iter().position(|&param| param == variable)?;
            let (ty, mut path, mut step) =
                (function.scalar(bound), Path::any(function, stop), None);
            let steps = ty.is_int()
                && !varying.contains(&bound)
                && guards.iter().all(|&guard| guard == Some(data.results[0]))
                && path.stops_if(data.results[0], !truth)
                && path.stops_or_gives(carried.next[position], &mut |_, next| {
                    step_of(function, variable, next)
                        .is_some_and(|own| *step.get_or_insert(own) == own)
                });
            let step = step.filter(|step| steps && step.abs() <= ty.range().1)?;
            let op = if truth { op } else { op.negated() };
            let op = if side == 1 { op } else { op.swapped() };
            (op != CompareOp::Ne && cannot_wrap(function, op, bound, step)).then_some(())?;

            let is_other = |&(at, _): &(usize, &Value)| at != position && Some(at) != flag;
            let others = carried.params.iter().enumerate().filter(is_other).map(|it| *it.1);
            let state: Vec<Value> = others.chain(written.iter().copied()).collect();
            Some(Induction {
                position,
                step,
                test: (inst, truth),
                goes_on: (op, side),
                invariants: invariants.clone(),
                flag,
                has_dependent_exit: depends_on(function, all, stop, &regions, &state),
            })
        };
        let ways = [(true, 1), (false, 1), (true, 0), (false, 0)];
        start
            .iter()
            .find_map(|&inst| ways.iter().find_map(|&(truth, side)| induction(inst, truth, side)))
    }
}

/// The conditions of those `insts` that are or hold a loop. One that is no branch has none.
fn guards_of_loops(function: &Function, insts: &[Inst]) -> FxHashSet<Option<Value>> {
    let is_loop = |inst: Inst| function.as_loop(&function[inst]).is_some();
    let loops = insts.iter().filter(|&&inst| function.walk_whole(inst).any(is_loop));
    loops.map(|&inst| Some(function[inst].as_branch()?.condition)).collect()
}

/// Those of the first `insts` of a loop that could run before it, and all values that the others give or take from it.
fn invariants(
    function: &Function,
    insts: &[Inst],
    params: &[Value],
    written: &FxHashSet<Value>,
) -> (Vec<Inst>, FxHashSet<Value>) {
    let (mut found, mut varying) = (Vec::new(), FxHashSet::from_iter(params.iter().copied()));
    // A check keeps its place among other effects, and a load stays after any check of it.
    let mut is_first = true;
    for &inst in insts {
        let data = &function[inst];
        let is_fixed = matches!(data.op, Op::Check(_))
            || data.as_load().is_some_and(|load| !written.contains(&load.base));
        let may_move = (is_first && (is_fixed || data.op.is_pure()))
            || super::cost::speculation(function, data).is_some();
        if may_move && !data.operands.iter().any(|operand| varying.contains(operand)) {
            found.push(inst);
        } else {
            is_first &= data.op.is_pure();
            varying.extend(data.results.iter().copied());
        }
    }
    (found, varying)
}
