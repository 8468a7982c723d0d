//! Tests that need a process of their own: for its output, its environment or its memory.

use std::process::{Command, ExitCode};

use trilby::*;

use crate::common::{Failed, Outcome, add, call, divide, graph_kernels, iota, trials};

trials! {
    host: fusion_is_dumped, the_environment_turns_fusion_off, a_sort_is_stable_with_narrow_vectors;
    everywhere: the_environment_overrides_auto, kernels_print_in_order, cut_output_has_a_note,
        a_fault_that_nobody_waits_for_is_printed, soak;
    vulkan: auto_runs_on_the_cpu_what_its_gpu_cannot, auto_passes_over_a_gpu_that_may_lose_nan,
        no_submission_is_long;
}

const SCENE: &str = "TRILBY_TEST_SCENE";

/// Plays a scene, if this process is the child of a test.
pub(crate) fn run_if_asked() -> Option<ExitCode> {
    let scene = std::env::var(SCENE).ok()?;
    let played = Accelerator::new().and_then(|accelerator| play(&scene, &accelerator));
    Some(
        played
            .map_err(|error| eprintln!("failed: {error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    )
}

fn play(scene: &str, accelerator: &Accelerator) -> Result<()> {
    match scene {
        "names" => println!("{} {}", accelerator.info().id, Accelerator::open("interp")?.info().id),
        "print" => {
            accelerator.launch(call("say").arg(&IntArray::from([7, 8])).range(2))?;
            accelerator.launch(call("say").arg(&IntArray::from([9])).range(1))?;
            // The second task waits for the first, and the third for nothing but its turn to print.
            let (mut early, late) = (iota(1), IntArray::from([11]));
            let graph = TaskGraph::new("g")
                .task("add", add(&mut early, 10))
                .task("early", call("say").arg(&early).range(1))
                .task("late", call("say").arg(&late).range(1));
            graph.snapshot()?.plan(accelerator).execute()?;
        }
        "flood" => accelerator.launch(call("say").arg(&iota(1)).range(20_000))?,
        "fault" => accelerator.launch(divide(&mut iota(1), 0))?,
        "doubles" => doubles(accelerator)?,
        "fusion" => fusion(accelerator)?,
        "sort" => {
            let keys: IntArray = (0..1000).map(|at| at % 2).collect();
            let (mut sorted, mut order) = (iota(1000), iota(1000));
            accelerator.launch(library::sort_pairs(&keys, &iota(1000), &mut sorted, &mut order))?;
            println!("{}", order.read()?.chunks(500).all(<[i32]>::is_sorted));
        }
        "long" => long_work(accelerator)?,
        _ => crate::soak::run(accelerator)?,
    }
    Ok(())
}

/// Kernels from the builder and from two files, of which one is recomputed and one is left alone.
fn fusion(accelerator: &Accelerator) -> Result<()> {
    let (mut ones, mut slopes, mut bins) = (FloatArray::new(16)?, FloatArray::new(16)?, iota(16));
    let kernel = |name| graph_kernels().kernel(name).unwrap();
    let graph = TaskGraph::new("g")
        .temporary(&ones)
        .task("fill", fill(&mut ones, 1.0))
        .task("shift", kernel("shift").call().arg(&mut ones).arg(1.0f32))
        .task("slope", kernel("slope").call().arg(&ones).arg(&mut slopes))
        .task("add", add(&mut bins, 1))
        .task("count", kernel("count").call().arg(&slopes).arg(&mut bins).range(8));
    graph.snapshot()?.plan(accelerator).profile().map(|it| println!("{}", !it.fusions().is_empty()))
}

fn the_environment_turns_fusion_off() -> Outcome {
    let (_, output, errors) =
        child_with("fusion", &[("TRILBY_DEVICE", "interp"), ("TRILBY_FUSION", "off")])?;
    assert_eq!((&*output, &*errors), ("false\n", ""));
    Ok(())
}

/// The CPU's sort relies on the order in which the lanes of a gang do their atomics.
fn a_sort_is_stable_with_narrow_vectors() -> Outcome {
    for cap in ["avx2", "sse4"] {
        let played = child_with("sort", &[("TRILBY_DEVICE", "cpu"), ("TRILBY_CPU_ISA", cap)])?;
        assert_eq!(played, (true, "true\n".into(), String::new()), "{cap}");
    }
    Ok(())
}

fn fusion_is_dumped() -> Outcome {
    let root = tempfile::tempdir()?;
    let variables = [("TRILBY_DEVICE", "cpu"), ("TRILBY_DUMP", &*root.path().to_string_lossy())];
    assert_eq!(child_with("fusion", &variables)?, (true, "true\n".into(), String::new()));
    let paths = std::fs::read_dir(&root)?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<Vec<_>, _>>()?;
    let find = |start: &str| {
        paths
            .iter()
            .find(|path| path.file_name().unwrap().to_string_lossy().starts_with(start))
            .unwrap()
    };
    let decisions = std::fs::read_to_string(find("fusion-"))?;
    assert!(decisions.contains("`fill+shift` and `slope` are fused by recomputing"), "{decisions}");
    assert!(decisions.contains("are not fused, because"), "{decisions}");
    let stages = [
        ("fill_shift-", "fuse-1-join"),
        ("fill_shift-", "fuse-2-forward"),
        ("fill_shift_slope-", "fuse-1-recompute"),
    ];
    for (kernel, stage) in stages {
        Module::load(find(kernel).join(format!("{stage}.kir")))?;
    }
    Ok(())
}

/// Kernels with and without `f64` on the same array, launched and in a plan.
fn doubles(accelerator: &Accelerator) -> Result<()> {
    let text = "#[kernel] fn third(kc: KernelContext, a: &mut Array<i32>) { a.set(kc.x, (a.get(kc.x) as f64 / 3.0) as i32); }";
    let (module, mut numbers) = (Module::parse("third.kir", text)?, IntArray::from([89, 179]));
    let third = module.kernel("third")?;
    eprintln!("chosen: {}", accelerator.for_kernel(third).info().id);
    accelerator.launch(add(&mut numbers, 1))?;
    accelerator.launch(third.call().arg(&mut numbers))?;
    let graph = TaskGraph::new("g")
        .task("third", third.call().arg(&mut numbers))
        .task("add", add(&mut numbers, 5));
    graph.snapshot()?.plan(accelerator).execute()?;
    println!("{} {:?}", accelerator.info().id, numbers.to_vec()?);
    Ok(())
}

/// What a slow GPU would take about a second over, in each of a burst of launches, a plan, and one launch.
fn long_work(accelerator: &Accelerator) -> Result<()> {
    let text = "#[kernel] fn churn(kc: KernelContext, a: &mut Array<u32>, rounds: i32) {
        let mut hash = a.get(kc.x);
        for _ in 0..rounds { hash = (hash * 31 + 7) ^ (hash >> 3); }
        a.set(kc.x, hash + 1);
    }";
    let (module, mut hashes) = (Module::parse("churn.kir", text)?, Array::<u32>::new(1 << 15)?);
    let (churn, rounds) = (module.kernel("churn")?, 64);
    // The first launch is timed, and its pace is known from then on.
    accelerator.launch(churn.call().arg(&mut hashes).arg(rounds))?;
    accelerator.finish()?;
    eprintln!("burst");
    (0..32).try_for_each(|_| accelerator.launch(churn.call().arg(&mut hashes).arg(rounds)))?;
    accelerator.finish()?;
    eprintln!("plan");
    let task = |graph: TaskGraph, number: i32| {
        graph.task(&number.to_string(), churn.call().arg(&mut hashes).arg(rounds))
    };
    let snapshot = (0..32).fold(TaskGraph::new("g"), task).snapshot()?;
    snapshot.plan(accelerator).with_fusion(false).execute()?;
    eprintln!("launch");
    hashes.fill(0)?;
    accelerator.launch(churn.call().arg(&mut hashes).arg(32 * rounds))?;
    let expected =
        (0..32 * rounds).fold(0u32, |hash, _| hash.wrapping_mul(31).wrapping_add(7) ^ (hash >> 3));
    assert!(
        hashes.to_vec()?.iter().all(|&hash| hash == expected.wrapping_add(1)),
        "each work-item ran once"
    );
    Ok(())
}

/// Whether the child succeeded, and its standard output and error.
fn child(scene: &str, device: &str) -> Result<(bool, String, String), Failed> {
    child_with(scene, &[("TRILBY_DEVICE", device)])
}

fn child_with(scene: &str, variables: &[(&str, &str)]) -> Result<(bool, String, String), Failed> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.env(SCENE, scene).envs(variables.iter().copied()).output()?;
    Ok((output.status.success(), output.stdout.try_into()?, output.stderr.try_into()?))
}

/// The scene on a machine whose one GPU is hardware with Vulkan, and lacks `feature`.
fn without(feature: &str, scene: &str, device: &str) -> Result<(bool, String, String), Failed> {
    let simulation = [("TRILBY_VULKAN_SIMULATE", "gpu"), ("TRILBY_VULKAN_WITHOUT", feature)];
    child_with(
        scene,
        &[simulation[0], simulation[1], ("TRILBY_DEVICE", device), ("CUDA_VISIBLE_DEVICES", "")],
    )
}

fn auto_runs_on_the_cpu_what_its_gpu_cannot(_: &Accelerator) -> Outcome {
    let (_, output, errors) = without("f64", "doubles", "")?;
    assert_eq!(output, "vulkan:0 [15, 25]\n", "{errors}");
    assert_eq!(
        errors.matches("note: `third` runs on the CPU, because it needs `f64`").count(),
        1,
        "{errors}"
    );
    assert!(errors.contains("chosen: cpu\n") && !errors.contains("`add`"), "{errors}");
    let (succeeded, _, errors) = without("f64", "doubles", "vulkan")?;
    assert!(!succeeded && errors.contains("needs `f64`"), "{errors}");
    Ok(())
}

fn auto_passes_over_a_gpu_that_may_lose_nan(_: &Accelerator) -> Outcome {
    let chosen = |feature, device| without(feature, "names", device).map(|(_, output, _)| output);
    assert_eq!(chosen("", "")?, "vulkan:0 interp\n");
    assert_eq!(chosen("special-floats", "")?, "cpu interp\n");
    assert_eq!(chosen("special-floats", "vulkan")?, "vulkan:0 interp\n");
    Ok(())
}

/// The pace is simulated, so the submissions are the same however busy the machine is.
fn no_submission_is_long(_: &Accelerator) -> Outcome {
    let slow = [("TRILBY_VULKAN_SIMULATE", "slow"), ("TRILBY_VULKAN_RESHAPE", "off")];
    let (succeeded, _, log) = child_with(
        "long",
        &[slow[0], slow[1], ("TRILBY_DEVICE", "vulkan"), ("TRILBY_LOG", "trace")],
    )?;
    assert!(succeeded, "{log}");
    let mut rest = &*log;
    for stretch in ["launch\n", "plan\n", "burst\n"] {
        let (before, own) = rest.rsplit_once(&format!("\n{stretch}")).ok_or(stretch)?;
        let expected =
            |line: &str| line.split_once("has about ")?.1.split(' ').next()?.parse::<f64>().ok();
        let seconds: Vec<f64> =
            own.lines().filter_map(expected).filter(|&seconds| seconds > 0.0).collect();
        assert!(
            seconds.len() >= 3 && seconds.iter().all(|&seconds| seconds <= 0.2),
            "{stretch}{seconds:?}"
        );
        rest = before;
    }
    Ok(())
}

fn the_environment_overrides_auto(accelerator: &Accelerator) -> Outcome {
    let id = &accelerator.info().id;
    assert_eq!(child("names", id)?.1, format!("{id} interp\n"));
    assert!(child("names", "tpu")?.2.contains("TRILBY_DEVICE: there is no device `tpu`"));
    Ok(())
}

fn kernels_print_in_order(accelerator: &Accelerator) -> Outcome {
    let (_, output, errors) = child("print", &accelerator.info().id)?;
    let lines = "item 0 has 7\nitem 1 has 8\nitem 0 has 9\nitem 0 has 10\nitem 0 has 11\n";
    assert_eq!(output, lines, "{errors}");
    Ok(())
}

fn cut_output_has_a_note(accelerator: &Accelerator) -> Outcome {
    let (_, output, errors) = child("flood", &accelerator.info().id)?;
    let note = format!("note: the kernel's output was cut after {} lines", output.lines().count());
    assert!(errors.contains(&note), "{errors}");
    Ok(())
}

fn a_fault_that_nobody_waits_for_is_printed(accelerator: &Accelerator) -> Outcome {
    let (_, _, errors) = child("fault", &accelerator.info().id)?;
    assert_eq!(errors.matches("division by zero").count(), 1, "{errors}");
    Ok(())
}

fn soak(accelerator: &Accelerator) -> Outcome {
    let (succeeded, output, errors) = child("soak", &accelerator.info().id)?;
    if std::env::var_os(crate::soak::FULL).is_some() {
        print!("\n{output}");
    }
    assert!(succeeded, "{output}{errors}");
    Ok(())
}
