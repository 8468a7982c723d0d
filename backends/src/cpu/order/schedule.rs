//! Instruction scheduling: orders the instructions of each block.
//!
//! Selection leaves each operation done for all registers of a vector before the next. That keeps
//! the processor busy through a long chain, but keeps many values alive. So where chains are short
//! enough for the processor to overlap them itself, each is finished before the next starts, with
//! whatever frees a register done at once. Loads and constants always wait until they are needed.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Instruction, Role};
use crate::cpu::graph::{AliasRegion, Block, Freedom, Graph, Inst, Value};

/// The longest chain of vector operations that is left to the processor to overlap with the next.
const SHORT_CHAIN: u32 = 20;

/// Instructions for which a constant stays in its register.
const CONSTANT_LIFETIME: usize = 8;

#[derive(Clone, Default)]
struct Node {
    /// Whether it is in the block that is being filled, and has no place yet.
    is_waiting: bool,
    /// The longest chain of arithmetic in the block that ends in it.
    depth: u32,
    /// Whether it, or anything in the block that it needs, must keep its place among the stores.
    is_ordered: bool,
    users: SmallVec<[Inst; 2]>,
}

pub(super) fn run<I: Instruction>(graph: &mut Graph<I>) {
    let (mut nodes, mut uses_left) = (SecondaryMap::new(), SecondaryMap::new());
    for block in graph.layout.clone() {
        let insts = std::mem::take(&mut graph[block].insts);
        let mut filler = Filler {
            graph,
            block,
            nodes: &mut nodes,
            uses_left: &mut uses_left,
            constants: FxHashMap::default(),
            keeps_order: false,
        };
        insts.iter().for_each(|&inst| filler.admit(inst));
        filler.fill(&insts);
        debug_assert!(
            memory_order(graph, &insts) == memory_order(graph, &graph[block].insts),
            "the schedule has changed the order of accesses to memory"
        );
    }
}

/// Each effect and each load of what may change, with the last effect before it that it must follow.
fn memory_order<I: Instruction>(graph: &Graph<I>, insts: &[Inst]) -> FxHashMap<Inst, Option<Inst>> {
    let (mut last, mut last_on) = (None, FxHashMap::default());
    let follows = |&inst: &Inst| match graph.freedom(inst) {
        Freedom::Fixed(region) => {
            last_on.extend(region.map(|region| (region, inst)));
            Some((inst, last.replace(inst)))
        }
        Freedom::Load(region) => Some((inst, last_on.get(&region).copied())),
        _ => None,
    };
    insts.iter().filter_map(follows).collect()
}

struct Filler<'a, I: Instruction> {
    graph: &'a mut Graph<I>,
    block: Block,
    nodes: &'a mut SecondaryMap<Inst, Node>,
    /// How often waiting instructions use each value.
    uses_left: &'a mut SecondaryMap<Value, u32>,
    /// The last copy of each constant, and the block's length when it was last used.
    constants: FxHashMap<Value, (Value, usize)>,
    keeps_order: bool,
}

