//! Task graphs and their plans.

use std::time::Duration;

use trilby::*;

use crate::common::{Outcome, add, call, divide, fault, if_copied, iota, refused, scale, trials};

trials! {
    host: mistakes_are_found_at_the_snapshot, graphviz_shows_dependencies_and_keeps_names_text,
        the_host_gives_the_first_fault;
    everywhere: transfers_follow_their_modes, plans_feed_each_other_on_the_device,
        tasks_run_on_different_devices, warming_up_runs_nothing, a_plan_survives_freed_memory,
        a_plan_survives_a_fault, a_fault_names_its_task, a_plan_respects_borrows, the_profile_is_json,
        any_graph_matches_its_tasks_in_order;
    gpus: barriers_stand_only_between_dependent_tasks;
}

fn mistakes_are_found_at_the_snapshot() -> Outcome {
    let mut numbers = iota(4);
    let graph = TaskGraph::new("g").task("first", add(&mut numbers, 1));
    let with = |name, call: Call| graph.clone().task(name, call).snapshot();
    refused(with("first", add(&mut numbers, 1)), "two tasks are called `first`");
    refused(with("second", call("add").arg(&mut numbers)), "task `second`: `add(");
    refused(with("second", scale(&numbers.slice(1, 2)?, &mut numbers, 1)), "overlap");
    let interpreter = Accelerator::open("interp")?;
    refused(
        graph.snapshot()?.plan(&interpreter).with_task_device("last", &interpreter),
        "no task `last`",
    );
    Ok(TaskGraph::new("empty").snapshot()?.plan(&interpreter).execute()?)
}

