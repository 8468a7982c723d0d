//! Instruction selection: chooses Cranelift's instructions for each operation of the vector IR.

mod arithmetic;
mod convert;
mod masks;
mod memory;
mod scalar;
mod translate;

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{
    self, Endianness, InsertBuilder, InstBuilder, MemFlagsData, Opcode, Type, Value, types,
};
use cranelift_codegen::isa::TargetIsa;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trilby_ir::{Constant, Scalar};

pub(super) use self::translate::translate;
use super::{ADDRESS, REGISTER_BYTES};

/// The registers that hold one value for each lane, in order. If the lanes do not fill one
/// register, the rest of it is unspecified.
///
/// A pack of `bool`s is a *mask*: each lane is all ones or all zeros, at any width.
type Pack = SmallVec<[Value; 4]>;

/// Appends instructions to a function.
struct Selector<'a> {
    cursor: FuncCursor<'a>,
    isa: &'a dyn TargetIsa,
    /// Those of the operation at hand.
    lanes: u32,
    /// The lanes of a mask that is kept or combined.
    mask: Type,
    /// The shuffles so far. Equal ones share a handle, so that they can be merged.
    patterns: FxHashMap<Vec<u8>, ir::Immediate>,
}

/// The type that holds a scalar. A `bool` is 0 or 1, and a small float is its bits.
fn scalar_type(ty: Scalar) -> Type {
    match ty {
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        _ => integer(ty.size()),
    }
}

fn integer(bytes: u32) -> Type {
    Type::int_with_byte_size(bytes as u16).expect("a scalar has 1, 2, 4 or 8 bytes")
}

/// The register that is full of `lane`s.
fn register(lane: Type) -> Type {
    lane.by(REGISTER_BYTES / lane.bytes()).expect("every scalar has a vector")
}

impl<'a> Selector<'a> {
    fn ins(&mut self) -> InsertBuilder<'_, &mut FuncCursor<'a>> {
        self.cursor.ins()
    }

    fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn lane_of(&self, pack: &Pack) -> Type {
        self.type_of(pack[0]).lane_type()
    }

    /// How many registers a pack of `lane`s takes.
    fn registers(&self, lane: Type) -> usize {
        (self.lanes * lane.bytes()).div_ceil(REGISTER_BYTES) as usize
    }

    /// How many lanes of each of those registers are in use.
    fn lanes_per_register(&self, lane: Type) -> u32 {
        self.lanes.min(REGISTER_BYTES / lane.bytes())
    }

    fn map(&mut self, pack: &Pack, mut each: impl FnMut(&mut Self, Value) -> Value) -> Pack {
        pack.iter().map(|&x| each(self, x)).collect()
    }

