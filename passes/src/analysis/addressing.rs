//! Finds the loads that a later compiler must not repeat.
//!
//! A compiler that assumes no data races may load a value again, and not keep it in a register.
//! If another work-item changes it in between, an index is then checked as one number and used as
//! another, and a race that should give an unspecified value reaches outside its buffer.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Function, Inst, InstData, Op, Value};

use super::dependence::{Criterion, Dependences};
use super::usage::contended;

/// How many operations back a comparison says something of a value, as far as the proof of bounds looks.
const DEPTH: u32 = 6;

/// The results of the loads that an index depends on, from memory that other work-items may change.
pub fn raced_indices(function: &Function) -> FxHashSet<Value> {
    let contended = contended(function);
    let loads = function
        .insts()
        .filter(|inst| inst.as_load().is_some_and(|at| contended.contains(&at.base)));
    let mut loads: FxHashSet<Value> = loads.map(|inst| inst.results[0]).collect();
    if !loads.is_empty() {
        let indices = function.insts().filter_map(InstData::as_access).flat_map(|at| at.position());
        let slice = Dependences::of(function).slice(indices, [], &Bounds::of(function));
        loads.retain(|load| slice.values.contains(load));
    }
    loads
}

/// An index may be in bounds because of what it is compared with, so those values count as well.
struct Bounds(FxHashMap<Value, Vec<Value>>);

impl Bounds {
    fn of(function: &Function) -> Bounds {
        let mut compared = FxHashMap::<Value, Vec<Value>>::default();
        for test in function.insts().filter(|inst| matches!(inst.op, Op::Compare(_))) {
            let mut terms = Vec::new();
            test.operands.iter().for_each(|&side| add_terms(function, side, DEPTH, &mut terms));
            terms
                .into_iter()
                .for_each(|term| compared.entry(term).or_default().extend(&test.operands));
        }
        Bounds(compared)
    }
}

/// Lists the integer `value`, and those from which arithmetic makes it.
fn add_terms(function: &Function, value: Value, depth: u32, terms: &mut Vec<Value>) {
    if function.as_constant(value).is_some() || !function.scalar(value).is_int() {
        return;
    }
    terms.push(value);
    let is_arithmetic = |inst: &&InstData| {
        depth > 0 && matches!(inst.op, Op::Binary(_) | Op::Unary(_) | Op::Cast(_))
    };
    for &operand in
        function.producer(value).filter(is_arithmetic).iter().flat_map(|it| &it.operands)
    {
        add_terms(function, operand, depth - 1, terms);
    }
}

impl Criterion for Bounds {
    fn follows_control(&self, _: Inst) -> bool {
        false
    }

    fn companions(&self, value: Value) -> &[Value] {
        self.0.get(&value).map_or(&[], Vec::as_slice)
    }
}
