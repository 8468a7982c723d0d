//! Measures what a device costs beside its kernels: a launch, a replayed task, and transfers.
//!
//! ```text
//! cargo run --release --example overheads
//! ```

use std::time::{Duration, Instant};

use trilby::{Accelerator, DeviceKind, IntArray, Result, TaskGraph};

#[trilby::kernels]
mod kernels {
    #[kernel]
    fn step(kc: KernelContext, a: &mut Array<i32>) {
        a.array_view()[kc.x] += 1;
    }
}

const TASKS: u32 = 1000;
const TRANSFER_BYTES: usize = 1 << 30;

/// The median time of `work` in one second, after half a second in which a GPU's clock rises.
fn median(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let (mut times, begun) = (Vec::new(), Instant::now());
    while times.is_empty() || begun.elapsed() < Duration::from_millis(1500) {
        let start = Instant::now();
        work()?;
        times.extend((start - begun > Duration::from_millis(500)).then(|| start.elapsed()));
    }
    times.sort();
    Ok(times[times.len() / 2])
}

fn launches(accelerator: &Accelerator) -> Result<()> {
    let mut array = IntArray::new(64)?;
    let mut launch = |count| {
        (0..count).try_for_each(|_| accelerator.launch(kernels::step(&mut array)))?;
        accelerator.finish()
    };
    println!("a launch and its wait: {:.2?}", median(|| launch(1))?);
    println!("a launch among many: {:.2?}", median(|| launch(TASKS))? / TASKS);

    let mut graph = TaskGraph::new("steps");
    for task in 0..TASKS {
        graph = graph.task(&format!("step{task}"), kernels::step(&mut array));
    }
    let mut plan = graph.snapshot()?.plan(accelerator).with_fusion(false);
    println!("a task of a plan: {:.2?}", median(|| plan.execute())? / TASKS);
    Ok(())
}

/// A write by either side makes the other's copy of the whole array stale.
fn transfers(accelerator: &Accelerator) -> Result<()> {
    let mut array = IntArray::new(TRANSFER_BYTES / size_of::<i32>())?;
    let rate = |time: Duration| TRANSFER_BYTES as f64 / time.as_secs_f64() / 1e9;
    let upload = median(|| {
        array.write()?[0] = 0;
        accelerator.prepare(kernels::step(&mut array).range(1))?;
        accelerator.finish()
    })?;
    println!("uploading 1 GiB: {:.1} GB/s", rate(upload));
    let download = median(|| {
        accelerator.launch(kernels::step(&mut array).range(1))?;
        array.read().map(drop)
    })?;
    println!("downloading 1 GiB: {:.1} GB/s", rate(download));
    Ok(())
}

fn main() -> Result<()> {
    let accelerator = Accelerator::new()?;
    println!("{}", accelerator.info());
    launches(&accelerator)?;
    if accelerator.info().kind == DeviceKind::Gpu { transfers(&accelerator) } else { Ok(()) }
}
