//! Finds the branches and loops on which it depends which barriers a group reaches.
//!
//! It follows the values that decide each branch or loop round a barrier back to their sources,
//! through private memory too. Those values are uniform, or the kernel would have been refused. So
//! the whole group is in step in each branch and loop that is met on the way. The same goes for a
//! subgroup, and what it does together.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Def, Function, Inst, Op, Region, Value};

/// `holders`, which are all that hold a barrier, and the others that steer.
pub(super) fn spread(function: &Function, holders: &FxHashSet<Inst>) -> FxHashSet<Inst> {
    let mut tracer = Tracer::default();
    for inst in function.walk(function.body()) {
        let data = &function[inst];
        for region in data.op.regions() {
            tracer.owners.insert(region, inst);
            tracer.parents.extend(function[region].insts.iter().map(|&inner| (inner, inst)));
        }
        if matches!(data.op, Op::Store(_) | Op::Atomic(..)) {
            tracer.writers.entry(data.operands[0]).or_default().push(inst);
        }
    }
    holders.iter().for_each(|&inst| tracer.steer(function, Some(inst)));
    let mut seen = FxHashSet::default();
    while let Some(value) = tracer.pending.pop() {
        if seen.insert(value) {
            tracer.follow(function, value);
        }
    }
    tracer.steering
}

#[derive(Default)]
struct Tracer {
    owners: FxHashMap<Region, Inst>,
    parents: FxHashMap<Inst, Inst>,
    /// What writes each origin.
    writers: FxHashMap<Value, Vec<Inst>>,
    steering: FxHashSet<Inst>,
    pending: Vec<Value>,
}

impl Tracer {
    /// Marks a branch or a loop, and those round it.
    fn steer(&mut self, function: &Function, mut next: Option<Inst>) {
        while let Some(inst) = next.filter(|&inst| self.steering.insert(inst)) {
            let operands = &function[inst].operands;
            match function[inst].op {
                Op::For { body, .. } => {
                    self.pending.extend([operands[0], operands[1], function[body].yields[0]])
                }
                Op::While { header, .. } => self.pending.push(function[header].yields[0]),
                _ => self.pending.push(operands[0]),
            }
            next = self.parents.get(&inst).copied();
        }
    }

    fn follow(&mut self, function: &Function, value: Value) {
        let (inst, siblings) = match *function.def(value) {
            Def::Result(inst) => (inst, &function[inst].results),
            Def::Param(region) if region != function.body() => {
                (self.owners[&region], &function[region].params)
            }
            _ => return,
        };
        // Carried values come last among results, parameters, yields and operands alike.
        let from_end = siblings.iter().rev().position(|&sibling| sibling == value);
        let same = |values: &[Value]| values.iter().rev().nth(from_end?).copied();
        let data = &function[inst];
        let sources = match data.op {
            Op::If { then, otherwise } => [&function[then].yields, &function[otherwise].yields],
            Op::For { body, .. } | Op::While { body, .. } => {
                [&data.operands, &function[body].yields]
            }
            // Lanes share their faults here, and may differ in what they bring.
            Op::Exchange(_) => return,
            Op::Private(_) => return self.follow_writers(function, value),
            _ => return self.pending.extend(&data.operands),
        };
        self.pending.extend(sources.into_iter().filter_map(|values| same(values)));
        self.steer(function, Some(inst));
    }

    fn follow_writers(&mut self, function: &Function, origin: Value) {
        for writer in self.writers.remove(&origin).unwrap_or_default() {
            self.pending.extend(&function[writer].operands);
            self.steer(function, self.parents.get(&writer).copied());
        }
    }
}
