//! Register allocation, by regalloc2.

use cranelift_entity::{EntityRef, SecondaryMap};
use iced_x86::{Mnemonic, Register};
use regalloc2::{
    self as ra, Allocation, InstOrEdit, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, OperandPos, PReg, PRegSet, RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;

use super::inst::{Class, Constraint, Exit, Op, Position};
use super::{Features, failure};
use crate::Error;
use crate::cpu::graph::{Block, Graph, Inst, Value};

/// The general registers that a function must give back as it got them, but for the frame pointer.
pub(super) const PRESERVED: [Register; 5] =
    [Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];

/// Those that a call may change.
const VOLATILE: [Register; 9] = {
    use Register::*;
    [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
};

/// The unit in which regalloc2 counts the stack.
const SLOT_BYTES: u32 = 8;

// regalloc2 has three classes, whatever it calls them.
const VECTORS: RegClass = RegClass::Float;
const MASKS: RegClass = RegClass::Vector;

/// Where the allocator has put a value.
#[derive(Clone, Copy)]
pub(super) enum Location {
    /// By its widest name.
    Register(Register),
    /// So far into the room for spills.
    Stack(u32),
}

/// What a block does next.
#[derive(Clone)]
pub(super) enum Event {
    /// With the register of each argument and of each result. A slot has [`Register::None`].
    Inst(Inst, SmallVec<[Register; 16]>),
    Move {
        from: Location,
        to: Location,
    },
}

pub(super) struct Allocated<'a> {
    pub(super) graph: &'a Graph<Op>,
    pub(super) events: SecondaryMap<Block, Vec<Event>>,
    /// The size of the room for spills.
    pub(super) spill_bytes: u32,
    /// That of the widest vector, at which all of them are moved.
    pub(super) vector_bytes: u32,
}

pub(super) fn run(graph: &Graph<Op>, features: Features) -> Result<Allocated<'_>, Error> {
    let (function, environment) = Function::of(graph, features);
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..Default::default() };
    let output = ra::run(&function, &environment, &options).map_err(failure)?;
    let mut events = SecondaryMap::new();
    for (number, &block) in graph.layout.iter().enumerate() {
        let event = |event| match event {
            InstOrEdit::Edit(&ra::Edit::Move { from, to }) => {
                Event::Move { from: location(from), to: location(to) }
            }
            InstOrEdit::Inst(own) => {
                let (inst, mut given) =
                    (function.insts[own.index()], output.inst_allocs(own).iter());
                let register = |&value: &Value| match graph.ty(value) {
                    Class::Slot(_) => Register::None,
                    _ => given.next().and_then(|it| it.as_reg()).map_or(Register::None, register),
                };
                Event::Inst(
                    inst,
                    graph[inst].args.iter().chain(&graph[inst].results).map(register).collect(),
                )
            }
        };
        events[block] =
            output.block_insts_and_edits(&function, ra::Block::new(number)).map(event).collect();
    }
    let (spill_bytes, vector_bytes) =
        (output.num_spillslots as u32 * SLOT_BYTES, function.vector_bytes);
    Ok(Allocated { graph, events, spill_bytes, vector_bytes })
}

fn location(allocation: Allocation) -> Location {
    match allocation.as_reg() {
        Some(own) => Location::Register(register(own)),
        None => Location::Stack(allocation.index() as u32 * SLOT_BYTES),
    }
}

fn register(own: PReg) -> Register {
    let first = match own.class() {
        RegClass::Int => Register::RAX,
        VECTORS => Register::ZMM0,
        MASKS => Register::K0,
    };
    first + own.hw_enc() as u32
}

fn general(register: Register) -> PReg {
    PReg::new(register.number(), RegClass::Int)
}

/// A graph as regalloc2 sees it: numbered in the order of its layout.
#[derive(Default)]
struct Function {
    insts: Vec<Inst>,
    traits: Vec<Traits>,
    operands: Vec<Operand>,
    blocks: Vec<BlockData>,
    values: usize,
    vector_bytes: u32,
    volatile: PRegSet,
}

struct Traits {
    /// Its part of [`Function::operands`].
    operands: std::ops::Range<usize>,
    exit: Option<Exit>,
    is_call: bool,
}

struct BlockData {
    insts: InstRange,
    params: Vec<VReg>,
    /// The arguments of its jump.
    passed: Vec<VReg>,
    successors: Vec<ra::Block>,
    predecessors: Vec<ra::Block>,
    is_cold: bool,
}

