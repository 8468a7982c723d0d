//! The library's reductions and prefix sums.

use fastrand::Rng;
use trilby::library::{self, Number};
use trilby::{Accelerator, Array, Array2, DeviceKind, Module, Task, TaskGraph};

use crate::common::{Outcome, if_copied, iota, refused, trials};

trials! {
    everywhere: integers_are_exact, floats_have_the_same_bits_on_every_device, extremes_skip_nan,
        a_graph_moves_only_its_ends;
    host: misfits_are_errors, no_kernel_has_a_race;
}

/// Those past 1000 take more levels of launches.
fn lengths(accelerator: &Accelerator) -> &'static [usize] {
    match accelerator.info().kind {
        DeviceKind::Interpreter => &[0, 1, 17, 1000],
        _ => &[0, 1, 17, 1000, 8192, 8193, 300_007],
    }
}

type Make<T> = for<'a> fn(&'a Array<T>, &'a mut Array<T>) -> Task<'a>;

/// What `task` leaves in `length` elements that held `stale`.
fn run<T: Number>(
    accelerator: &Accelerator,
    task: Make<T>,
    numbers: &[T],
    length: usize,
    stale: T,
) -> Vec<T> {
    let mut result = Array::from(vec![stale; length]);
    accelerator.launch(task(&numbers.into(), &mut result)).unwrap();
    result.to_vec().unwrap()
}

fn integers_are_exact(accelerator: &Accelerator) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for &length in lengths(accelerator) {
        let words: Vec<_> = (0..length).map(|_| rng.i32(..)).collect();
        let mut sums = vec![0i32];
        words.iter().for_each(|&word| sums.push(sums[sums.len() - 1].wrapping_add(word)));
        assert_eq!(run(accelerator, library::sum, &words, 1, 7), [sums[length]]);
        assert!(run(accelerator, library::prefix_sum, &words, length, 7) == sums[1..]);
        assert!(
            run(accelerator, library::exclusive_prefix_sum, &words, length, 7) == sums[..length]
        );

        let large: Vec<_> = (0..length).map(|_| rng.u64(1 << 63..)).collect();
        let least = large.iter().copied().fold(u64::MAX, u64::min);
        assert_eq!(run(accelerator, library::min, &large, 1, 7), [least]);
        let negative: Vec<_> = (0..length).map(|_| rng.i64(..0)).collect();
        let greatest = negative.iter().copied().fold(i64::MIN, i64::max);
        assert_eq!(run(accelerator, library::max, &negative, 1, 7), [greatest]);
    }
    Ok(())
}

fn floats_have_the_same_bits_on_every_device(accelerator: &Accelerator) -> Outcome {
    let (mut rng, cpu) = (Rng::with_seed(2), Accelerator::open("cpu")?);
    for &length in lengths(accelerator) {
        let numbers: Vec<_> = (0..length).map(|_| rng.f32()).collect();
        let mut right = vec![0.0];
        numbers.iter().for_each(|&number| right.push(right[right.len() - 1] + f64::from(number)));
        let tasks: [(Make<f32>, _); 2] =
            [(library::sum, &right[length..]), (library::prefix_sum, &right[1..])];
        for (task, right) in tasks {
            let [found, other] =
                [accelerator, &cpu].map(|on| run(on, task, &numbers, right.len(), f32::NAN));
            assert!(found == other, "at length {length}");
            let is_near =
                |(&found, right): (&f32, &f64)| (f64::from(found) - right).abs() <= 1e-6 * right;
            assert!(found.iter().zip(right).all(is_near), "at length {length}");
        }
    }
    Ok(())
}

fn extremes_skip_nan(accelerator: &Accelerator) -> Outcome {
    let extremes = |numbers: &[f64]| {
        [library::min, library::max]
            .map(|task: Make<f64>| run(accelerator, task, numbers, 1, 7.0)[0])
    };
    assert_eq!(extremes(&[f64::NAN, 3.0, -2.0, f64::NAN]), [-2.0, 3.0]);
    assert_eq!(extremes(&[f64::NAN]), [f64::INFINITY, f64::NEG_INFINITY]);
    assert_eq!(extremes(&[]), [f64::INFINITY, f64::NEG_INFINITY]);
    Ok(())
}

fn a_graph_moves_only_its_ends(accelerator: &Accelerator) -> Outcome {
    let (mut numbers, mut sums, mut total) = (iota(300), iota(300), iota(1));
    let table: Array2<i32> = sums.reshape([3, 100])?;
    let graph = TaskGraph::new("sums")
        .task("prefix", library::prefix_sum(&numbers, &mut sums))
        .task("total", library::sum(&table, &mut total));
    let mut plan = graph.snapshot()?.plan(accelerator);
    for value in [1, 2] {
        numbers.fill(value)?;
        plan.execute()?;
        assert_eq!(total.get(0)?, value * 300 * 301 / 2);
    }
    let traffic = accelerator.traffic();
    assert_eq!(traffic.uploaded_bytes, if_copied(accelerator, 2 * 4 * 300));
    assert_eq!(traffic.downloaded_bytes, if_copied(accelerator, 2 * 4));
    plan.free_device_memory()?;
    assert_eq!(accelerator.allocated_bytes(), 0);
    Ok(())
}

fn misfits_are_errors() -> Outcome {
    let (accelerator, numbers) = (Accelerator::reference(), iota(3));
    refused(accelerator.launch(library::max(&numbers, &mut iota(0))), "one element, and not of 0");
    refused(accelerator.launch(library::prefix_sum(&numbers, &mut iota(4))), "room for 4");
    refused(accelerator.launch(library::sum(&numbers, &mut numbers.slice(2, 1)?)), "overlap");
    Ok(())
}

fn no_kernel_has_a_race() -> Outcome {
    assert_eq!(run(&Accelerator::sanitizer(), library::sum, &[1u32; 8200], 1, 7), [8200]);
    // Only a GPU gets this one.
    let module = Module::parse("scan.kir", include_str!("../../src/library/kernels/scan.kir"))?;
    let [ones, before, mut sums] =
        [vec![1f32; 32], vec![0.0, 16.0], vec![0.0; 32]].map(Array::from);
    let call = module.kernel("staged_sums")?.call().arg(&ones).arg(&before).arg(&mut sums);
    Accelerator::sanitizer().launch(call.range(128))?;
    assert_eq!(sums.to_vec()?, (1..=32u8).map(f32::from).collect::<Vec<_>>());
    Ok(())
}
