//! Removes what nothing needs: operations, results of branches, values that only go round a loop,
//! and stores to private arrays that are never read. Checks stay, so a fault does not depend on
//! how clever the compiler is. So does a loop that is not known to end: what follows it may be
//! true only because it has.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::{Def, Function, Inst, InstData, Loop, Region, Value, Values};

use crate::analysis::{flow, termination};

pub(crate) fn run(function: &mut Function) {
    keep_only(function, |function, inst| {
        inst.op.has_effect() || termination::may_not_end(function, inst)
    });
}

/// Keeps the operations that are `wanted`, and all that they need.
pub(crate) fn keep_only(function: &mut Function, wanted: fn(&Function, &InstData) -> bool) {
    let (mut liveness, body) = (Liveness::default(), function.body());
    liveness.survey(function, body, None, wanted);
    liveness.spread(function);
    liveness.sweep(function, body);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Inst(Inst),
    Value(Value),
}

#[derive(Default)]
struct Liveness {
    /// What each node needs, apart from an instruction's operands and a value's instruction.
    needs: FxHashMap<Node, SmallVec<[Node; 2]>>,
    pending: Vec<Node>,
    insts: EntitySet<Inst>,
    values: EntitySet<Value>,
}

impl Liveness {
    fn need(&mut self, node: Node, needed: Node) {
        self.needs.entry(node).or_default().push(needed);
    }

    fn survey(
        &mut self,
        function: &Function,
        region: Region,
        parent: Option<Inst>,
        wanted: fn(&Function, &InstData) -> bool,
    ) {
        for &inst in &function[region].insts {
            let data = &function[inst];
            if let Some(parent) = parent {
                self.need(Node::Inst(inst), Node::Inst(parent));
            }
            if let Some(store) = data.as_store().filter(|store| function.is_private(store.base)) {
                self.need(Node::Value(store.base), Node::Inst(inst));
            } else if wanted(function, data) {
                self.pending.push(Node::Inst(inst));
            }
            flow::merges(function, data)
                .into_iter()
                .for_each(|merge| self.need(Node::Value(merge.to), Node::Value(merge.from)));
            data.op
                .regions()
                .into_iter()
                .for_each(|inner| self.survey(function, inner, Some(inst), wanted));
        }
    }

    fn spread(&mut self, function: &Function) {
        while let Some(node) = self.pending.pop() {
            match node {
                Node::Inst(inst) if self.insts.insert(inst) => {
                    let data = &function[inst];
                    let stop = function.as_loop(data).map(|repeated| repeated.stop);
                    let needed = data.own_operands().iter().copied().chain(stop);
                    self.pending.extend(needed.map(Node::Value));
                }
                Node::Value(value) if self.values.insert(value) => {
                    if let Def::Result(inst) = *function.def(value) {
                        self.pending.push(Node::Inst(inst));
                    }
                }
                _ => continue,
            }
            self.pending.extend(self.needs.remove(&node).into_iter().flatten());
        }
    }

    fn sweep(&self, function: &mut Function, region: Region) {
        function[region].insts.retain(|&inst| self.insts.contains(inst));
        for inst in function[region].insts.clone() {
            let regions = function[inst].op.regions();
            if regions.is_empty() {
                continue;
            }
            let repeated = function.as_loop(&function[inst]);
            let merged = repeated
                .as_ref()
                .map_or(&function[inst].results, |repeated| &repeated.carried.params);
            let live: Vec<bool> = merged.iter().map(|&value| self.values.contains(value)).collect();
            match repeated {
                Some(Loop { first, last, .. }) => {
                    retain_last(&mut function[inst].operands, &live);
                    retain_last(&mut function[first].params, &live);
                    retain_last(&mut function[last].yields, &live);
                }
                None => {
                    regions.iter().for_each(|&arm| retain_last(&mut function[arm].yields, &live))
                }
            }
            retain_last(&mut function[inst].results, &live);
            regions.into_iter().for_each(|inner| self.sweep(function, inner));
        }
    }
}

/// Drops those of the last values that are not `live`.
fn retain_last(values: &mut Values, live: &[bool]) {
    let mut keep = std::iter::repeat_n(true, values.len() - live.len()).chain(live.iter().copied());
    values.retain(|_| keep.next() == Some(true));
}
