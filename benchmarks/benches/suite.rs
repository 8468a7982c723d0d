//! The suite under Criterion: `cargo bench -- sgemm/cpu`.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use trilby::benchmark::{self, BenchmarkDriver, Timing};
use trilby::{Accelerator, Result};
use trilby_benchmarks::{Driver, WORKLOADS, Workload};

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let devices =
        Accelerator::devices().into_iter().flatten().filter(trilby_benchmarks::is_default);
    let accelerators =
        devices.map(|info| Accelerator::open(&info.id)).collect::<Result<Vec<_>>>()?;
    for workload in &WORKLOADS {
        bench(&mut criterion, workload, &accelerators)?;
    }
    criterion.final_summary();
    Ok(())
}

fn bench(
    criterion: &mut Criterion,
    workload: &'static Workload,
    accelerators: &[Accelerator],
) -> Result<()> {
    let limits = accelerators.iter().map(|accelerator| accelerator.info().max_buffer_bytes);
    let size = workload.fit(workload.size, limits.min().unwrap_or(u64::MAX));
    let mut driver = Driver::new(workload, size)?;
    let mut group = criterion.benchmark_group(workload.name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("rust-reference", |bencher| {
        driver.set_up().expect("the data fits in memory");
        bencher.iter(|| driver.run_sequential().expect("the baseline runs"));
    });
    for accelerator in accelerators {
        group.bench_function(&accelerator.info().id, |bencher| {
            bencher.iter_custom(|count| run(&mut driver, accelerator, count).expect("it runs"));
        });
    }
    group.finish();
    Ok(())
}

/// The time of `count` executions, after one that is not timed.
fn run(driver: &mut Driver, accelerator: &Accelerator, count: u64) -> Result<Duration> {
    driver.set_up()?;
    benchmark::warm_up(accelerator, Timing::Execution, |execution| driver.run(execution))?;
    benchmark::time(accelerator, Timing::Execution, |execution| {
        (0..count).try_for_each(|_| driver.run(execution))
    })
}
