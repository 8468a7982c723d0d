//! Loop-invariant reassociation: regroups a sum of integers, or a comparison of two, so that the
//! terms which a loop does not change stand together and can be hoisted.
//!
//! ```text
//! for i in 0..n {                             let (k, t) = (a + b, c - a);
//!     s ^= a + v[i] + b;              ──►     for i in 0..n {
//!     if a + w[i] == c { .. }                     s ^= v[i] + k;
//! }                                               if w[i] == t { .. }
//!                                             }
//! ```
//!
//! Integers wrap, so sums and equalities are regrouped freely. A comparison of order is regrouped
//! only where ranges show that neither side wraps, before or after. Nothing changes unless the
//! loop is left with fewer operations.

use cranelift_entity::SecondaryMap;
use trilby_ir::{
    BinaryOp, CompareOp, Cursor, Function, Inst, InstData, Op, Region, Scalar, Value, rewrite,
};

use super::specialise::simplify;
use crate::analysis::integers::{Affine, Given, Integers, Interval};

/// Reassociates `core`, which has been lowered, and hoists what that makes loop-invariant.
pub(super) fn reassociate(core: &mut Function) {
    let mut nest = Nest::default();
    nest.survey(core, core.body(), 0, false);
    let integers = Integers::of(core, Given::Nothing);
    let planner = Planner { function: core, integers: &integers, nest: &nest };
    let mut plans = SecondaryMap::<Inst, Option<Regrouped>>::new();
    core.walk(core.body()).for_each(|inst| plans[inst] = planner.plan(&core[inst]));
    if plans.values().all(Option::is_none) {
        return;
    }
    // A form may name a value that is itself regrouped, so each instruction keeps its result.
    rewrite(core, |cursor, inst| {
        let Regrouped { op, ty, changing, invariant } = plans[inst].take()?;
        let operands = [emit(cursor, &changing, ty), emit(cursor, &invariant, ty)];
        (cursor[inst].op, cursor[inst].operands) = (op, operands[..].into());
        None
    });
    simplify(core);
}

/// Where each value is defined and used.
#[derive(Default)]
struct Nest {
    /// The loops round its definition.
    depths: SecondaryMap<Value, u32>,
    /// Whether it is defined in a loop itself, and not in a branch there, which nothing leaves.
    can_hoist: SecondaryMap<Value, bool>,
    uses: SecondaryMap<Value, u32>,
    /// Whether it is an operand of a sum in its own loop.
    is_term: SecondaryMap<Value, bool>,
}

impl Nest {
    fn survey(&mut self, function: &Function, region: Region, depth: u32, is_loop: bool) {
        function[region].params.iter().for_each(|&param| self.depths[param] = depth);
        for data in function[region].insts.iter().map(|&inst| &function[inst]) {
            let is_sum = Affine::of_operation(function, data).is_some();
            for &operand in &data.operands {
                self.uses[operand] += 1;
                self.is_term[operand] |= is_sum && self.depths[operand] == depth;
            }
            let repeats = data.op.is_loop();
            for inner in data.op.regions() {
                self.survey(function, inner, depth + u32::from(repeats), repeats);
            }
            for &result in &data.results {
                (self.depths[result], self.can_hoist[result]) = (depth, is_loop);
            }
        }
        function[region].yields.iter().for_each(|&value| self.uses[value] += 1);
    }
}

/// An instruction as `changing op invariant`, where both are of type `ty`.
#[derive(Clone)]
struct Regrouped {
    op: Op,
    ty: Scalar,
    changing: Affine,
    invariant: Affine,
}

struct Planner<'a> {
    function: &'a Function,
    integers: &'a Integers,
    nest: &'a Nest,
}

