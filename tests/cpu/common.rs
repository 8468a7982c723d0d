//! Compiles kernels from text, and runs them on made-up data.

use std::sync::Arc;

use trilby_backends::cpu::Settings;
use trilby_backends::{Device, Request};
use trilby_frontends::kir;
use trilby_ir::{Constant, Type};
use trilby_passes::explain::Remarks;
use trilby_passes::{Compiled, compile};

use crate::launch::{Arguments, Array};
use crate::support::{Failed, Trial};
use crate::traces;

pub(crate) type Test = fn() -> Result<(), Failed>;

pub(crate) fn trials(module: &str, tests: &[(&str, Test)]) -> Vec<Trial> {
    tests.iter().map(|&(name, test)| Trial::test(format!("{module}::{name}"), test)).collect()
}

/// Every kernel of a file.
pub(crate) fn kernels(text: &str) -> Vec<Arc<Compiled>> {
    let refuse = |errors: &[_]| -> ! { panic!("{}", kir::render("test.kir", text, errors)) };
    let parsed = kir::parse("test.kir", text, &[]).unwrap_or_else(|errors| refuse(&errors));
    parsed
        .into_iter()
        .map(|kernel| compile(kernel).unwrap_or_else(|error| refuse(&[error])).into())
        .collect()
}

/// The kernel that takes a context and `params`.
pub(crate) fn kernel(params: &str, body: &str) -> Arc<Compiled> {
    kernels(&format!("#[kernel] fn test(kc: KernelContext, {params}) {{ {body} }}")).remove(0)
}

pub(crate) fn cpu(threads: usize, lanes: Option<u32>) -> Device {
    let settings = Settings { threads: threads.try_into().ok(), lanes, ..Settings::default() };
    Device::cpu_with(&settings).expect("the CPU opens")
}

/// Arguments in which each scalar is the next of `scalars`, and each buffer has `length` elements
/// that `fill` gives.
pub(crate) fn arguments(
    kernel: &Compiled,
    range: [u32; 3],
    scalars: &[i128],
    length: u32,
    mut fill: impl FnMut() -> i128,
) -> Arguments {
    let (mut arguments, mut scalars) =
        (Arguments { range: Some(range), ..Arguments::default() }, scalars.iter());
    for (name, ty) in kernel.source().params() {
        match *ty {
            Type::Scalar(ty) => arguments
                .scalars
                .push(Constant::int(ty, *scalars.next().expect("each scalar is given"))),
            _ => arguments
                .arrays
                .push(Array::new(name, ty, vec![length], |ty| Constant::int(ty, fill()))),
        }
    }
    arguments
}

/// How the CPU runs `kernel` over `range`, on arrays long enough for most checks to be proved.
pub(crate) fn remarks(kernel: &Arc<Compiled>, range: [u32; 3]) -> Remarks {
    let request = Request { range: Some(range), ..traces::request(kernel, 1 << 24) };
    traces::trace_of(&traces::narrow_cpu(), kernel, &request).remarks()
}
