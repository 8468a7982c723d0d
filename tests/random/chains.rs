//! Kernels of many short chains of casts and operators.
//!
//! A driver's compiler rewrites a few operations at a time, and most freely where each result has
//! one use. So every chain has loads of its own, and ends in a store of its own. Some chains also read
//! the kernel's arguments, as a GPU has other instructions for what all work-items compute alike.

use std::collections::BTreeMap;

use fastrand::Rng;
use trilby_backends::{Device, Executable};
use trilby_ir::{Constant, Scalar, Type};

use crate::compare::compiled;
use crate::launch::{Arguments, Array, launch, same_value};
use crate::seeds::{on_all_cores, seeds};
use crate::support::Failed;

const CHAINS: u8 = 50;
const ITEMS: u32 = 64;
/// Each launch has other numbers.
const LAUNCHES: usize = 4;
/// The arguments of each integer type.
const SCALARS: u8 = 2;

const NARROW: [Scalar; 4] = [Scalar::I8, Scalar::U8, Scalar::I16, Scalar::U16];
const WORDS: [Scalar; 2] = [Scalar::I32, Scalar::U32];
const LONGS: [Scalar; 2] = [Scalar::I64, Scalar::U64];
const FLOATS: [Scalar; 5] = [Scalar::F32, Scalar::F32, Scalar::F64, Scalar::F16, Scalar::BF16];