impl<I: Instruction> Filler<'_, I> {
    fn waiting_producers(&self, inst: Inst) -> SmallVec<[Inst; 4]> {
        self.graph.producers(inst).filter(|&producer| self.nodes[producer].is_waiting).collect()
    }

    fn is_vector(&self, value: Value) -> bool {
        I::is_vector(self.graph.ty(value))
    }

    /// Whether `inst` computes on vectors, and does not merely fetch one or move its lanes.
    fn is_arithmetic(&self, inst: Inst) -> bool {
        let data = &self.graph[inst];
        let mut values = data.results.iter().chain(&data.args);
        data.op.role() == Role::Compute && values.any(|&value| self.is_vector(value))
    }

    fn admit(&mut self, inst: Inst) {
        let mut depth = 0;
        let mut is_ordered =
            matches!(self.graph.freedom(inst), Freedom::Load(_) | Freedom::Fixed(_));
        for producer in self.waiting_producers(inst) {
            depth = depth.max(self.nodes[producer].depth);
            is_ordered |= self.nodes[producer].is_ordered;
            self.nodes[producer].users.push(inst);
        }
        depth += u32::from(self.is_arithmetic(inst));
        self.keeps_order |= depth > SHORT_CHAIN;
        self.nodes[inst] = Node { is_waiting: true, depth, is_ordered, users: SmallVec::new() };
        self.graph[inst].args.iter().for_each(|&value| self.uses_left[value] += 1);
    }

    fn fill(&mut self, insts: &[Inst]) {
        let (&end, insts) = insts.split_last().expect("a block ends in a terminator");
        let mut loads = FxHashMap::<AliasRegion, Vec<Inst>>::default();
        for &inst in insts {
            match self.graph.freedom(inst) {
                Freedom::Fixed(region) => {
                    let earlier = region.and_then(|region| loads.remove(&region));
                    let due = self.waiting_producers(inst).into_iter();
                    let due = due.chain(earlier.into_iter().flatten()).chain([inst]);
                    due.for_each(|inst| self.place(inst));
                }
                Freedom::Load(region) => loads.entry(region).or_default().push(inst),
                _ if self.keeps_order && self.is_arithmetic(inst) => self.place(inst),
                _ => {}
            }
        }
        // What only later blocks use comes first, so that a test stays beside its branch.
        let test = self.graph.producers(end).next();
        for &inst in insts {
            if Some(inst) != test && self.nodes[inst].users.iter().all(|&user| user == end) {
                self.place(inst);
            }
        }
        self.place(end);
    }

    /// Appends `root` if it is waiting, after whatever it needs, the deepest first.
    fn place(&mut self, root: Inst) {
        let mut stack = vec![root];
        while let Some(&inst) = stack.last() {
            if !self.nodes[inst].is_waiting {
                stack.pop();
                continue;
            }
            let mut before = self.waiting_producers(inst);
            if before.is_empty() {
                self.append(inst);
                stack.pop();
                let users = self.nodes[inst].users.iter().rev();
                stack.extend(
                    users.filter(|&&user| !self.keeps_order && self.frees_a_register(user)),
                );
            } else {
                before.reverse();
                before.sort_by_key(|&producer| self.nodes[producer].depth);
                stack.extend(before);
            }
        }
    }

    /// Whether `inst` is ready, but for readonly loads of its own, and is the last to use a vector.
    fn frees_a_register(&self, inst: Inst) -> bool {
        let graph = &*self.graph;
        let is_own_load = |&load: &Inst| {
            graph[load].op.role() == Role::Load
                && !self.nodes[load].is_ordered
                && self.nodes[load].users.len() == 1
                && self.nodes[load].depth == 0
        };
        let ends_here = |&value: &Value| {
            let is_local = graph.producer(value).is_none_or(|producer| {
                graph[producer].block == Some(self.block) && !self.nodes[producer].is_waiting
            });
            is_local && self.uses_left[value] == 1 && self.is_vector(value)
        };
        graph.freedom(inst) == Freedom::Pure
            && self.waiting_producers(inst).iter().all(is_own_load)
            && graph[inst].args.iter().any(ends_here)
    }

    fn append(&mut self, inst: Inst) {
        for position in 0..self.graph[inst].args.len() {
            let value = self.graph[inst].args[position];
            self.uses_left[value] -= 1;
            self.graph[inst].args[position] = self.at_hand(value, inst);
        }
        self.graph.append(self.block, inst);
        self.nodes[inst].is_waiting = false;
    }

    /// `value`, or a recent copy of it if it is a constant. A new copy belongs to `user`.
    fn at_hand(&mut self, value: Value, user: Inst) -> Value {
        let graph = &mut *self.graph;
        let (None, Some(constant)) = (graph.home(value), graph.producer(value)) else {
            return value;
        };
        let length = graph[self.block].insts.len();
        let copy = match self.constants.get(&value) {
            Some(&(copy, used)) if length - used <= CONSTANT_LIFETIME => copy,
            _ => {
                let (op, ty) = (graph[constant].op.clone(), graph.ty(value));
                let copy = graph.add_inst(op, &[], &[ty], graph[user].provenance);
                graph.insert(self.block, length, copy);
                graph[copy].results[0]
            }
        };
        self.constants.insert(value, (copy, length));
        copy
    }
}
