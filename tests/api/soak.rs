//! Long use gives right results in flat memory. It runs alone in its process.

use std::time::Instant;

use trilby::*;

use crate::common::{add, iota, scale};

/// Set this for the full size, which also prints the measurements.
pub(crate) const FULL: &str = "TRILBY_TEST_LONG";

/// How far resident memory may drift. Leaking 32 bytes a launch passes it at the full size.
const SLACK_KIB: u64 = 3 << 10;

/// The runs of a phase before the one that must leave memory as it was.
const WARM_UPS: usize = 3;

type Phase = fn(&Accelerator, i32) -> Result<()>;

pub(crate) fn run(accelerator: &Accelerator) -> Result<()> {
    let phases: [(&str, Phase, i32); 5] = [
        ("launches", launches, 100_000),
        ("rounds of compile, run and drop", rounds, 1000),
        ("launches from 8 threads", threads, 80_000),
        ("arrays dropped in flight", drops, 10_000),
        ("executions of a plan", executions, 10_000),
    ];
    let divisor = if std::env::var_os(FULL).is_some() { 1 } else { 40 };
    for (name, phase, full) in phases {
        let count = full / divisor;
        let measure = || {
            let start = Instant::now();
            phase(accelerator, count).and_then(|()| accelerator.finish())?;
            Ok::<_, Error>((start.elapsed(), resident_kib(), accelerator.allocated_bytes()))
        };
        // The first runs fill caches and pools. A busy GPU needs several.
        for _ in 1..WARM_UPS {
            measure()?;
        }
        let ((_, host_before, device_before), (time, host, device)) = (measure()?, measure()?);
        println!(
            "{accelerator}: {count} {name}, {:.2?} each; host {host_before} -> {host} KiB, \
             device {device_before} -> {device} bytes",
            time / count as u32
        );
        assert!(host <= host_before + SLACK_KIB, "the host's memory grew");
        assert_eq!(device, device_before, "the device's memory grew");
    }
    Ok(())
}

/// Resident memory, where the system tells it.
fn resident_kib() -> u64 {
    if !cfg!(target_os = "linux") {
        return 0;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn launches(accelerator: &Accelerator, count: i32) -> Result<()> {
    let mut numbers = iota(4);
    (0..count).try_for_each(|_| accelerator.launch(add(&mut numbers, 1)))?;
    assert_eq!(numbers.to_vec()?, Vec::from_iter(count..count + 4));
    Ok(())
}

fn rounds(accelerator: &Accelerator, count: i32) -> Result<()> {
    let text = "const N: i32 = 0;
        #[kernel] fn k(kc: KernelContext, a: &mut Array<i32>) { a.array_view()[kc.x] += N; }";
    for round in 0..count {
        let (module, mut numbers) =
            (Source::new("k.kir", text).define("N", round).compile()?, iota(2));
        accelerator.launch(module.kernel("k")?.call().arg(&mut numbers))?;
        drop(module);
        assert_eq!(numbers.to_vec()?, [round, round + 1]);
    }
    Ok(())
}

/// Each thread has a slice of one array to itself, and all read another.
fn threads(accelerator: &Accelerator, count: i32) -> Result<()> {
    let (shared, totals, each) = (iota(4), IntArray::new(32)?, count / 16);
    let work = |number: usize| -> Result<()> {
        let (mut own, mut total) = (iota(4), totals.slice(4 * number, 4)?);
        for iteration in 1..=each {
            accelerator.launch(scale(&shared, &mut own, iteration))?;
            accelerator.launch(add(&mut total, 1))?;
            if iteration % 50 == 0 {
                assert_eq!((own.get(3)?, total.get(0)?), (3 * iteration, iteration));
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..8).map(|number| scope.spawn(move || work(number))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    assert_eq!(totals.to_vec()?, [each; 32]);
    Ok(())
}

fn drops(accelerator: &Accelerator, count: i32) -> Result<()> {
    let mut latest = iota(64);
    for _ in 0..count {
        let mut next = IntArray::new(64)?;
        accelerator.launch(scale(&latest, &mut next, -1))?;
        latest = next;
    }
    assert_eq!(latest.get(63)?, 63 * (-1i32).pow(count as u32));
    Ok(())
}

fn executions(accelerator: &Accelerator, count: i32) -> Result<()> {
    let (mut a, mut b) = (iota(4), iota(4));
    let graph =
        TaskGraph::new("soak").task("add", add(&mut a, 1)).task("scale", scale(&a, &mut b, 2));
    let mut plan =
        graph.transfer_to_host(Download::EveryExecution, &b).snapshot()?.plan(accelerator);
    (0..count).try_for_each(|_| plan.execute())?;
    assert_eq!(b.get(0)?, 2 * count);
    Ok(())
}
