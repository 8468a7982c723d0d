//! Copies from buffers to shared memory, among work that they may overlap and accesses that they must not.

use fastrand::Rng;
use trilby_backends::cuda::{Architecture, Reshape};
use trilby_backends::{Device, Executable, Format};
use trilby_ir::{Scalar, Type};

use crate::compare::{agree, compiled};
use crate::launch::{Arguments, Array, launch};
use crate::traces::{listing, usual_cuda_gpu};

const GROUP: u32 = 64;
const ITEMS: u32 = 4 * GROUP;
/// The elements of each shared array that one work-item writes.
const SLOTS: u32 = 3;
const LENGTH: u32 = 8 * ITEMS;

struct Generator(Rng);

impl Generator {
    /// An element that belongs to the work-item at `owner`.
    fn slot(&mut self, owner: &str) -> String {
        let array = ["left", "right"][self.0.usize(..2)];
        match self.0.u32(..6) {
            0 => format!("{array}[{owner} + {GROUP} * (sum.x & 1) as i32]"),
            _ => format!("{array}[{owner} + {}]", GROUP * self.0.u32(..SLOTS)),
        }
    }

    fn copy(&mut self) -> String {
        let buffer = ["a", "b"][usize::from(self.0.u32(..6) == 0)];
        format!("{} = {buffer}[kc.x + {}];", self.slot("me"), ITEMS * self.0.u32(..8))
    }

    fn statement(&mut self, depth: u32) -> String {
        let work = "sum = (sum ^ (sum >> 7)) * uint4::splat(2654435761);";
        match self.0.u32(if depth < 2 { 0..10 } else { 2..10 }) {
            0 => format!("for _ in 0..rounds {{ {} }}", self.block(depth + 1)),
            1 => format!("if rounds > {} {{ {} }}", self.0.u32(1..5), self.block(depth + 1)),
            2 => format!("sum += {};", self.slot("me")),
            3 => format!("{} = sum;", self.slot("me")),
            4 => format!("kc.barrier(); sum += {}; kc.barrier();", self.slot("(me ^ 33)")),
            5 => "b[kc.x] += sum;".into(),
            6 => self.copy(),
            _ => [self.copy(), self.copy(), work.repeat(4)].join(" "),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.0.u32(2..6)).map(|_| self.statement(depth) + "\n    ").collect()
    }
}

fn kernel(seed: u64) -> String {
    let (statements, length) = (Generator(Rng::with_seed(seed)).block(0), GROUP * SLOTS);
    format!(
        "#[kernel(group = [{GROUP}])]
fn copies(kc: KernelContext, a: &[uint4], b: &mut [uint4], rounds: i32) {{
    let (left, right) = (kc.shared::<[uint4; {length}]>(), kc.shared::<[uint4; {length}]>());
    let (me, mut sum) = (kc.local_x, b[kc.x]);
    for slot in 0..{SLOTS} {{ left[me + {GROUP} * slot] = sum; right[me + {GROUP} * slot] = sum; }}
    {statements}
    for slot in 0..{SLOTS} {{ sum = sum * uint4::splat(3) + left[me + {GROUP} * slot] - right[me + {GROUP} * slot]; }}
    b[kc.x] = sum;
}}"
    )
}

fn arguments(seed: u64) -> Arguments {
    let (mut rng, element) = (Rng::with_seed(seed), Type::Vector(Scalar::U32, 4));
    let types = [("a", Type::buffer(1, element.clone())), ("b", Type::buffer_mut(1, element))];
    let arrays =
        types.map(|(name, ty)| Array::new(name.into(), &ty, vec![LENGTH], |_| rng.u32(..).into()));
    Arguments {
        range: Some([ITEMS, 1, 1]),
        scalars: vec![3.into()],
        arrays: arrays.into(),
        skew: usize::from(seed % 8 == 7),
        ..Arguments::default()
    }
}

/// Fails if `device` differs from the interpreter on the kernel of `seed`.
pub(crate) fn check(seed: u64, device: &Device) -> Result<(), String> {
    let (text, arguments) = (kernel(seed), arguments(seed));
    let compare = || {
        let kernel = compiled(&text)?;
        let reference = launch(&Executable::sanitized(kernel.clone()), &arguments)?;
        reference.result.as_ref().map_err(|error| format!("the reference fails: {error}"))?;
        agree(&reference, &launch(&device.load(kernel), &arguments)?, true)
    };
    compare().map_err(|problem| format!("seed {seed}: {problem}\n{text}"))
}

/// Whether the PTX of `seed` has an asynchronous copy.
pub(crate) fn is_asynchronous(seed: u64) -> Result<bool, String> {
    let gpu = usual_cuda_gpu(Reshape::Off, Architecture::Ampere);
    let executable = gpu.load(compiled(&kernel(seed))?).with_traces();
    launch(&executable, &arguments(seed))?;
    let code = listing(&executable.take_traces()[0], Format::Ptx);
    Ok(code.lines.iter().any(|line| line.text.starts_with("cp.async.cg")))
}
