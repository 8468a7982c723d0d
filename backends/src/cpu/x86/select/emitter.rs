//! Appends instructions, and makes constants. It knows nothing of the vector IR.

use iced_x86::Mnemonic::{
    self, Kmovq, Mov, Vmovups, Vpand, Vpandd, Vpandn, Vpandnd, Vpandnq, Vpandq, Vpbroadcastb,
    Vpbroadcastd, Vpbroadcastq, Vpbroadcastw, Vpor, Vpord, Vporq, Vpxor, Vpxord, Vpxorq,
};

use super::Pack;
use crate::cpu::graph::{Block, Freedom, Graph, Inst, Value, Values};
use crate::cpu::x86::Features;
use crate::cpu::x86::inst::{
    Address, Base, Class, Constraint, Draft, Name, Op, Operand, Step, View,
};
use crate::cpu::x86::pool::Pool;
use crate::listing::Provenance;

/// A value, and how much of its register matters.
pub(super) type Reg = View<Name>;

pub(super) type Input = Operand<Name>;

impl From<Reg> for Input {
    fn from(register: Reg) -> Input {
        Operand::Register(register)
    }
}

impl From<Address<Name>> for Input {
    fn from(address: Address<Name>) -> Input {
        Operand::Memory(address)
    }
}

pub(super) fn imm(value: impl Into<i64>) -> Input {
    Operand::Immediate(value.into())
}

/// The first result of the instruction that is being drafted.
pub(super) fn result(bytes: u32) -> Input {
    Operand::Register(View { register: Name::Result(0), bytes })
}

/// The entry of `table` for lanes of 1, 2, 4 or 8 bytes.
pub(super) fn by_size<T: Copy>(table: [T; 4], size: u32) -> T {
    table[size.ilog2() as usize]
}

/// How a vector lies in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    /// Bytes in a lane.
    pub(super) size: u32,
    pub(super) lanes: u32,
    /// The registers, and the bytes of each.
    pub(super) count: usize,
    pub(super) bytes: u32,
}

impl Shape {
    /// The lanes in each register.
    pub(super) fn each(self) -> u32 {
        self.lanes / self.count as u32
    }

    /// The bytes of each register that those fill.
    pub(super) fn filled(self) -> u32 {
        self.each() * self.size
    }
}

pub(super) struct Emitter {
    pub(super) graph: Graph<Op>,
    pub(super) features: Features,
    pub(super) block: Block,
    pub(super) provenance: Provenance,
    pool: Pool,
}

impl Emitter {
    pub(super) fn new(graph: Graph<Op>, features: Features) -> Emitter {
        let (block, provenance, pool) = (graph.layout[0], Provenance::default(), Pool::default());
        Emitter { graph, features, block, provenance, pool }
    }

    pub(super) fn finish(self) -> (Graph<Op>, Pool) {
        (self.graph, self.pool)
    }

    pub(super) fn shape(&self, size: u32, lanes: u32) -> Shape {
        let bytes = (size * lanes).clamp(16, self.features.register_bytes());
        Shape { size, lanes, count: (size * lanes).div_ceil(bytes) as usize, bytes }
    }

    fn append(&mut self, op: Op, args: &[Value], classes: &[Class]) -> Inst {
        let inst = self.graph.add_inst(op, args, classes, self.provenance);
        self.graph.append(self.block, inst);
        inst
    }

    /// Gives the first `bytes` of its first result.
    pub(super) fn several(&mut self, draft: Draft, classes: &[Class], bytes: u32) -> Reg {
        let (op, args) = draft.finish();
        let inst = self.append(op, &args, classes);
        View { register: Name::Value(self.graph[inst].results[0]), bytes }
    }

    pub(super) fn one(&mut self, draft: Draft, class: Class, bytes: u32) -> Reg {
        self.several(draft, &[class], bytes)
    }

    /// One without a result.
    pub(super) fn effect(&mut self, draft: Draft) {
        let (op, args) = draft.finish();
        self.append(op, &args, &[]);
    }

    /// One whose steps name none of its arguments.
    pub(super) fn with_arguments(&mut self, draft: Draft, args: &[Reg]) {
        let args: Values = args.iter().map(|&arg| value(arg)).collect();
        self.append(draft.finish().0, &args, &[]);
    }

    /// The step whose destination is a result of so many `bytes`.
    pub(super) fn step(mnemonic: Mnemonic, bytes: u32, inputs: &[Input]) -> Step<Name> {
        let operands = [result(bytes)].into_iter().chain(inputs.iter().copied()).collect();
        Step { mnemonic, operands, mask: None }
    }

    /// An instruction that writes so many `bytes` of a vector register, or at most 8 of a general one.
    pub(super) fn op(&mut self, mnemonic: Mnemonic, bytes: u32, inputs: &[Input]) -> Reg {
        self.one(Draft::pure([Emitter::step(mnemonic, bytes, inputs)]), class(bytes), bytes)
    }

    /// The same for one that reads its destination, which starts as `tied`.
    pub(super) fn tied(&mut self, mnemonic: Mnemonic, tied: Reg, inputs: &[Input]) -> Reg {
        let draft = Draft::pure([Emitter::step(mnemonic, tied.bytes, inputs)]);
        self.one(draft.with(Constraint::Tied(tied.register)), class(tied.bytes), tied.bytes)
    }