/// `@` is the chain so far, `#` another number of its type, `$` a count of bits, and `?` a condition.
const STEPS: &[&str] = &[
    "0 - @",
    "!@",
    "@ + #",
    "@ - #",
    "# - @",
    "@ * #",
    "@ / (# | 1)",
    "@ % (# | 1)",
    "# / (@ | 1)",
    "@ & #",
    "(@ & 1) * #",
    "(@ % 2) * #",
    "@ & (if # < # { 1 } else { 0 })",
    "@ | #",
    "@ ^ #",
    "@ << $",
    "@ >> $",
    "@.rotate_left($)",
    "@.min(#)",
    "@.max(#)",
    "@.saturating_add(#)",
    "@.saturating_sub(#)",
    "@.rem_euclid(# | 1)",
    "if @ < # { # } else { # }",
    "if @ & 1 == 0 { # } else { # }",
    "if # >= # { @ } else { # }",
    "if ? { @ } else { # }",
    "if ? { @ + # } else { @ - # }",
    "if ? { @ } else { 0 }",
    "if @ == 0 { # } else { @ }",
    "if @ < 9 { 9 - @ } else { @ - 9 }",
    "match @ & 3 { 0 => #, 1 | 2 => @, _ => # }",
    "@ * (if ? { 1 } else { 0 })",
    "@ ^ (if ? { !0 } else { 0 })",
    "@ + (if ? { 1 } else { 0 })",
    "# & @",
    "@ & 3 & 5",
    "(@ | !1) * #",
    "(@ | 2) & 3",
    "@ & (# & 1)",
    "@ & (@ - 1)",
    "@ & !#",
    "(@ & #) | (!@ & #)",
    "(@ >> $) & #",
    "(@ << $) >> $",
    "(@ << $) | (# >> $)",
    "# << (@ as u32)",
    "# >> (@ as u32)",
    "@ * @",
    "@ * # + #",
    "(@ + # + 1) >> 1",
    "(@ + #).max(#)",
    "@.max(#).min(#)",
    "@.max(#).max(#)",
    "@.min(#).min(#)",
    "@ / 2",
    "@ / 16",
    "@ % 16",
    "@ / 7",
    "@ % 10",
    "@.div_euclid(4)",
    "@.rotate_right($)",
];
/// What a compiler may take for work in a narrower type.
const WORD_STEPS: &[&str] = &[
    "@ & 255",
    "@ & 65535",
    "@ >> 16",
    "@ >> 24",
    "(@ >> 8) & 255",
    "(@ << 16) >> 16",
    "(@ << 24) >> 24",
    "@.clamp(0, 255)",
    "((@ & 255) << 8) | ((@ >> 8) & 255)",
    "(@ & 255) * 256 + ((@ >> 8) & 255)",
    "256 * (@ & 255) + ((@ >> 8) & 255)",
    "((((@ & 15) << 4) << 4) | ((@ & 240) * 16 * 16)) | ((@ >> 8) & 255)",
    "(@ & 255) * 16 * 16 + (@ / 256 & 255)",
    "@ % 256 * 256 + @ / 256 % 256",
    "(@ << 24) | ((@ & 0xff00) << 8) | ((@ >> 8) & 0xff00) | ((@ >> 24) & 255)",
    "(@ << 16) | (# & 65535)",
    "(@ & 255) * (# & 255) + ((@ >> 8) & 255) * (# & 255)",
    "((@ << 24) >> 16) | ((@ >> 8) & 255)",
    "((@ >> 8) & 0xff00) | ((@ >> 24) & 255)",
    "((@ >> 8) & 0xff00ff) | ((@ & 0xff00ff) << 8)",
];
/// What a compiler may take for work on two words.
const LONG_STEPS: &[&str] = &[
    "@ << 32",
    "@ >> 32",
    "@ & 0xffff_ffff",
    "@ * 0x1_0000_0000",
    "(@ << 32) | (# & 0xffff_ffff)",
    "(@ | #) << $",
    "(@ ^ #) << $",
    "(@ + #) << $",
    "(@ | #) * #",
    "(@ + #) * #",
    "(@ & #) >> $",
    "(@ * #) >> $",
    "((@ & 0xffff_ffff) * (# & 0xffff_ffff)) >> 32",
    "@ ^ (@ >> 32)",
];
const SIGNED_STEPS: &[&str] = &[
    "-@",
    "@.abs()",
    "@.signum()",
    "(@ - #).abs()",
    "@.max(-@)",
    "@.max(0)",
    "if @ < 0 { -@ } else { @ }",
    "if ? { -@ } else { @ }",
    "@.max(!@ + 1)",
    "@.min(@ * -1)",
    "@.max(-#).max(#)",
    "(@ ^ -1) + 1",
    "@ * -4",
    "@ / -2",
    "@ * @.signum()",
    "@ * (if @ < 0 { -1 } else { 1 })",
    "{ let sign = if @ < 0 { -1 } else { 0 }; (@ + sign) ^ sign }",
    "{ let y = #; (@ - y).max(y - @) }",
];
/// None of these comes near the subnormals.
const FLOAT_STEPS: &[&str] = &[
    "-@",
    "@ + #",
    "# - @",
    "@ * #",
    "@ * 0.3",
    "@ / 7.0",
    "@.abs()",
    "@.floor()",
    "@.round()",
    "@.trunc()",
    "@.sqrt()",
    "@.max(1.5)",
    "@.clamp(-300.0, 70.5)",
    "if @ < # { # } else { @ }",
    "if ? { @ } else { # }",
    "if @ < 0.0 { -@ } else { @ }",
    "if @ > 0.0 { @ } else { 0.0 }",
    "if @ == @ { @ - @ } else { # }",
    "@ * # + #",
    "@.mul_add(#, #)",
    "@.mul_add_ftz(#, #)",
    "@ + # - #",
    "@ / #",
    "# / @",
    "@ % #",
    "@ - @.floor()",
    "@.ceil()",
    "@.signum()",
    "@.copysign(#)",
    "@.min(#)",
    "@.clamp(0.0, 1.0)",
];
/// The numbers for which a compiler has rules that hold only without NaNs and signed zeros.
const FLOAT_CONSTANTS: &[&str] = &["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "255.0"];
const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];
const COUNTS: &[&str] = &["count_ones", "leading_zeros", "trailing_zeros"];

struct Generator {
    random: Rng,
    /// The rows that are read from the buffer of each type.
    loads: BTreeMap<Scalar, u32>,
    /// How many quarters of this chain's inputs are arguments.
    alike: u8,
}

