//! The methods of numbers that the standard library writes in the language, against Rust's.

mod floats;
mod integers;

use trilby::{Accelerator, Array, Array2, Element, Source};
use trilby_backends::Subnormals;

use crate::support::{self, Failed, Trial};

pub(crate) fn trials() -> Vec<Trial> {
    let tests = integers::TESTS.iter().chain(&floats::TESTS);
    let on_devices = |&(name, test): &(&str, Test)| {
        support::on_every_device(&format!("methods::{name}"), move |device| {
            test(&Accelerator::open(&device.info().id)?, device.subnormals())
        })
    };
    tests.flat_map(on_devices).collect()
}

type Test = fn(&Accelerator, Subnormals) -> Result<(), Failed>;

/// For each pair of `inputs`, which are `a` and `b` of type `T`, what each of `expressions` gives.
/// `prelude` declares what they use.
fn results<T: Element, R: Element>(
    on: &Accelerator,
    prelude: &str,
    expressions: &[String],
    inputs: &[[T; 2]],
) -> Result<Vec<R>, Failed> {
    let stores =
        expressions.iter().enumerate().map(|(at, value)| format!("out[kc.x][{at}] = {value};\n"));
    let text = format!(
        "type T = {}; {prelude}
        #[kernel]
        fn methods(kc: KernelContext, inputs: &[T], out: &mut [[{}]]) {{
            let (a, b) = (inputs[2 * kc.x], inputs[2 * kc.x + 1]);
            {}
        }}",
        T::ty(),
        R::ty(),
        stores.collect::<String>()
    );
    let module = Source::new("methods.kir", &text).compile()?;
    let (given, mut out) = (
        Array::from_slice(inputs.as_flattened())?,
        Array2::new([inputs.len(), expressions.len()])?,
    );
    on.launch(module.kernel("methods")?.call().arg(&given).arg(&mut out).range(inputs.len()))?;
    Ok(out.to_vec()?)
}
