//! Times a kernel of your own with the statistics of `trilby bench`.
//!
//! ```text
//! cargo run --release --example benchmark
//! ```

use std::num::NonZeroUsize;
use std::process::ExitCode;

use trilby::benchmark::{self, BenchmarkDriver, Execution, Timing, Tolerance, Verdict};
use trilby::{Accelerator, Array, Module, Result};

const KERNEL: &str = "
#[kernel]
fn sigmoid(kc: KernelContext, inputs: &Array<f32>, outputs: &mut Array<f32>) {
    let (x, y) = (inputs.array_view(), outputs.array_view());
    y[kc.x] = 1.0 / (1.0 + (-x[kc.x]).exp());
}";

const LENGTH: usize = 1 << 20;

struct Sigmoid {
    module: Module,
    inputs: Array<f32>,
    outputs: Array<f32>,
    expected: Array<f32>,
}

impl BenchmarkDriver for Sigmoid {
    fn name(&self) -> &str {
        "sigmoid"
    }

    fn sizes(&self) -> Vec<usize> {
        vec![LENGTH]
    }

    fn set_up(&mut self) -> Result<()> {
        self.outputs.fill(f32::NAN)
    }

    fn run(&mut self, execution: &mut Execution) -> Result<()> {
        let kernel = self.module.kernel("sigmoid")?;
        execution.launch(kernel.call().arg(&self.inputs).arg(&mut self.outputs))
    }

    fn run_sequential(&mut self) -> Result<()> {
        for (y, x) in self.expected.write()?.iter_mut().zip(self.inputs.read()?.iter()) {
            *y = 1.0 / (1.0 + (-x).exp());
        }
        Ok(())
    }

    fn validate(&mut self) -> Result<Verdict> {
        self.run_sequential()?;
        benchmark::compare(&self.outputs, &self.expected, Tolerance::relative(1e-6))
    }
}

fn main() -> Result<ExitCode> {
    let accelerator = Accelerator::new()?;
    let mut driver = Sigmoid {
        module: Module::parse("sigmoid.kir", KERNEL)?,
        inputs: (0..LENGTH).map(|i| 20.0 * i as f32 / LENGTH as f32 - 10.0).collect(),
        outputs: Array::new(LENGTH)?,
        expected: Array::new(LENGTH)?,
    };
    let iterations = NonZeroUsize::new(51).expect("it is not 0");
    let baseline = benchmark::measure_sequential(&mut driver, iterations)?;
    let device = benchmark::measure(&mut driver, &accelerator, iterations, Timing::Kernels)?;
    println!("{}\n{}", baseline.line(None), device.line(Some(&baseline)));
    if let Verdict::Invalid(cause) = benchmark::validate(&mut driver, &accelerator)? {
        eprintln!("error: the result is wrong: {cause}");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