/// An expression, with its type.
type Chain = (Scalar, String);

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Most of its bytes are at the edge of a range, so that any part of it may be.
    fn number(&mut self, ty: Scalar) -> Constant {
        let bytes = std::array::from_fn(|_| {
            let any = self.random.u8(..);
            self.pick(&[0, 0, 1, 0x7f, 0x80, 0xff, any, any])
        });
        Constant::int(ty, u64::from_le_bytes(bytes).into())
    }

    /// As `number`, or next to a power of two, for which compilers have rules of their own.
    fn constant(&mut self, ty: Scalar) -> Constant {
        if self.random.bool() {
            return self.number(ty);
        }
        let near = (1 << self.count(ty)) + self.pick(&[0, 0, 0, -1, 1]);
        Constant::int(ty, near * self.pick(&[1, 1, -1]))
    }

    fn count(&mut self, ty: Scalar) -> u32 {
        let (any, bits) = (self.random.u32(..ty.bits()), ty.bits());
        self.pick(&[any, any, any, bits / 2 - 1, bits / 2, bits - 8, bits - 1])
    }

    fn load(&mut self, ty: Scalar) -> String {
        if self.random.u8(..4) < self.alike {
            return format!("arg_{ty}_{}", self.random.u8(..SCALARS));
        }
        let rows = self.loads.entry(ty).or_default();
        *rows += 1;
        format!("in_{ty}.get({}, kc.x)", *rows - 1)
    }

    fn step(&mut self, x: &str, ty: Scalar) -> String {
        let steps = match self.random.u8(..4) {
            _ if ty.is_float() => FLOAT_STEPS,
            0 if ty.is_signed() => SIGNED_STEPS,
            1 if ty.bits() >= 32 => WORD_STEPS,
            2 if ty.bits() == 64 => LONG_STEPS,
            _ => STEPS,
        };
        let template = self.pick(steps);
        let part = |mark| match (mark, self.random.bool()) {
            ('@', _) => format!("({x})"),
            ('#', _) => self.operand(ty),
            ('?', _) => self.condition(),
            ('$', true) => format!("{}u32", self.count(ty)),
            ('$', false) => self.load(Scalar::U32),
            _ => mark.into(),
        };
        template.chars().map(part).collect()
    }

    fn operand(&mut self, ty: Scalar) -> String {
        match self.random.u8(..12) {
            0..4 if ty.is_float() => format!("({}{ty})", self.pick(FLOAT_CONSTANTS)),
            _ if ty.is_float() => format!("({} as {ty})", self.load(Scalar::I16)),
            0..5 => format!("({:?})", self.constant(ty)),
            5 => format!("(({}) as {ty})", self.chain(1).1),
            _ => self.load(ty),
        }
    }

    fn comparison(&mut self, x: &str, ty: Scalar) -> String {
        format!("({x}) {} {}", self.pick(COMPARISONS), self.operand(ty))
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..8) {
            0 => format!("!({})", self.condition()),
            1 => {
                let joint = self.pick(&["&&", "||", "^", "=="]);
                format!("({}) {joint} ({})", self.condition(), self.condition())
            }
            _ => {
                let (ty, x) = self.chain(1);
                self.comparison(&x, ty)
            }
        }
    }

    /// A step that each work-item takes up to three times.
    fn repeated(&mut self, x: &str, ty: Scalar) -> String {
        let (times, step) = (self.load(Scalar::U32), self.step("s", ty));
        format!("{{ let mut s = {x}; for _ in 0..{times} % 4 {{ s = {step}; }} s }}")
    }

    fn chain(&mut self, links: u8) -> Chain {
        let kind = self.pick(&[&NARROW[..], &NARROW, &WORDS, &WORDS, &LONGS]);
        let mut ty = self.pick(kind);
        let mut x = match self.random.u8(..8) {
            0 => format!("(kc.x * {}) as {ty}", self.random.u32(..1 << 24)),
            _ => self.load(ty),
        };
        for _ in 0..links {
            let kind = self.pick(&[&NARROW[..], &NARROW, &WORDS, &WORDS, &LONGS, &FLOATS]);
            let to = self.pick(kind);
            (x, ty) = match self.random.u8(..32) {
                0..16 => (self.step(&x, ty), ty),
                16 | 17 if ty.is_int() => (format!("({x}).{}()", self.pick(COUNTS)), Scalar::U32),
                18 if ty.is_int() => (self.repeated(&x, ty), ty),
                19 if to.is_int() => (format!("({}) as {to}", self.comparison(&x, ty)), to),
                _ => (format!("({x}) as {to}"), to),
            };
        }
        (ty, x)
    }

    /// The arguments of a launch, but for the buffers that it writes.
    fn inputs(&mut self) -> Arguments {
        let loads = self.loads.clone();
        let input = |(ty, rows)| {
            let (name, shape) = (format!("in_{ty}").into(), vec![rows, ITEMS]);
            Array::new(name, &Type::buffer(2, ty), shape, |ty| self.number(ty))
        };
        let arrays = loads.into_iter().map(input).collect();
        let scalars = scalar_params().map(|(ty, _)| self.number(ty)).collect();
        Arguments { range: Some([ITEMS, 1, 1]), scalars, arrays, ..Arguments::default() }
    }
}