    fn zip(
        &mut self,
        a: &Pack,
        b: &Pack,
        mut each: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Pack {
        a.iter().zip(b).map(|(&a, &b)| each(self, a, b)).collect()
    }

    /// The same bits as another type.
    fn retype(&mut self, value: Value, ty: Type) -> Value {
        let value = self.operand_of(value, Opcode::Bitcast, 0).unwrap_or(value);
        if self.type_of(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// The register of `lane`s whose bits `bits` gives by position.
    fn literal(&mut self, lane: Type, mut bits: impl FnMut(u32) -> u64) -> Value {
        let positions = 0..REGISTER_BYTES / lane.bytes();
        let bytes =
            positions.flat_map(|at| bits(at).to_le_bytes().into_iter().take(lane.bytes() as usize));
        let handle = self.cursor.func.dfg.constants.insert(bytes.collect::<Vec<u8>>().into());
        self.ins().vconst(register(lane), handle)
    }

    /// The register with `constant` in each lane.
    fn repeated(&mut self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        self.literal(scalar_type(constant.ty()), |_| constant.bits())
    }

    /// Each lane takes the one whose number differs from its own in these `bits`.
    fn swap(&mut self, pack: &Pack, bits: u32) -> Pack {
        let lane = self.lane_of(pack);
        let each = self.lanes_per_register(lane);
        let register = |at: usize| match (pack[at ^ (bits / each) as usize], bits % each) {
            (x, 0) => x,
            (x, within) => self.shuffle(lane, x, x, |at| at ^ within),
        };
        (0..pack.len()).map(register).collect()
    }

    /// Lanes of two registers, numbered through both, as `source` picks them by position.
    fn shuffle(&mut self, lane: Type, a: Value, b: Value, source: impl Fn(u32) -> u32) -> Value {
        let size = lane.bytes();
        let bytes = (0..REGISTER_BYTES).map(|at| (source(at / size) * size + at % size) as u8);
        let immediates = &mut self.cursor.func.dfg.immediates;
        let pattern = *self
            .patterns
            .entry(bytes.collect())
            .or_insert_with_key(|bytes| immediates.push(bytes[..].into()));
        let (a, b) = (self.retype(a, types::I8X16), self.retype(b, types::I8X16));
        let shuffled = self.ins().shuffle(a, b, pattern);
        self.retype(shuffled, register(lane))
    }

    /// `value` in every lane.
    fn splat(&mut self, ty: Scalar, value: Value) -> Pack {
        if ty == Scalar::Bool {
            let word = self.ins().uextend(types::I32, value);
            let all = self.ins().ineg(word);
            return self.splat_mask(all, self.mask);
        }
        let lane = scalar_type(ty);
        smallvec![self.ins().splat(register(lane), value); self.registers(lane)]
    }

    /// `all` is an integer of all ones or all zeros.
    fn splat_mask(&mut self, all: Value, lane: Type) -> Pack {
        let all = self.resize_scalar(all, true, lane);
        smallvec![self.ins().splat(register(lane), all); self.registers(lane)]
    }

    /// `constant` in every lane.
    fn splat_constant(&mut self, constant: Constant) -> Pack {
        let (lane, bits) = match constant.ty() {
            Scalar::Bool => (self.mask, constant.bits().wrapping_neg()),
            ty => (scalar_type(ty), constant.bits()),
        };
        smallvec![self.literal(lane, |_| bits); self.registers(lane)]
    }

    /// `first + lane * stride` in each lane.
    fn ramp(&mut self, first: Value, stride: i32) -> Pack {
        let lane = self.type_of(first);
        let (start, count) =
            (self.ins().splat(register(lane), first), self.lanes_per_register(lane));
        let mut pack = Pack::new();
        for base in (0..self.lanes).step_by(count as usize) {
            let steps = self.literal(lane, |at| (i64::from(base + at) * i64::from(stride)) as u64);
            pack.push(self.ins().iadd(start, steps));
        }
        pack
    }

    /// One lane of a pack that is not a mask.
    fn extract(&mut self, pack: &Pack, lane: u32) -> Value {
        let count = self.lanes_per_register(self.lane_of(pack));
        self.ins().extractlane(pack[(lane / count) as usize], (lane % count) as u8)
    }

    /// The pack of `ty`s that `scalar` gives lane by lane.
    fn assemble(&mut self, ty: Scalar, mut scalar: impl FnMut(&mut Self, u32) -> Value) -> Pack {
        let lane = scalar_type(ty);
        let count = self.lanes_per_register(lane);
        let mut pack = Pack::new();
        for base in (0..self.lanes).step_by(count as usize) {
            let first = scalar(self, base);
            let mut vector = self.in_first_lane(first);
            for at in 1..count {
                let next = scalar(self, base + at);
                vector = self.ins().insertlane(vector, next, at as u8);
            }
            pack.push(vector);
        }
        pack
    }

    /// A register that starts with `scalar`. Only whole words can move there.
    fn in_first_lane(&mut self, scalar: Value) -> Value {
        let lane = self.type_of(scalar);
        if lane.is_float() {
            // This saves clearing the other lanes.
            return self.ins().splat(register(lane), scalar);
        }
        let word = if lane.bytes() < 4 { self.ins().uextend(types::I32, scalar) } else { scalar };
        let ty = register(self.type_of(word));
        let vector = self.ins().scalar_to_vector(ty, word);
        self.retype(vector, register(lane))
    }

    /// An operand of what gives `value`, if that is an `opcode`.
    fn operand_of(&self, value: Value, opcode: Opcode, position: usize) -> Option<Value> {
        let dfg = &self.cursor.func.dfg;
        let inst =
            dfg.value_def(value).inst().filter(|&inst| dfg.insts[inst].opcode() == opcode)?;
        Some(dfg.inst_args(inst)[position])
    }

    /// The same for each register of a pack.
    fn operands_of(&self, pack: &Pack, opcode: Opcode, position: usize) -> Option<Pack> {
        pack.iter().map(|&value| self.operand_of(value, opcode, position)).collect()
    }
}
