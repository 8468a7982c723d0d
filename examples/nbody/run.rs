//! The command line, and the timed loop.

use std::error::Error;
use std::io::Write;

use clap::{Parser, value_parser};
use trilby::Selector;
use trilby::benchmark::{self, Timing};

use super::universe::{self, DT, Universe, Variant};

/// Simulates a cluster of stars, each pulled by all the others.
#[derive(Parser)]
pub(crate) struct Options {
    #[arg(long, value_name = "N", default_value_t = 4096)]
    #[arg(value_parser = value_parser!(u32).range(2..=1 << 24))]
    bodies: u32,
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: u32,
    /// auto, cpu, vulkan, vulkan:N or interp
    #[arg(long, default_value = "auto")]
    device: Selector,
    #[arg(long, value_enum, default_value_t = Variant::Vectors)]
    kernel: Variant,
    /// Time only the kernel, by the device's clock
    #[arg(long)]
    kernel_time: bool,
}

pub(crate) fn run(options: &Options, out: &mut dyn Write) -> Result<(), Box<dyn Error>> {
    let Options { bodies, steps, kernel, .. } = *options;
    let accelerator = trilby::Options::default().device(options.device).open()?;
    writeln!(out, "{bodies} bodies on {accelerator}")?;
    let start = universe::cluster(bodies as usize);
    let energy_before = universe::energy(&start, &accelerator)?;
    let mut universe = Universe::new(kernel, &start)?;

    // A step of no time moves nothing.
    let timing = if options.kernel_time { Timing::Kernels } else { Timing::Execution };
    benchmark::warm_up(&accelerator, timing, |execution| universe.step(0.0, execution))?;
    let time = benchmark::time(&accelerator, timing, |execution| {
        (0..steps).try_for_each(|_| universe.step(DT, execution))
    })?;

    if let Some(each) = time.checked_div(steps) {
        let (milliseconds, rate) =
            (each.as_secs_f64() * 1e3, f64::from(bodies).powi(2) / each.as_secs_f64());
        let what = if options.kernel_time { " in the kernel" } else { "" };
        writeln!(out, "{milliseconds:.4} ms a step{what}, {rate:.3e} interactions a second")?;
    }
    let energy_after = universe::energy(&universe.bodies()?, &accelerator)?;
    let drift = (energy_after - energy_before) / energy_before.abs();
    Ok(writeln!(
        out,
        "energy drift {drift:.3e} after {steps} steps, from {energy_before:.6} to {energy_after:.6}"
    )?)
}
