//! Orders the instructions of each block, and drops those that nothing needs.
//!
//! Widening leaves each operation done for all registers of a pack before the next. That keeps
//! the processor busy through a long chain, but keeps many values alive. So where chains are short
//! enough for the processor to overlap them itself, each is finished before the next starts.
//! Loads and constants always wait until they are needed.

use cranelift_codegen::ir::{Block, Function, Inst, Opcode, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Freedom, freedom, producers};

/// The longest chain of vector operations that is left to the processor to overlap with the next.
const SHORT_CHAIN: u32 = 16;

/// Instructions for which a constant stays in its register.
const CONSTANT_LIFETIME: usize = 8;

pub(super) fn run(function: &mut Function) {
    let needed = needed(function);
    let mut waiting = EntitySet::new();
    let mut depths = SecondaryMap::new();
    for block in function.layout.blocks().collect::<Vec<_>>() {
        let mut insts: Vec<Inst> = function.layout.block_insts(block).collect();
        insts.iter().for_each(|&inst| function.layout.remove_inst(inst));
        insts.retain(|&inst| needed.contains(inst));
        waiting.extend(insts.iter().copied());
        let mut longest = 0;
        for &inst in &insts {
            let before =
                producers(&function.dfg, inst).filter(|&producer| waiting.contains(producer));
            depths[inst] = before.map(|producer| depths[producer]).max().unwrap_or(0)
                + u32::from(is_arithmetic(function, inst));
            longest = longest.max(depths[inst]);
        }
        let mut filler = Filler {
            function,
            block,
            waiting: &mut waiting,
            constants: FxHashMap::default(),
            length: 0,
        };
        filler.fill(&insts, longest > SHORT_CHAIN);
    }
}

/// The instructions that have an effect, or lead to one.
fn needed(function: &Function) -> EntitySet<Inst> {
    let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    let mut stack: Vec<Inst> =
        insts.filter(|&inst| freedom(&function.dfg, inst) == Freedom::Fixed).collect();
    let mut needed = EntitySet::new();
    while let Some(inst) = stack.pop() {
        if needed.insert(inst) {
            stack.extend(producers(&function.dfg, inst));
        }
    }
    needed
}

/// Whether `inst` computes a vector, and does not merely fetch one or move its lanes.
fn is_arithmetic(function: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let moves = matches!(
        function.dfg.insts[inst].opcode(),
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
    !moves
        && function
            .dfg
            .inst_results(inst)
            .iter()
            .any(|&result| function.dfg.value_type(result).is_vector())
}

struct Filler<'a> {
    function: &'a mut Function,
    block: Block,
    /// The block's instructions that have no place yet.
    waiting: &'a mut EntitySet<Inst>,
    /// The last copy of each constant, and the block's length when it was last used.
    constants: FxHashMap<Inst, (Value, usize)>,
    length: usize,
}

impl Filler<'_> {
    fn fill(&mut self, insts: &[Inst], keeps_order: bool) {
        let (&end, insts) = insts.split_last().expect("a block ends in a branch");
        let mut loads = Vec::new();
        for &inst in insts {
            match freedom(&self.function.dfg, inst) {
                Freedom::Fixed => {
                    self.place_operands(inst);
                    loads.drain(..).for_each(|load| self.place(load));
                    self.place(inst);
                }
                Freedom::Load => loads.push(inst),
                _ if keeps_order && is_arithmetic(self.function, inst) => self.place(inst),
                _ => {}
            }
        }
        // What only later blocks use comes first, so that a test stays beside its branch.
        let used: FxHashSet<Inst> = insts
            .iter()
            .chain([&end])
            .flat_map(|&inst| producers(&self.function.dfg, inst))
            .collect();
        insts.iter().filter(|inst| !used.contains(inst)).for_each(|&inst| self.place(inst));
        self.place(end);
    }

    fn place_operands(&mut self, inst: Inst) {
        for producer in producers(&self.function.dfg, inst).collect::<Vec<_>>() {
            self.place(producer);
        }
    }

    /// Appends `root` if it is waiting, after whatever it needs.
    fn place(&mut self, root: Inst) {
        let mut stack = vec![root];
        while let Some(&inst) = stack.last() {
            let height = stack.len();
            if self.waiting.contains(inst) {
                stack.extend(
                    producers(&self.function.dfg, inst)
                        .rev()
                        .filter(|&producer| self.waiting.contains(producer)),
                );
            }
            if stack.len() == height {
                stack.pop();
                if self.waiting.remove(inst) {
                    self.append(inst);
                }
            }
        }
    }

    fn append(&mut self, inst: Inst) {
        let operands: Vec<Value> = self.function.dfg.inst_values(inst).collect();
        let operands: Vec<Value> =
            operands.into_iter().map(|operand| self.at_hand(operand)).collect();
        self.function.dfg.overwrite_inst_values(inst, operands.into_iter());
        self.function.layout.append_inst(inst, self.block);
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
