//! Instruction scheduling: orders the instructions of each block.
//!
//! Widening leaves each operation done for all registers of a pack before the next. That keeps
//! the processor busy through a long chain, but keeps many values alive. So where chains are short
//! enough for the processor to overlap them itself, each is finished before the next starts, with
//! whatever frees a register done at once. Loads and constants always wait until they are needed.

use cranelift_codegen::ir::{AliasRegion, Block, Function, Inst, Opcode, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ties::{Freedom, freedom, producers};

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
    users: SmallVec<[Inst; 2]>,
}

pub(super) fn run(function: &mut Function) {
    let mut nodes = SecondaryMap::new();
    for block in function.layout.blocks().collect::<Vec<_>>() {
        let mut insts: Vec<Inst> = function.layout.block_insts(block).collect();
        insts.iter().for_each(|&inst| function.layout.remove_inst(inst));
        insts.retain(|&inst| freedom(&function.dfg, inst) != Freedom::Constant);
        let mut filler = Filler {
            function,
            block,
            nodes: &mut nodes,
            uses_left: FxHashMap::default(),
            constants: FxHashMap::default(),
            length: 0,
            keeps_order: false,
        };
        insts.iter().for_each(|&inst| filler.admit(inst));
        filler.fill(&insts);
    }
}

struct Filler<'a> {
    function: &'a mut Function,
    block: Block,
    nodes: &'a mut SecondaryMap<Inst, Node>,
    /// How often waiting instructions use each value.
    uses_left: FxHashMap<Value, u32>,
    /// The last copy of each constant, and the block's length when it was last used.
    constants: FxHashMap<Inst, (Value, usize)>,
    length: usize,
    keeps_order: bool,
}

impl Filler<'_> {
    fn waiting_producers(&self, inst: Inst) -> SmallVec<[Inst; 4]> {
        producers(&self.function.dfg, inst)
            .filter(|&producer| self.nodes[producer].is_waiting)
            .collect()
    }

    /// Whether `inst` computes a vector, and does not merely fetch one or move its lanes.
    fn is_arithmetic(&self, inst: Inst) -> bool {
        use Opcode::*;
        let dfg = &self.function.dfg;
        let moves = matches!(
            dfg.insts[inst].opcode(),
            Load | Bitcast
                | Shuffle
                | Splat
                | ScalarToVector
                | Insertlane
                | UwidenLow
                | UwidenHigh
                | SwidenLow
                | SwidenHigh
        );
        !moves && dfg.inst_results(inst).iter().any(|&result| dfg.value_type(result).is_vector())
    }

    fn admit(&mut self, inst: Inst) {
        let mut depth = 0;
        for producer in self.waiting_producers(inst) {
            depth = depth.max(self.nodes[producer].depth);
            self.nodes[producer].users.push(inst);
        }
        depth += u32::from(self.is_arithmetic(inst));
        self.keeps_order |= depth > SHORT_CHAIN;
        self.nodes[inst] = Node { is_waiting: true, depth, users: SmallVec::new() };
        for value in self.function.dfg.inst_values(inst) {
            *self.uses_left.entry(value).or_default() += 1;
        }
    }

    fn fill(&mut self, insts: &[Inst]) {
        let (&end, insts) = insts.split_last().expect("a block ends in a branch");
        let mut loads: FxHashMap<Option<AliasRegion>, Vec<Inst>> = FxHashMap::default();
        for &inst in insts {
            let dfg = &self.function.dfg;
            let region =
                dfg.insts[inst].memflags().and_then(|flags| dfg.mem_flags[flags].alias_region());
            match freedom(dfg, inst) {
                Freedom::Fixed => {
                    let earlier = loads.remove(&region).unwrap_or_default();
                    let due = self.waiting_producers(inst).into_iter().chain(earlier).chain([inst]);
                    due.for_each(|inst| self.place(inst));
                }
                Freedom::Load => loads.entry(region).or_default().push(inst),
                _ if self.keeps_order && self.is_arithmetic(inst) => self.place(inst),
                _ => {}
            }
        }
        // What only later blocks use comes first, so that a test stays beside its branch.
        let test = self
            .function
            .dfg
            .inst_args(end)
            .first()
            .and_then(|&test| self.function.dfg.value_def(test).inst());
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
        let dfg = &self.function.dfg;
        let is_own_load = |&load: &Inst| {
            dfg.insts[load].opcode() == Opcode::Load
                && freedom(dfg, load) != Freedom::Load
                && self.nodes[load].users.len() == 1
                && self.nodes[load].depth == 0
        };
        let ends_here = |value: Value| {
            let is_local = match dfg.value_def(value).inst() {
                Some(producer) => self.function.layout.inst_block(producer) == Some(self.block),
                None => true,
            };
            is_local && self.uses_left[&value] == 1 && dfg.value_type(value).is_vector()
        };
        freedom(dfg, inst) == Freedom::Pure
            && self.waiting_producers(inst).iter().all(is_own_load)
            && dfg.inst_values(inst).any(ends_here)
    }

    fn append(&mut self, inst: Inst) {
        let mut operands: Vec<Value> = self.function.dfg.inst_values(inst).collect();
        for operand in &mut operands {
            self.uses_left.entry(*operand).and_modify(|left| *left -= 1);
            *operand = self.at_hand(*operand);
        }
        self.function.dfg.overwrite_inst_values(inst, operands.into_iter());
        self.function.layout.append_inst(inst, self.block);
        self.nodes[inst].is_waiting = false;
        self.length += 1;
    }

    /// `value`, or a recent copy of it if it is a constant.
    fn at_hand(&mut self, value: Value) -> Value {
        let dfg = &self.function.dfg;
        let Some(constant) =
            dfg.value_def(value).inst().filter(|&inst| freedom(dfg, inst) == Freedom::Constant)
        else {
            return value;
        };
        let copy = match self.constants.get(&constant) {
            Some(&(copy, used)) if self.length - used <= CONSTANT_LIFETIME => copy,
            _ => {
                let copy = self.function.dfg.clone_inst(constant);
                self.function.layout.append_inst(copy, self.block);
                self.function.dfg.first_result(copy)
            }
        };
        self.constants.insert(constant, (copy, self.length));
        copy
    }
}
