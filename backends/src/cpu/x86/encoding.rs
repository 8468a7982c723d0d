//! Finds the encoding of a step: the shortest of its mnemonic that iced-x86 accepts with such
//! operands, and that the processor has.

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, Instruction, OpKind, Register};
use rustc_hash::FxHashMap;

use super::inst::{Address, Base, Operand, Step, View};
use super::{Features, failure};
use crate::Error;

/// By mnemonic, and then with the shorter prefix first.
static CODES: LazyLock<Vec<Code>> = LazyLock::new(|| {
    // No operand tells a `ret` of 16 bits from the real one.
    let mut codes: Vec<Code> = Code::values().filter(|&code| code != Code::Retnw).collect();
    codes.sort_by_cached_key(|code| (code.mnemonic(), code.encoding() == EncodingKind::EVEX));
    codes
});

/// Each kind of immediate, the shortest first, with the greatest number that it holds.
const IMMEDIATES: [(OpKind, i64); 8] = [
    (OpKind::Immediate8to16, i8::MAX as i64),
    (OpKind::Immediate8to32, i8::MAX as i64),
    (OpKind::Immediate8to64, i8::MAX as i64),
    (OpKind::Immediate8, u8::MAX as i64),
    (OpKind::Immediate16, i16::MAX as i64),
    (OpKind::Immediate32, i32::MAX as i64),
    (OpKind::Immediate32to64, i32::MAX as i64),
    (OpKind::Immediate64, i64::MAX),
];

/// An opcode, and the kind of its immediate if it has one.
type Encoding = (Code, OpKind);

/// The bytes that an operand reads if it is memory, and if it is a broadcast. 0 is for cannot be.
#[derive(Clone, Copy, Default)]
pub(super) struct MemorySizes {
    pub(super) plain: u32,
    pub(super) broadcast: u32,
}

/// It remembers its answers by the [`typical`] form of each step, so the versions of a kernel share one.
pub(in crate::cpu) struct Encoder {
    pub(super) features: Features,
    iced: iced_x86::Encoder,
    encodings: FxHashMap<Step<Register>, Option<Encoding>>,
    memory_sizes: FxHashMap<(Step<Register>, usize), MemorySizes>,
}

impl Encoder {
    pub(in crate::cpu) fn new(features: Features) -> Encoder {
        let (encodings, memory_sizes) = Default::default();
        Encoder { features, iced: iced_x86::Encoder::new(64), encodings, memory_sizes }
    }

    /// `step`, whose addresses have a register or the pool as their base. The pool is at address 0.
    pub(super) fn instruction(&mut self, step: &Step<Register>) -> Result<Instruction, Error> {
        let typical = typical(step);
        let encoding = self.encodings.get(&typical).copied().unwrap_or_else(|| {
            let found = candidates(&typical).find(|&encoding| self.fits(&typical, encoding));
            *self.encodings.entry(typical).or_insert(found)
        });
        let encoding = encoding.ok_or_else(|| failure(format_args!("no encoding of {step:?}")))?;
        Ok(instruction(step, encoding))
    }

    /// Appends `instruction` to `bytes`, which start at address 0.
    pub(super) fn write(
        &mut self,
        instruction: &Instruction,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let here = bytes.len() as u64;
        self.iced.set_buffer(std::mem::take(bytes));
        let outcome = self.iced.encode(instruction, here);
        *bytes = self.iced.take_buffer();
        outcome.map(drop).map_err(failure)
    }

    /// What `step` would read in place of the register at `position`, by the same encoding.
    pub(super) fn memory_sizes(&mut self, step: &Step<Register>, position: usize) -> MemorySizes {
        let key = (typical(step), position);
        if let Some(&known) = self.memory_sizes.get(&key) {
            return known;
        }
        let (mut sizes, mut changed) = (MemorySizes::default(), key.0.clone());
        for encoding in candidates(&key.0) {
            if !self.fits(&key.0, encoding) {
                continue;
            }
            for (is_broadcast, size) in [(false, &mut sizes.plain), (true, &mut sizes.broadcast)] {
                let address =
                    Address { is_broadcast, ..Address::new(Base::Register(Register::RBX), 0) };
                changed.operands[position] = Operand::Memory(address);
                let instruction = instruction(&changed, encoding);
                if self.accepts(&instruction) {
                    *size = (*size).max(instruction.memory_size().size() as u32);
                }
            }
        }
        *self.memory_sizes.entry(key).or_insert(sizes)
    }

