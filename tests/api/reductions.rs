//! Reduction variables and mapped launches, as a program meets them.

use std::time::Duration;

use trilby::builder::Builder;
use trilby::*;

use crate::common::{Outcome, fault, refused, trials};

trials! {
    host: threads_make_no_difference, a_reduction_has_no_batches_and_no_range;
    everywhere: a_plan_has_one_time_for_all_phases, a_fault_names_its_iteration_and_its_task,
        sizes_share_their_code, a_time_limit_ends_a_mapped_loop, the_builder_has_them_too;
}

#[trilby::kernels]
mod kernels {
    #[kernel]
    fn sum(numbers: &Array<f32>, total: &mut Array<f32>) {
        let mut sum = 0.0;
        #[parallel]
        for i in 0..numbers.len() {
            sum += numbers.get(i);
        }
        total.set(0, sum);
    }

    #[kernel]
    fn gathered(places: &Array<i32>, numbers: &Array<i32>, total: &mut Array<i32>) {
        let mut sum = 0;
        #[parallel]
        for i in 0..places.len() {
            sum += numbers.get(places.get(i));
        }
        total.set(0, sum);
    }

    #[kernel]
    fn endless(count: i64, total: &mut Array<u32>) {
        let mut hash = 0;
        #[parallel]
        for i in 0..count {
            hash ^= (i as u32 * 2654435761) >> 7;
        }
        total.set(0, hash);
    }
}

/// Long enough to be split among two cores.
const LONG: i32 = 400_000;

fn noise(length: i32) -> FloatArray {
    (0..length).map(|i| (i as f32 * 0.37).sin() + 0.3).collect()
}

fn total_on(accelerator: &Accelerator, numbers: &FloatArray) -> Result<u32> {
    let mut total = FloatArray::new(1)?;
    accelerator.launch(kernels::sum(numbers, &mut total))?;
    Ok(total.get(0)?.to_bits())
}

fn threads_make_no_difference() -> Outcome {
    let numbers = noise(LONG);
    let wanted = total_on(&Accelerator::open("interp")?, &numbers)?;
    assert_ne!(wanted, numbers.to_vec()?.iter().sum::<f32>().to_bits(), "the order does not show");
    for threads in [1, 2, 7] {
        assert_eq!(
            total_on(
                &Options::default().device(Selector::Cpu).threads(threads.try_into()?).open()?,
                &numbers
            )?,
            wanted,
            "{threads} threads"
        );
    }
    Ok(())
}

fn a_reduction_has_no_batches_and_no_range() -> Outcome {
    let (numbers, mut total, cpu) = (noise(64), FloatArray::new(1)?, Accelerator::open("cpu")?);
    refused(cpu.launch(kernels::sum(&numbers, &mut total).range(64)), "`#[parallel]` loops");
    let graph = TaskGraph::new("g").task("sum", kernels::sum(&numbers, &mut total));
    let batched = graph.snapshot()?.plan(&cpu).with_batches(16).execute();
    refused(batched, "batch");
    Ok(())
}

fn a_plan_has_one_time_for_all_phases(accelerator: &Accelerator) -> Outcome {
    let (numbers, mut total, mut again) = (noise(LONG), FloatArray::new(1)?, FloatArray::new(1)?);
    let graph = TaskGraph::new("g")
        .task("first", kernels::sum(&numbers, &mut total))
        .task("second", kernels::sum(&total, &mut again));
    let mut plan = graph.snapshot()?.plan(accelerator);
    plan.execute()?;
    let profile = plan.profile()?;
    let launches = profile.events().iter().filter(|event| event.kind == EventKind::Kernel);
    assert_eq!(launches.map(|event| &*event.name).collect::<Vec<_>>(), ["first", "second"]);
    assert_eq!(again.get(0)?.to_bits(), total_on(&Accelerator::open("cpu")?, &numbers)?);
    Ok(())
}

fn a_fault_names_its_iteration_and_its_task(accelerator: &Accelerator) -> Outcome {
    let [good, bad]: [IntArray; 2] =
        [0, 3].map(|at| (0..LONG).map(|i| at * i32::from(i == 70_001)).collect());
    let (numbers, mut total) = (IntArray::new(3)?, IntArray::new(1)?);
    let graph = TaskGraph::new("g")
        .task("good", kernels::gathered(&good, &numbers, &mut total))
        .task("bad", kernels::gathered(&bad, &numbers, &mut total));
    let fault = fault(graph.snapshot()?.plan(accelerator).execute());
    assert_eq!((fault.task.as_deref(), fault.work_item), (Some("bad"), [70_001, 0, 0]));
    Ok(())
}

fn sizes_share_their_code(accelerator: &Accelerator) -> Outcome {
    let (numbers, mut total) = (noise(LONG), FloatArray::new(1)?);
    let mut compiles = |length: usize| -> Result<bool> {
        let part = numbers.slice(0, length)?;
        let graph = TaskGraph::new("g").task("sum", kernels::sum(&part, &mut total));
        let profile = graph.snapshot()?.plan(accelerator).profile()?;
        Ok(profile.events().iter().any(|event| event.kind == EventKind::Compile))
    };
    assert_eq!([compiles(390_000)?, compiles(391_111)?], [true, false]);
    Ok(())
}

fn a_time_limit_ends_a_mapped_loop(accelerator: &Accelerator) -> Outcome {
    let mut total = Array::<u32>::new(1)?;
    let call = kernels::endless(1 << 50, &mut total).timeout(Duration::from_millis(50));
    assert_eq!(fault(accelerator.launch(call).and_then(|()| total.get(0))).cause, Cause::TimeLimit);
    Ok(())
}

fn the_builder_has_them_too(accelerator: &Accelerator) -> Outcome {
    let built = Builder::kernel("greatest", |b| {
        let numbers = b.param("numbers", Type::buffer_mut(1, Scalar::I32)).array_view();
        let most = b.var("most", i32::MIN);
        b.parallel(&[b.range(0, numbers.len())], |at, _| {
            most.set(most.get().max(numbers.at(at[0]).get()))
        });
        numbers.at(0).set(most.get());
    })?;
    let mut numbers: IntArray = [3, 9, -4].into_iter().collect();
    accelerator
        .launch(Module::from_kernels([built])?.kernel("greatest")?.call().arg(&mut numbers))?;
    assert_eq!(numbers.to_vec()?, [9, 9, -4]);
    Ok(())
}