fn scalar_params() -> impl Iterator<Item = (Scalar, u8)> {
    let types = LONGS.into_iter().chain(WORDS).chain(NARROW);
    types.flat_map(|ty| (0..SCALARS).map(move |number| (ty, number)))
}

/// A kernel that stores each of `chains` in a row of the buffer of its type, and those buffers.
fn kernel(chains: &[Chain], inputs: &[Array]) -> (String, Vec<Array>) {
    let (mut outputs, mut body) = (Vec::new(), String::new());
    for alike in chains.chunk_by(|a, b| a.0 == b.0) {
        let (ty, shape) = (alike[0].0, vec![alike.len() as u32, ITEMS]);
        let name = format!("out_{ty}");
        for (row, (_, x)) in alike.iter().enumerate() {
            body += &format!("{name}.set({row}, kc.x, {x});\n");
        }
        outputs.push(Array::new(name.into(), &Type::buffer_mut(2, ty), shape, Constant::zero));
    }
    let buffer = |mutable, Array { name, element, .. }: &Array| {
        format!(", {name}: &{mutable}Array2<{element}>")
    };
    let params: String = (inputs.iter().map(|array| buffer("", array)))
        .chain(outputs.iter().map(|array| buffer("mut ", array)))
        .chain(scalar_params().map(|(ty, number)| format!(", arg_{ty}_{number}: {ty}")))
        .collect();
    (format!("#[kernel]\nfn chains(kc: KernelContext{params}) {{\n{body}}}"), outputs)
}

/// How `device` first differs from the interpreter on `chains`, which are sorted.
fn difference(
    chains: &[Chain],
    launches: &[Arguments],
    device: &Device,
) -> Result<Option<String>, String> {
    let (text, outputs) = kernel(chains, &launches[0].arrays);
    let kernel = compiled(&text)?;
    let (reference, executable) = (Executable::reference(kernel.clone()), device.load(kernel));
    for inputs in launches {
        let arguments = Arguments {
            arrays: [&inputs.arrays, &outputs].map(Vec::as_slice).concat(),
            ..inputs.clone()
        };
        let values = |executable| {
            let outcome = launch(executable, &arguments)?;
            outcome.result.map_err(|error| error.to_string())?;
            let written = &outcome.arrays[inputs.arrays.len()..];
            Ok::<Vec<_>, String>(written.iter().flat_map(Array::values).collect())
        };
        let (wanted, found) = match (values(&reference)?, values(&executable)) {
            (wanted, Ok(found)) => (wanted, found),
            (_, Err(error)) => return Ok(Some(error)),
        };
        if let Some(at) = wanted.iter().zip(&found).position(|(&a, &b)| !same_value(a, b)) {
            let (found, wanted, chain, given) =
                (found[at], wanted[at], at / ITEMS as usize, &inputs.scalars);
            return Ok(Some(format!("chain {chain} is {found}, not {wanted}, given {given:?}")));
        }
    }
    Ok(None)
}

/// If `device` gets the chains of `seed` wrong, a few of them that are enough for that.
fn wrong_chains(seed: u64, device: &Device) -> Result<Option<String>, String> {
    let mut generator =
        Generator { random: Rng::with_seed(seed), loads: BTreeMap::new(), alike: 0 };
    let chain = |number| {
        generator.alike = generator.pick(&[0, 0, 1, 2, 3, 4]);
        generator.chain(2 + number % 5)
    };
    let mut chains: Vec<_> = (0..CHAINS).map(chain).collect();
    chains.sort();
    let launches = [(); LAUNCHES].map(|()| generator.inputs());
    let Some(mut problem) = difference(&chains, &launches, device)? else { return Ok(None) };
    for length in [32, 16, 8, 4, 2, 1] {
        for start in (0..chains.len()).step_by(length).rev() {
            let fewer = [&chains[..start], &chains[chains.len().min(start + length)..]].concat();
            if !fewer.is_empty()
                && let Some(still) = difference(&fewer, &launches, device)?
            {
                (chains, problem) = (fewer, still);
            }
        }
    }
    Ok(Some(format!("seed {seed}: {problem}\n{}", kernel(&chains, &launches[0].arrays).0)))
}

pub(crate) fn run(device: &Device) -> Result<(), Failed> {
    let outcomes = on_all_cores(seeds(4), |seed| wrong_chains(seed, device));
    let mut wrong: Vec<_> =
        outcomes.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    wrong.sort_by_key(String::len);
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("\n").into()) }
}
