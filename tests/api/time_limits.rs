//! A loop that may not end is kept, and a time limit ends it.

use std::time::Duration;

use trilby::*;

use crate::common::{Outcome, fault, iota, trials};

trials! {
    everywhere: every_kind_of_endless_loop_is_ended, a_vast_range_is_ended,
        a_launch_within_its_limit_has_its_result, a_plan_keeps_a_limit;
}

const SHORT: Duration = Duration::from_millis(50);

/// Nothing uses what the loop computes. It ends for 1 to 9, and never for 0.
const COLLATZ: &str = "let mut n = numbers.get(kc.x);
    while n != 1 { n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 }; }
    numbers.set(kc.x, 1);";

fn kernel(body: &str) -> Result<Kernel> {
    let text = format!(
        "#[kernel(group = [32])] fn k(kc: KernelContext, numbers: &mut Array<i32>) {{\n{body}\n}}"
    );
    Ok(Module::parse("k.kir", &text)?.kernel("k")?.clone())
}

fn run(accelerator: &Accelerator, call: Call) -> Result<()> {
    accelerator.launch(call).and_then(|()| accelerator.finish())
}

fn every_kind_of_endless_loop_is_ended(accelerator: &Accelerator) -> Outcome {
    let bodies = [
        COLLATZ,
        "\nloop {}",
        "\nwhile numbers.len() > 0 { for i in 0..5 { numbers.set(kc.x, numbers.get(kc.x) + i); } }",
        "\nwhile numbers.len() > 0 { kc.barrier(); numbers.set(kc.x, kc.x); }",
        "\nwhile kc.subgroup_sum(kc.lane) > 0 {}",
        "let mut hash = 1u32;\nfor i in 0..i64::MAX { hash = hash * 31 ^ i as u32; }\nnumbers.set(kc.x, hash as i32);",
    ];
    for body in bodies {
        let (kernel, mut numbers) = (kernel(body)?, iota(64));
        let fault = fault(run(accelerator, kernel.call().arg(&mut numbers).timeout(SHORT)));
        assert_eq!((fault.cause, fault.span.line), (Cause::TimeLimit, 3), "{body}");
    }
    a_launch_within_its_limit_has_its_result(accelerator)
}

/// No work-item has a loop.
fn a_vast_range_is_ended(accelerator: &Accelerator) -> Outcome {
    let kernel = kernel(
        "if kc.x ^ kc.y ^ kc.z == numbers.len() << 24 { numbers.array_view().atomic_add(0, 1); }",
    )?;
    let mut numbers = iota(64);
    let call = kernel.call().arg(&mut numbers).range([1 << 20, 1 << 15, 1 << 15]).timeout(SHORT);
    assert_eq!(fault(run(accelerator, call)).cause, Cause::TimeLimit);
    Ok(())
}

fn a_launch_within_its_limit_has_its_result(accelerator: &Accelerator) -> Outcome {
    // The loop is long enough to look at the clock several times.
    let kernel = kernel(
        "let mut sum = 0; for i in 0..numbers.len() * 20_000 { sum = sum * 3 + i; } numbers.set(kc.x, sum);",
    )?;
    let mut numbers = iota(3);
    run(accelerator, kernel.call().arg(&mut numbers).timeout(Duration::MAX))?;
    let sum = (0..60_000).fold(0i32, |sum, i| sum.wrapping_mul(3).wrapping_add(i));
    assert_eq!(numbers.to_vec()?, [sum; 3]);
    Ok(())
}

fn a_plan_keeps_a_limit(accelerator: &Accelerator) -> Outcome {
    let (kernel, mut numbers) = (kernel(COLLATZ)?, IntArray::from([6, 7]));
    let graph = TaskGraph::new("g")
        .task("collatz", kernel.call().arg(&mut numbers).timeout(Duration::from_millis(500)));
    let mut plan = graph.snapshot()?.plan(accelerator);
    plan.execute()?;
    assert_eq!(numbers.to_vec()?, [1, 1]);
    numbers.set(1, 0)?;
    let fault = fault(plan.execute());
    assert_eq!((fault.cause, fault.task.as_deref()), (Cause::TimeLimit, Some("collatz")));
    Ok(())
}
