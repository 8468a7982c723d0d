//! Enums with payloads of mixed sizes, in arrays and in a table: a small machine.

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    Immediate(f32),
    Wide(f64),
}

#[derive(Clone, Copy)]
enum Instruction {
    Halt,
    Load(u8, Operand),
    MulAdd { target: u8, factors: [Operand; 2] },
    SkipIfNegative { tested: Operand, count: usize },
}

use Instruction::{Halt, Load, MulAdd, SkipIfNegative};
use Operand::{Immediate, Register, Wide};

const EPILOGUE: [Instruction; 2] = [MulAdd { target: 0, factors: [Register(1), Wide(0.1)] }, Halt];

impl Operand {
    fn value(&self, registers: &[f32; 4]) -> f32 {
        match *self {
            Self::Register(number) => registers[number as usize],
            Self::Immediate(value) => value,
            Self::Wide(value) => value as f32,
        }
    }
}

fn decode(word: i32, immediate: f32) -> Instruction {
    let (target, source) = (word as u8 & 3, Register((word >> 2) as u8 & 3));
    match word.rem_euclid(5) {
        0 => Load(target, Immediate(immediate)),
        1 => SkipIfNegative { tested: source, count: 1 },
        _ => MulAdd { target, factors: [source, Wide(immediate as f64 / 3.0)] },
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut program = [Halt; 12];
    for i in 0..10 {
        program[i] = if i < 8 { decode(ints[i], floats[i]) } else { EPILOGUE[i - 8] };
    }
    let (mut registers, mut counter) = ([floats[12], floats[13], floats[14], floats[15]], 0);
    loop {
        match program[counter] {
            Halt => break,
            Load(target, from) => registers[target as usize] = from.value(&registers),
            MulAdd { target, factors: [a, b] } => {
                registers[target as usize] += a.value(&registers) * b.value(&registers);
            }
            SkipIfNegative { tested, count } if tested.value(&registers) < 0.0 => counter += count,
            SkipIfNegative { .. } => {}
        }
        counter += 1;
    }
    for i in 0..4 {
        out[i] = registers[i].to_bits();
    }
}