    fn fits(&mut self, step: &Step<Register>, encoding @ (code, _): Encoding) -> bool {
        let instruction = instruction(step, encoding);
        let has_size = |operand: &Operand<Register>| match operand {
            Operand::Memory(address) => address.bytes as usize == instruction.memory_size().size(),
            _ => true,
        };
        instruction.op_count() as usize == step.operands.len()
            && step.operands.iter().all(has_size)
            && (step.mask.is_none() || code.encoding() == EncodingKind::EVEX)
            && code.cpuid_features().iter().all(|&feature| self.features.has(feature))
            && self.accepts(&instruction)
    }

    /// What this writes is dropped by the next [`Encoder::write`].
    fn accepts(&mut self, instruction: &Instruction) -> bool {
        self.iced.encode(instruction, 0).is_ok()
    }
}

/// A step that has the same encoding as `step`. It has none of the registers and numbers for which
/// x86 has special ones.
fn typical(step: &Step<Register>) -> Step<Register> {
    let mut typical = step.map(&mut |register| match register {
        _ if register.is_k() => Register::K1,
        // Only the long prefix can name the upper sixteen.
        _ if register.is_zmm() => Register::ZMM3 + (register.number() as u32 & 16),
        _ => Register::RBX,
    });
    for operand in &mut typical.operands {
        match operand {
            Operand::Register(_) => {}
            Operand::Memory(address) => {
                (address.base, address.displacement) = (Base::Register(Register::RBX), 0);
                address.index = address.index.filter(|(index, _)| index.register.is_zmm());
            }
            Operand::Immediate(value) => {
                let holds = |&greatest: &i64| match *value {
                    0.. => *value <= greatest,
                    _ => !*value <= greatest && greatest != u8::MAX.into(),
                };
                *value = IMMEDIATES.iter().map(|it| it.1).find(holds).unwrap_or(i64::MAX);
            }
        }
    }
    typical
}

/// The encodings that a [`typical`] step may have, the shortest first.
fn candidates(step: &Step<Register>) -> impl Iterator<Item = Encoding> + use<> {
    let codes = &CODES[CODES.partition_point(|code| code.mnemonic() < step.mnemonic)..];
    let codes = &codes[..codes.partition_point(|code| code.mnemonic() == step.mnemonic)];
    let kinds = match step.operands.last() {
        Some(&Operand::Immediate(value)) => {
            &IMMEDIATES[IMMEDIATES.partition_point(|it| it.1 < value)..]
        }
        _ => &IMMEDIATES[..1],
    };
    // An instruction on vectors has only one kind.
    let is_on_vectors = codes.first().is_some_and(|code| code.encoding() != EncodingKind::Legacy);
    let kinds = if is_on_vectors { &IMMEDIATES[3..4] } else { kinds };
    kinds.iter().flat_map(|&(kind, _)| codes.iter().map(move |&code| (code, kind)))
}

fn instruction(step: &Step<Register>, (code, immediate): Encoding) -> Instruction {
    let mut instruction = Instruction::new();
    instruction.set_code(code);
    for (&operand, at) in step.operands.iter().zip(0..) {
        match operand {
            Operand::Register(view) => instruction.set_op_register(at, named(view)),
            Operand::Immediate(value) => {
                instruction.set_op_kind(at, immediate);
                instruction.set_immediate_i64(at, value);
            }
            Operand::Memory(address) => {
                instruction.set_op_kind(at, OpKind::Memory);
                set_address(&mut instruction, address);
            }
        }
    }
    if let Some((mask, clears)) = step.mask {
        instruction.set_op_mask(mask);
        instruction.set_zeroing_masking(clears);
    }
    instruction.set_has_lock_prefix(step.needs_lock());
    instruction
}

/// The register that `view` is. A step names each by its widest form.
fn named(View { register, bytes }: View<Register>) -> Register {
    let number = register.number() as u32;
    match bytes {
        _ if register.is_k() => register,
        // Four names of high bytes stand between those of the low ones.
        1 => Register::AL + if number < 4 { number } else { number + 4 },
        2 => Register::AX + number,
        4 => Register::EAX + number,
        8 => Register::RAX + number,
        16 => Register::XMM0 + number,
        32 => Register::YMM0 + number,
        _ => Register::ZMM0 + number,
    }
}

fn set_address(instruction: &mut Instruction, address: Address<Register>) {
    // The encoder lengthens a displacement of one byte if it has to.
    let (base, displacement_bytes) = match address.base {
        Base::Register(base) => (base, u32::from(address.displacement != 0)),
        Base::Pool => (Register::RIP, 8),
        Base::Slot(_) | Base::Scratch => unreachable!("the frame has been laid out"),
    };
    instruction.set_memory_base(base);
    instruction.set_memory_displacement64(i64::from(address.displacement) as u64);
    instruction.set_memory_displ_size(displacement_bytes);
    instruction.set_is_broadcast(address.is_broadcast);
    if let Some((index, scale)) = address.index {
        instruction.set_memory_index(named(index));
        instruction.set_memory_index_scale(scale.into());
    }
}