    /// One on two vectors of the size of `a`.
    pub(super) fn binary(&mut self, mnemonic: Mnemonic, a: Reg, b: Reg) -> Reg {
        self.op(mnemonic, a.bytes, &[a.into(), b.sized(a.bytes).into()])
    }

    /// One on a vector and an immediate.
    pub(super) fn with(&mut self, mnemonic: Mnemonic, x: Reg, immediate: impl Into<i64>) -> Reg {
        self.op(mnemonic, x.bytes, &[x.into(), imm(immediate)])
    }

    /// One that writes a mask register.
    pub(super) fn k(&mut self, mnemonic: Mnemonic, inputs: &[Input]) -> Reg {
        self.one(Draft::pure([Emitter::step(mnemonic, 8, inputs)]), Class::Mask, 8)
    }

    /// The instruction that gives `register`, unless it is a parameter.
    pub(super) fn producer(&self, register: Reg) -> Option<Draft> {
        self.graph.producer(value(register)).map(|inst| self.graph.draft(inst))
    }

    pub(super) fn is_general(&self, register: Reg) -> bool {
        self.graph.ty(value(register)) == Class::General
    }

    pub(super) fn map(&mut self, pack: &Pack, mut each: impl FnMut(&mut Self, Reg) -> Reg) -> Pack {
        pack.iter().map(|&x| each(self, x)).collect()
    }

    pub(super) fn zip(
        &mut self,
        a: &Pack,
        b: &Pack,
        mut each: impl FnMut(&mut Self, Reg, Reg) -> Reg,
    ) -> Pack {
        a.iter().zip(b).map(|(&a, &b)| each(self, a, b)).collect()
    }

    fn constant(&mut self, step: Step<Name>, class: Class, bytes: u32) -> Reg {
        self.one(Draft::pure([step]).moving(Freedom::Constant), class, bytes)
    }

    /// A general register of these bits.
    pub(super) fn integer(&mut self, bits: u64, bytes: u32) -> Reg {
        let step = match u32::try_from(bits) {
            Ok(word) => Emitter::step(Mov, 4, &[imm(word as i32)]),
            Err(_) => Emitter::step(Mov, 8, &[imm(bits as i64)]),
        };
        self.constant(step, Class::General, bytes)
    }

    fn pooled(&mut self, constant: Vec<u8>) -> Input {
        let bytes = constant.len() as u32;
        Address::new(Base::Pool, self.pool.offset(constant)).sized(bytes).into()
    }

    /// A register of so many `bytes`, whose lanes of `size` bytes `bits` gives by position.
    pub(super) fn literal(
        &mut self,
        size: u32,
        bytes: u32,
        mut bits: impl FnMut(u32) -> u64,
    ) -> Reg {
        let lanes =
            (0..bytes / size).flat_map(|at| bits(at).to_le_bytes().into_iter().take(size as usize));
        let mut all: Vec<u8> = lanes.collect();
        let is_repeated = all.chunks(size as usize).all(|lane| lane == &all[..size as usize]);
        let step = if all.iter().all(|&byte| byte == 0) {
            Emitter::step(self.logic(Vpxor, 4), 16, &[result(16), result(16)])
        } else if is_repeated && size >= 4 && self.features.avx512 {
            // An instruction can then take it as a broadcast.
            all.truncate(size as usize);
            Emitter::step(by_size(BROADCAST, size), bytes, &[self.pooled(all)])
        } else {
            Emitter::step(Vmovups, bytes, &[self.pooled(all)])
        };
        self.constant(step, Class::Vector(bytes), bytes)
    }

    /// One register of `shape`, with `bits` in every lane.
    pub(super) fn repeated(&mut self, shape: Shape, bits: u64) -> Reg {
        self.literal(shape.size, shape.bytes, |_| bits)
    }

    /// A mask register of these bits.
    pub(super) fn constant_mask(&mut self, bits: u64) -> Reg {
        let step = Emitter::step(Kmovq, 8, &[self.pooled(bits.to_le_bytes().into())]);
        self.constant(step, Class::Mask, 8)
    }

    /// What stands for `vpand`, `vpandn`, `vpor` or `vpxor` on lanes of this size. AVX-512's have one.
    pub(super) fn logic(&self, mnemonic: Mnemonic, size: u32) -> Mnemonic {
        let sized = match mnemonic {
            _ if !self.features.avx512 => return mnemonic,
            Vpand => [Vpandd, Vpandq],
            Vpandn => [Vpandnd, Vpandnq],
            Vpor => [Vpord, Vporq],
            _ => [Vpxord, Vpxorq],
        };
        sized[usize::from(size == 8)]
    }

    /// `x`, with `bits` put into each of its lanes by `vpand`, `vpor` or `vpxor`.
    pub(super) fn logic_with(&mut self, mnemonic: Mnemonic, size: u32, x: Reg, bits: u64) -> Reg {
        let constant = self.literal(size, x.bytes, |_| bits);
        self.binary(self.logic(mnemonic, size), x, constant)
    }
}

pub(super) const BROADCAST: [Mnemonic; 4] =
    [Vpbroadcastb, Vpbroadcastw, Vpbroadcastd, Vpbroadcastq];

pub(super) fn class(bytes: u32) -> Class {
    if bytes <= 8 { Class::General } else { Class::Vector(bytes) }
}

pub(super) fn value(register: Reg) -> Value {
    let Name::Value(value) = register.register else { unreachable!("only a draft names a result") };
    value
}
