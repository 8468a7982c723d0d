//! An accelerator's interrupt ends work that would never end.

use std::cell::Cell;
use std::num::NonZeroUsize;

use trilby::*;

use crate::common::{Outcome, add, iota, trials};

trials! {
    host: endless_work_is_ended, an_endless_chain_is_ended;
    everywhere: a_plan_stops_repeating;
}

thread_local! {
    /// How often this thread's interrupt is still to say no.
    static PATIENCE: Cell<u32> = const { Cell::new(u32::MAX) };
}

fn should_stop() -> bool {
    PATIENCE.replace(PATIENCE.get().wrapping_sub(1)) == 0
}

fn endless_work_is_ended() -> Outcome {
    let cases = [
        ("loop {}", [2, 1, 1]),
        // The launching thread takes the first work-item, and is then left to wait.
        (
            "if kc.x == 0 { for _ in 0..3_000_000 { a.array_view().atomic_add(0, 1); } } else if kc.x == 255 { loop {} }",
            [256, 1, 1],
        ),
        ("for i in 0..i64::MAX { a.set(0, a.get(1) * 31 ^ i as i32); }", [1, 1, 1]),
        ("if kc.x ^ kc.y ^ kc.z == a.len() << 24 { a.set(0, 1); }", [1 << 20, 1 << 15, 1 << 15]),
    ];
    let two = NonZeroUsize::new(2).expect("it is not 0");
    let cpu = Options::default().device(Selector::Cpu).threads(two).open()?;
    for accelerator in [cpu, Accelerator::sanitizer()].map(|it| it.with_interrupt(should_stop)) {
        for (body, range) in cases {
            let text =
                format!("#[kernel] fn k(kc: KernelContext, a: &mut Array<i32>) {{ {body} }}");
            let (module, mut a) = (Module::parse("k.kir", &text)?, iota(64));
            PATIENCE.set(4);
            let launched = accelerator.launch(module.kernel("k")?.call().arg(&mut a).range(range));
            assert_eq!(launched, Err(Error::Interrupted), "{body}");
            a.fill(1)?;
            accelerator.launch(add(&mut a, 2))?;
            assert_eq!(a.to_vec()?, [3; 64]);
        }
    }
    Ok(())
}

/// Some threads are held up in the first task, and some in the second.
fn an_endless_chain_is_ended() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, from: &[i32], to: &mut [i32], at: i32) {
        if kc.x == at { loop {} }
        to[kc.x] = from[(kc.x - 1).max(0)];
    }";
    let (module, three) =
        (Module::parse("k.kir", text)?, NonZeroUsize::new(3).expect("it is not 0"));
    let cpu = Options::default().device(Selector::Cpu).threads(three).open()?;
    let [a, mut b, mut c] = [(); 3].map(|()| iota(4096));
    let graph = TaskGraph::new("g")
        .task("one", module.kernel("k")?.call().arg(&a).arg(&mut b).arg(500))
        .task("two", module.kernel("k")?.call().arg(&b).arg(&mut c).arg(100));
    let mut plan = graph.snapshot()?.plan(&cpu.with_interrupt(should_stop)).with_tiles(1024);
    assert_eq!(plan.fusions()?[0].outcome, Ok(Technique::Tiles));
    PATIENCE.set(4);
    assert_eq!(plan.execute(), Err(Error::Interrupted));
    Ok(())
}

fn a_plan_stops_repeating(accelerator: &Accelerator) -> Outcome {
    let (accelerator, mut a) = (accelerator.clone().with_interrupt(should_stop), iota(4));
    let mut plan = TaskGraph::new("g").task("add", add(&mut a, 1)).snapshot()?.plan(&accelerator);
    PATIENCE.set(2);
    assert_eq!(plan.repeat(usize::MAX), Err(Error::Interrupted));
    PATIENCE.set(2);
    assert_eq!(plan.repeat_until(&iota(1), usize::MAX), Err(Error::Interrupted));
    plan.repeat(3)?;

    // Between two devices, each iteration comes back to the host.
    let other = Accelerator::open(&accelerator.info().id)?.with_interrupt(should_stop);
    let graph = TaskGraph::new("g").task("here", add(&mut a, 1)).task("there", add(&mut a, 1));
    let mut plan = graph.snapshot()?.plan(&accelerator).with_task_device("there", &other)?;
    PATIENCE.set(2);
    assert_eq!(plan.repeat(usize::MAX), Err(Error::Interrupted));
    Ok(())
}