fn graphviz_shows_dependencies_and_keeps_names_text() -> Outcome {
    let (mut a, mut b) = (iota(4), iota(4));
    let graph = TaskGraph::new("a \"graph\"\\")
        .transfer_to_device(Upload::EveryExecution, &a)
        .task("\"]; evil -> \\N &lt;\n", scale(&a, &mut b, 2))
        .task("reuse", add(&mut a, 1))
        .task("more", add(&mut b, 1))
        .transfer_to_host(Download::OnDemand, &b);
    let expected = expect_test::expect![[r#"
        digraph {
            label="a \"graph\"\\"; labelloc=t; node [shape=box];
            task0 [label="\"]; evil -> \\N &amp;lt; \nscale on interp"];
            task1 [label="reuse\nadd on interp"];
            task2 [label="more\nadd on interp"];
            task0 -> task1 [label="numbers", style=dashed];
            task0 -> task2 [label="numbers", style=solid];
            upload0 [shape=ellipse, label="to device, every execution\n16 bytes"];
            upload0 -> task0 [label="from"];
            download0 [shape=ellipse, label="to host, on demand\n16 bytes"];
            task2 -> download0 [label="numbers"];
        }
    "#]];
    let plan = graph.snapshot()?.plan(&Accelerator::open("interp")?);
    expected.assert_eq(&plan.with_fusion(false).to_dot());
    Ok(())
}

/// The name, bytes and reason of each transfer.
fn transfers(profile: &Profile) -> Vec<(&str, u64, Reason)> {
    let events = profile.events().iter();
    events.filter_map(|event| Some((&*event.name, event.bytes, event.reason?))).collect()
}

fn transfers_follow_their_modes(accelerator: &Accelerator) -> Outcome {
    let (mut once, mut each, mut total, mut lazy) = (iota(4), iota(4), iota(4), iota(4));
    let graph = TaskGraph::new("modes")
        .transfer_to_device(Upload::FirstExecution, &once)
        .transfer_to_device(Upload::EveryExecution, &each)
        .transfer_to_device(Upload::EveryExecution, &lazy)
        .task("sum", call("sum").arg(&once).arg(&each).arg(&mut total))
        .task("count", add(&mut lazy, 1))
        .transfer_to_host(Download::EveryExecution, &total)
        .transfer_to_host(Download::OnDemand, &lazy);
    let mut plan = graph.snapshot()?.plan(accelerator);
    let bytes = |count| if_copied(accelerator, count);
    let first = plan.profile()?;
    assert_eq!((first.uploaded_bytes(), first.downloaded_bytes()), (bytes(48), bytes(16)));
    each.set(0, 100)?;
    let second = plan.profile()?;
    let expected = [("sum.b", 16, Reason::Requested), ("sum.to", 16, Reason::Requested)];
    assert_eq!(transfers(&second), expected[..bytes(2) as usize]);
    assert_eq!(plan.profile()?.uploaded_bytes(), bytes(16));
    assert_eq!(total.to_vec()?, [100, 2, 4, 6]);
    once.set(1, 50)?;
    assert_eq!(transfers(&plan.profile()?).contains(&("sum.a", 16, Reason::Stale)), bytes(1) == 1);
    assert_eq!(accelerator.traffic().downloaded_bytes, bytes(64));
    plan.download()?;
    assert_eq!(accelerator.traffic().downloaded_bytes, bytes(80));
    assert_eq!((total.to_vec()?, lazy.to_vec()?), (vec![100, 51, 4, 6], vec![4, 5, 6, 7]));
    Ok(())
}

fn plans_feed_each_other_on_the_device(accelerator: &Accelerator) -> Outcome {
    let (mut a, mut b) = (IntArray::new(8)?, IntArray::new(8)?);
    let producer =
        TaskGraph::new("producer").task("fill", fill(&mut a, 5)).task("add", add(&mut a, 1));
    let consumer = TaskGraph::new("consumer")
        .task("clear", fill(&mut b, 0))
        .task("scale", scale(&a, &mut b, 7));
    producer.snapshot()?.plan(accelerator).execute()?;
    accelerator.launch(add(&mut a, 1))?;
    consumer.snapshot()?.plan(accelerator).execute()?;
    assert_eq!(accelerator.traffic(), Traffic::default());
    assert_eq!(b.to_vec()?, [49; 8]);
    Ok(())
}

fn tasks_run_on_different_devices(accelerator: &Accelerator) -> Outcome {
    let (mut tens, mut product) = (IntArray::new(9)?, IntArray::new(9)?);
    let graph = TaskGraph::new("two").task("fill", fill(&mut tens, 10));
    let snapshot = graph.task("multiply", scale(&tens, &mut product, 12)).snapshot()?;
    for info in Accelerator::devices().into_iter().flatten() {
        let other = Accelerator::open(&info.id)?;
        let mut plan =
            snapshot.plan(&other).with_device(accelerator).with_task_device("multiply", &other)?;
        tens.clear().and(product.clear())?;
        let profile = plan.profile()?;
        assert_eq!(product.to_vec()?, [120; 9]);
        let kernels = profile.events().iter().filter(|event| event.kind == EventKind::Kernel);
        assert!(kernels.map(|event| &event.device).eq([&accelerator.info().id, &info.id]));
        let handed_over = transfers(&profile).contains(&("multiply.from", 36, Reason::OtherDevice));
        assert_eq!(handed_over, if_copied(accelerator, 1) == 1);
    }
    Ok(())
}

fn counter(accelerator: &Accelerator) -> Result<(IntArray, ExecutionPlan)> {
    let mut numbers = iota(3);
    let plan =
        TaskGraph::new("counter").task("add", add(&mut numbers, 1)).snapshot()?.plan(accelerator);
    Ok((numbers, plan))
}

fn warming_up_runs_nothing(accelerator: &Accelerator) -> Outcome {
    let (numbers, mut plan) = counter(accelerator)?;
    plan.warm_up()?;
    assert_eq!(numbers.to_vec()?, [0, 1, 2]);
    let profile = plan.profile()?;
    assert_eq!((profile.compile_time(), profile.uploaded_bytes()), (Duration::ZERO, 0));
    assert_eq!(numbers.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn a_plan_survives_freed_memory(accelerator: &Accelerator) -> Outcome {
    let ((numbers, mut plan), before) = (counter(accelerator)?, accelerator.allocated_bytes());
    plan.execute()?;
    plan.free_device_memory()?;
    assert_eq!(accelerator.allocated_bytes(), before);
    plan.execute()?;
    numbers.free_device_memory()?;
    plan.execute()?;
    assert_eq!(numbers.to_vec()?, [3, 4, 5]);
    drop(numbers);
    Ok(plan.execute()?)
}

fn a_plan_survives_a_fault(accelerator: &Accelerator) -> Outcome {
    let text = "#[kernel] fn invert(kc: KernelContext, a: &mut Array<i32>) { a.set(kc.x, 60 / a.get(kc.x)); }";
    let (module, mut numbers) = (Module::parse("invert.kir", text)?, iota(3));
    let graph =
        TaskGraph::new("g").task("invert", module.kernel("invert")?.call().arg(&mut numbers));
    let mut plan = graph.task("halve", divide(&mut numbers, 2)).snapshot()?.plan(accelerator);
    drop(module);
    assert_eq!(&*fault(plan.execute()).kernel, "invert");
    numbers.copy_from_slice(&[1, 2, 3])?;
    plan.execute()?;
    assert_eq!(numbers.to_vec()?, [30, 15, 10]);
    Ok(accelerator.finish()?)
}

fn a_fault_names_its_task(accelerator: &Accelerator) -> Outcome {
    for batch_bytes in [u64::MAX, 8] {
        let (mut a, mut b) = (iota(4), iota(4));
        // One kernel serves them all. The plan reorders them, and one has no work-items.
        let graph = TaskGraph::new("g")
            .task("idle", divide(&mut a, 0).range(0))
            .task("first", divide(&mut a, 1))
            .task("wrong", divide(&mut a, 0))
            .task("apart", divide(&mut b, 1))
            .task("last", divide(&mut a, 1));
        let mut plan = graph.snapshot()?.plan(accelerator).with_batches(batch_bytes);
        for fault in [fault(plan.execute()), fault(plan.profile())] {
            assert_eq!(fault.task.as_deref(), Some("wrong"));
            assert!(fault.to_string().ends_with("\n  in task `wrong`"), "{fault}");
        }
    }
    assert_eq!(fault(accelerator.profile(divide(&mut iota(4), 0))).task, None);
    Ok(())
}

fn a_plan_respects_borrows(accelerator: &Accelerator) -> Outcome {
    let (mut numbers, mut plan) = counter(accelerator)?;
    plan.execute()?;
    let guard = numbers.read()?;
    refused(plan.execute(), "task `add`: `numbers` cannot be written while a guard");
    assert_eq!(*guard, [1, 2, 3]);
    drop(guard);
    let first = &numbers[0];
    refused(plan.execute(), "borrowed by `array[index]`");
    assert_eq!(*first, 1);
    numbers.set(0, 10)?;
    plan.execute()?;
    assert_eq!(numbers.to_vec()?, [11, 3, 4]);
    Ok(())
}

fn the_profile_is_json(accelerator: &Accelerator) -> Outcome {
    let (mut numbers, name) = (iota(50_000), "a \"task\"\n");
    let graph =
        TaskGraph::new("g").task("nothing", add(&mut iota(0), 1)).task(name, add(&mut numbers, 1));
    let profile = graph.snapshot()?.plan(accelerator).profile()?;
    let json: serde_json::Value = serde_json::from_str(&profile.to_json())?;
    assert_eq!(json["uploaded_bytes"], if_copied(accelerator, 200_000));
    assert!(json["compile_ns"].as_u64() > Some(0) && json["kernel_ns"].as_u64() > Some(0));
    let last = json["events"].as_array().and_then(|events| events.last()).unwrap();
    assert_eq!((&last["kind"], &last["name"]), (&"kernel".into(), &name.into()));
    assert_eq!(last["ns"], json["kernel_ns"]);
    Ok(())
}

fn any_graph_matches_its_tasks_in_order(accelerator: &Accelerator) -> Outcome {
    let (mut random, other) = (fastrand::Rng::with_seed(2), Accelerator::open("interp")?);
    for round in 0..30 {
        let (arrays, mut model) =
            ([iota(12), iota(12), iota(12)], [0; 3].map(|_| Vec::from_iter(0..12)));
        let mut pick = |_| {
            let (from, length) = (random.usize(..3), random.usize(1..=6));
            let (to, starts) =
                ((from + random.usize(1..3)) % 3, [0; 2].map(|_| random.usize(..=6)));
            (from, to, starts, length, random.u8(..4) == 0)
        };
        let tasks: Vec<_> = (0..10).map(&mut pick).collect();
        let mut graph = TaskGraph::new("random");
        for (number, &(from, to, [read, write], length, fills)) in tasks.iter().enumerate() {
            let (from, mut to) =
                (arrays[from].slice(read, length)?, arrays[to].slice(write, length)?);
            let call = if fills { fill(&mut to, round) } else { scale(&from, &mut to, 3) };
            graph = graph.task(&number.to_string(), call);
        }
        let moved = (round % 10).to_string();
        let mut plan = graph.snapshot()?.plan(accelerator).with_task_device(&moved, &other)?;
        (0..2).try_for_each(|_| plan.execute())?;
        for &(from, to, [read, write], length, fills) in tasks.iter().chain(&tasks) {
            for at in 0..length {
                model[to][write + at] =
                    if fills { round } else { model[from][read + at].wrapping_mul(3) };
            }
        }
        assert_eq!(arrays.map(|array| array.to_vec().unwrap()), model, "round {round}");
    }
    Ok(())
}

fn barriers_stand_only_between_dependent_tasks(accelerator: &Accelerator) -> Outcome {
    let (input, mut a, mut b) = (iota(4), iota(4), iota(4));
    let barriers = |graph: &TaskGraph| {
        let mut plan = graph.snapshot()?.plan(accelerator).with_fusion(false);
        plan.execute().map(|()| plan.barriers())
    };
    let first = TaskGraph::new("g").task("a", scale(&input, &mut a, 2));
    assert_eq!(barriers(&first.clone().task("b", scale(&input, &mut b, 3)))?, 0);
    let chains = first.task("a+", add(&mut a, 1)).task("b", scale(&input, &mut b, 3));
    assert_eq!(barriers(&chains.task("b+", add(&mut b, 1)))?, 1);
    assert_eq!((a.to_vec()?, b.to_vec()?), (vec![1, 3, 5, 7], vec![1, 4, 7, 10]));
    Ok(())
}

/// The later of the two tasks that fail waits for nothing.
fn the_host_gives_the_first_fault() -> Outcome {
    let (mut early, mut late) = (iota(4), iota(4));
    let graph = TaskGraph::new("g")
        .task("add", add(&mut early, 1))
        .task("early", divide(&mut early, 0))
        .task("late", divide(&mut late, 0));
    let mut plan = graph.snapshot()?.plan(&Accelerator::open("cpu")?).with_fusion(false);
    assert_eq!(fault(plan.execute()).task.as_deref(), Some("early"));
    Ok(())
}