impl Function {
    fn of(graph: &Graph<Op>, features: Features) -> (Function, MachineEnv) {
        let vectors = (0..features.registers() as usize).map(|number| PReg::new(number, VECTORS));
        // `k0` stands for no mask.
        let masks = (1..8).map(|number| PReg::new(number, MASKS));
        let volatile: [PRegSet; 3] =
            [VOLATILE.map(general).into_iter().collect(), vectors.collect(), masks.collect()];
        let mut function = Function {
            values: graph.value_count(),
            vector_bytes: 16,
            volatile: volatile[0] | volatile[1] | volatile[2],
            ..Function::default()
        };
        let mut numbers = SecondaryMap::with_default(ra::Block::invalid());
        graph
            .layout
            .iter()
            .enumerate()
            .for_each(|(at, &block)| numbers[block] = ra::Block::new(at));
        let numbered = |blocks: &[Block]| blocks.iter().map(|&block| numbers[block]).collect();
        let predecessors = graph.predecessors();
        for &block in &graph.layout {
            let first = ra::Inst::new(function.insts.len());
            graph[block].insts.iter().for_each(|&inst| function.add(graph, inst));
            let end = &graph[graph.terminator(block)];
            let passed = if end.op.exit == Some(Exit::Jump) { &end.args[..] } else { &[] };
            let [params, passed] = [&graph[block].params[..], passed].map(|values| {
                values.iter().filter_map(|&it| function.virtual_register(graph, it)).collect()
            });
            function.blocks.push(BlockData {
                insts: InstRange::new(first, ra::Inst::new(function.insts.len())),
                params,
                passed,
                successors: numbered(&graph[block].successors),
                predecessors: numbered(&predecessors[block]),
                is_cold: graph[block].is_cold,
            });
        }
        let preserved = PRESERVED.map(general).into_iter().collect();
        let environment = MachineEnv {
            preferred_regs_by_class: volatile,
            non_preferred_regs_by_class: [preserved, PRegSet::empty(), PRegSet::empty()],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        (function, environment)
    }

    fn virtual_register(&mut self, graph: &Graph<Op>, value: Value) -> Option<VReg> {
        let class = match graph.ty(value) {
            Class::General => RegClass::Int,
            Class::Vector(bytes) => {
                self.vector_bytes = self.vector_bytes.max(bytes);
                VECTORS
            }
            Class::Mask => MASKS,
            Class::Slot(_) => return None,
        };
        Some(VReg::new(value.index(), class))
    }

    fn add(&mut self, graph: &Graph<Op>, inst: Inst) {
        let (data, first) = (&graph[inst], self.operands.len());
        let constraints = &data.op.constraints;
        let args = if data.op.exit == Some(Exit::Jump) { &[] } else { &data.args[..] };
        let is_register = |value: &&Value| !matches!(graph.ty(**value), Class::Slot(_));
        let arguments = args.iter().zip((0..).map(Position::Argument));
        for (&value, position) in
            arguments.chain(data.results.iter().zip((0..).map(Position::Result)))
        {
            let Some(register) = self.virtual_register(graph, value) else { continue };
            let constraint = constraints.iter().find_map(|&constraint| match constraint {
                Constraint::Fixed(own, to) if own == position => {
                    Some(OperandConstraint::FixedReg(general(to)))
                }
                Constraint::Tied(Position::Argument(tied)) if position == Position::Result(0) => {
                    Some(OperandConstraint::Reuse(
                        args[..tied.into()].iter().filter(is_register).count(),
                    ))
                }
                _ => None,
            });
            let (kind, time) = match position {
                Position::Argument(_) => (OperandKind::Use, OperandPos::Early),
                _ if constraints.contains(&Constraint::Early) => {
                    (OperandKind::Def, OperandPos::Early)
                }
                _ => (OperandKind::Def, OperandPos::Late),
            };
            self.operands.push(Operand::new(
                register,
                constraint.unwrap_or(OperandConstraint::Reg),
                kind,
                time,
            ));
        }
        let is_call = data.op.steps.iter().any(|step| step.mnemonic == Mnemonic::Call);
        self.insts.push(inst);
        self.traits.push(Traits {
            operands: first..self.operands.len(),
            exit: data.op.exit,
            is_call,
        });
    }
}

impl ra::Function for Function {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.values
    }

    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }

    fn block_insns(&self, block: ra::Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: ra::Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].passed
    }

    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.blocks[block.index()].is_cold
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        self.traits[inst.index()].exit == Some(Exit::Return)
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        matches!(self.traits[inst.index()].exit, Some(Exit::Jump | Exit::Branch(_)))
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[Operand] {
        &self.operands[self.traits[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        let mut clobbers =
            if self.traits[inst.index()].is_call { self.volatile } else { PRegSet::empty() };
        // That is a call's result.
        clobbers.remove(general(Register::RAX));
        clobbers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTORS { (self.vector_bytes / SLOT_BYTES) as usize } else { 1 }
    }
}
