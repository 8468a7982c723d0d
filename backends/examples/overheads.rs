//! Measures what a GPU costs beside its kernels: a launch, a replayed task, and transfers.
//!
//! ```text
//! cargo run --release --example overheads
//! ```

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trilby_backends::{Allocation, Buffer, Device, Launch, Memory, Selector};

const KERNEL: &str = "#[kernel] fn step(kc: KernelContext, a: &mut Array<i32>) {
    a.set(kc.x, a.get(kc.x) + 1);
}";
const TASKS: u32 = 1000;
const TRANSFER_BYTES: usize = 1 << 30;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The median time of `work` in one second, after half a second in which the GPU's clock rises.
fn median<T>(mut work: impl FnMut() -> Result<T, trilby_backends::Error>) -> Outcome<Duration> {
    let (mut times, begun) = (Vec::new(), Instant::now());
    while times.is_empty() || begun.elapsed() < Duration::from_millis(1500) {
        let start = Instant::now();
        work()?;
        times.extend((start - begun > Duration::from_millis(500)).then(|| start.elapsed()));
    }
    times.sort();
    Ok(times[times.len() / 2])
}

fn argument(array: &Allocation) -> [Buffer<'_>; 1] {
    [Buffer { memory: Memory::Device(array, 0), shape: &[64] }]
}

fn main() -> Outcome<()> {
    let start = Instant::now();
    let device = Device::open(Selector::Vulkan(0), None)?;
    println!("opening {}: {:.1?}", device.info(), start.elapsed());

    let mut kernels = trilby_frontends::kir::parse("step.kir", KERNEL, &[])
        .map_err(|errors| errors[0].clone())?;
    let step = device.load(Arc::new(trilby_passes::compile(kernels.remove(0))?));
    let array = device.allocate(256)?;
    let launch = || step.launch(Launch { buffers: &mut argument(&array), ..Launch::default() });
    println!("a launch and its wait: {:.1?}", median(|| launch()?.wait())?);
    let queued =
        median(|| (1..TASKS).try_for_each(|_| launch().map(drop)).and_then(|()| launch()?.wait()))?;
    println!("a queued launch that needs the one before: {:.2?}", queued / TASKS);

    let mut arguments: Vec<_> = (0..TASKS).map(|_| argument(&array)).collect();
    let launches =
        arguments.iter_mut().map(|buffers| (&step, Launch { buffers, ..Launch::default() }));
    let plan = device.record(launches.collect())?;
    println!("the same in a replay: {:.2?}", median(|| plan.replay()?.wait())? / TASKS);

    let (mut host, array) = (vec![1; TRANSFER_BYTES], device.allocate(TRANSFER_BYTES as u64)?);
    let rate = |time: Duration| TRANSFER_BYTES as f64 / time.as_secs_f64() / 1e9;
    let upload = median(|| array.upload(0, &host).and_then(|()| array.download(0, &mut [])))?;
    println!("uploading 1 GiB: {:.1} GB/s", rate(upload));
    println!("downloading 1 GiB: {:.1} GB/s", rate(median(|| array.download(0, &mut host))?));
    Ok(())
}