impl Planner<'_> {
    /// A form of `inst` that leaves its loop fewer operations, if there is one.
    fn plan(&self, inst: &InstData) -> Option<Regrouped> {
        let &[result] = &inst.results[..] else { return None };
        let depth = self.nest.can_hoist[result].then_some(self.nest.depths[result])?;
        let regrouped = match (&inst.op, &inst.operands[..]) {
            (&Op::Compare(op), &[a, b]) => self.comparison(op, a, b, depth)?,
            _ => self.sum(inst, result, depth)?,
        };
        let saved = self.dying(inst, &regrouped.changing, depth);
        (operations(self.function, &regrouped.changing, regrouped.ty)? < saved).then_some(regrouped)
    }

    fn sum(&self, inst: &InstData, result: Value, depth: u32) -> Option<Regrouped> {
        // A part of a larger sum is regrouped with that.
        let is_part = self.nest.is_term[result] && self.nest.uses[result] == 1;
        Affine::of_operation(self.function, inst).filter(|_| !is_part)?;
        // A sum that is too long to follow is its own only term.
        let form = Some(self.integers.affine(self.function, result))
            .filter(|form| form.as_offset() != Some((result, 0)))?;
        let (changing, invariant) = self.split(form, depth);
        let ty = self.function.scalar(result);
        Some(Regrouped { op: Op::Binary(BinaryOp::Add), ty, changing, invariant })
    }

    fn comparison(&self, op: CompareOp, a: Value, b: Value, depth: u32) -> Option<Regrouped> {
        let (function, integers) = (self.function, self.integers);
        let ty = Some(function.scalar(a)).filter(|ty| ty.is_int())?;
        let may_wrap = matches!(op, CompareOp::Eq | CompareOp::Ne);
        let form = |x| {
            if may_wrap { Some(integers.affine(function, x)) } else { integers.exact(function, x) }
        };
        let (changing, invariant) = self.split(form(a)?.plus(-1, &form(b)?)?, depth);
        let negated = |form: &Affine| Affine::default().plus(-1, form);
        let (op, changing, invariant) = match changing.terms.iter().any(|term| term.1 > 0) {
            true => (op, changing, negated(&invariant)?),
            false => (op.swapped(), negated(&changing)?, invariant),
        };
        let fits = |form| Interval::of(ty).covers(integers.extremes(function, form));
        let is_exact = may_wrap || (fits(&changing) && fits(&invariant));
        is_exact.then_some(Regrouped { op: Op::Compare(op), ty, changing, invariant })
    }

    /// The terms of `form` that the loop at `depth` changes, and the rest.
    fn split(&self, form: Affine, depth: u32) -> (Affine, Affine) {
        let (changing, invariant) =
            form.terms.into_iter().partition(|term| self.nest.depths[term.0] == depth);
        (
            Affine { terms: changing, constant: 0 },
            Affine { terms: invariant, constant: form.constant },
        )
    }

    /// How many operations of the loop at `depth` become dead code once `inst` is computed from the
    /// terms of `changing`.
    fn dying(&self, inst: &InstData, changing: &Affine, depth: u32) -> u32 {
        let (mut pending, mut count) = (inst.operands.to_vec(), 0);
        while let Some(value) = pending.pop() {
            if let Some(inst) = self.function.producer(value)
                && inst.op.is_pure()
                && changing.terms.iter().all(|term| term.0 != value)
                && self.nest.depths[value] == depth
                && self.nest.uses[value] == 1
            {
                count += 1;
                pending.extend(&inst.operands);
            }
        }
        count
    }
}

/// How many operations [`emit`] makes for a form without a constant, if it has any term.
fn operations(function: &Function, form: &Affine, ty: Scalar) -> Option<u32> {
    let own = |&(value, factor): &(Value, i64)| {
        1 + u32::from(factor.abs() != 1) + u32::from(function.scalar(value) != ty)
    };
    let starts_the_sum = form.terms.iter().any(|term| term.1 > 0);
    Some(form.terms.iter().map(own).reduce(|a, b| a + b)? - u32::from(starts_the_sum))
}

/// Computes `form` as a `ty`, with subtractions for its negative terms.
fn emit(cursor: &mut Cursor, form: &Affine, ty: Scalar) -> Value {
    let part = |sign: i64| {
        let terms = form.terms.iter().map(|&(value, factor)| (value, sign * factor));
        Affine { terms: terms.filter(|term| term.1 > 0).collect(), constant: 0 }
    };
    let added = Affine { constant: form.constant, ..part(1) }.emit(cursor, ty);
    let subtracted = part(-1).emit(cursor, ty);
    cursor.binary(BinaryOp::Sub, added, subtracted)
}
