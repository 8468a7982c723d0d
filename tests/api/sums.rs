//! The library's reductions and prefix sums.

use fastrand::Rng;
use trilby::library::{self, Number};
use trilby::{Accelerator, Array, Array2, DeviceKind, Options, Selector, Source, Task, TaskGraph};

use crate::common::{Outcome, if_copied, iota, refused, trials};

trials! {
    everywhere: integers_are_exact, floats_have_the_same_bits_on_every_device, extremes_skip_nan,
        an_index_is_that_of_the_first_extreme,
        a_graph_moves_only_its_ends;
    host: a_look_back_needs_no_other_group, both_ways_to_the_tree_give_the_same_bits,
        any_threads_give_one_prefix_sum, misfits_are_errors, no_kernel_has_a_race;
}

const LOOK_BACK: &str = concat!(
    include_str!("../../src/library/kernels/scan_tile.kir"),
    include_str!("../../src/library/kernels/scan_once.kir"),
);

/// Those past 1000 take more levels of launches.
fn lengths(accelerator: &Accelerator) -> &'static [usize] {
    match accelerator.info().kind {
        DeviceKind::Interpreter => &[0, 1, 17, 1000],
        _ => &[0, 1, 17, 1000, 8192, 8193, 300_007],
    }
}

type Make<T, R = T> = for<'a> fn(&'a Array<T>, &'a mut Array<R>) -> Task<'a>;

/// What `task` leaves in `length` elements that held `stale`.
fn run<T: Number, R: Number>(
    accelerator: &Accelerator,
    task: Make<T, R>,
    numbers: &[T],
    length: usize,
    stale: R,
) -> Vec<R> {
    let mut result = Array::from(vec![stale; length]);
    accelerator.launch(task(&numbers.into(), &mut result)).unwrap();
    result.to_vec().unwrap()
}

/// The CPU cuts integers into a part for each thread.
fn any_threads_give_one_prefix_sum() -> Outcome {
    let (ones, counts) = (vec![1u64; 400_003], Vec::from_iter(0..=400_003));
    for threads in [1, 3, 8] {
        let cpu = Options::default().device(Selector::Cpu).threads(threads.try_into()?).open()?;
        assert!(run(&cpu, library::prefix_sum, &ones, ones.len(), 7) == counts[1..]);
        assert!(
            run(&cpu, library::exclusive_prefix_sum, &ones, ones.len(), 7) == counts[..ones.len()]
        );
    }
    Ok(())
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

fn an_index_is_that_of_the_first_extreme(accelerator: &Accelerator) -> Outcome {
    let mut rng = Rng::with_seed(3);
    for &length in lengths(accelerator) {
        let first = |found: Option<usize>| [found.map_or(-1, |at| at as i32)];
        // Each number occurs about three times, and NaN fills the first blocks.
        let number = |at| if at < length / 2 { f32::NAN } else { rng.usize(..=length / 6) as f32 };
        let floats: Vec<_> = (0..length).map(number).collect();
        let greatest = floats.iter().copied().fold(f32::NAN, f32::max);
        let right = first(floats.iter().position(|&number| number == greatest));
        assert_eq!(run(accelerator, library::argmax, &floats, 1, 7), right, "of {length}");

        let integers: Vec<_> = (0..length).map(|_| rng.i64(-1..length as i64 / 3) << 32).collect();
        let right = first((0..length).min_by_key(|&at| integers[at]));
        assert_eq!(run(accelerator, library::argmin, &integers, 1, 7), right, "of {length}");
    }
    let argmax = |numbers: &[f32]| run(accelerator, library::argmax, numbers, 1, 7)[0];
    assert_eq!(argmax(&[f32::NAN, f32::NEG_INFINITY, f32::NEG_INFINITY]), 1);
    assert_eq!(argmax(&[-1.0, -0.0, 0.0]), 1);
    assert_eq!(argmax(&[f32::NAN; 2100]), -1);
    assert_eq!(run(accelerator, library::argmin, &[i64::MAX; 3], 1, 7), [0]);
    Ok(())
}

/// Only a GPU with subgroups gets this kernel. Tiny tiles give it a tree of three levels.
fn a_look_back_needs_no_other_group() -> Outcome {
    const TILE: usize = 512;
    const TILES: usize = 1024 + 35;
    let mut rng = Rng::with_seed(4);
    let numbers: Vec<_> = (0..TILES * TILE).map(|_| rng.f32()).collect();
    let last_tile = |on: Accelerator, text: &str, groups: usize| -> trilby::Result<Vec<f32>> {
        let source = Source::new("scan_once.kir", text).define("ROWS", "1");
        let module = source.define("SUBGROUPS", "4").compile()?;
        let (mut board, mut sums) = (vec![0u32; 4 * TILES], vec![0f32; TILES * TILE]);
        let call = module.kernel("scan")?.call().arg(&numbers).arg(&mut board).arg(&mut sums);
        on.launch(call.range([32 * groups, 4]))?;
        Ok(sums[(groups - 1) * TILE..][..TILE].to_vec())
    };
    let sums = last_tile(Accelerator::open("cpu")?, LOOK_BACK, TILES)?;
    let total: f64 = numbers.iter().copied().map(f64::from).sum();
    assert!((f64::from(sums[TILE - 1]) / total - 1.0).abs() < 1e-6);
    // The last group works alone, and must make every node itself.
    let alone = LOOK_BACK.replace(
        "    scan_tile(kc,",
        "    if kc.group_x + 1 < kc.num_groups_x { return; }\n    scan_tile(kc,",
    );
    assert!(alone != LOOK_BACK && last_tile(Accelerator::open("cpu")?, &alone, TILES)? == sums);
    last_tile(Accelerator::sanitizer(), &alone, 34)?;
    Ok(())
}

/// A usual GPU looks back, and the CPU makes the tree level by level.
fn both_ways_to_the_tree_give_the_same_bits() -> Outcome {
    let mut rng = Rng::with_seed(5);
    let numbers: Vec<_> = (0..34 * 4096 + 5).map(|_| rng.f64() - 0.4).collect();
    let [once, by_levels] = [Accelerator::usual_gpu()?, Accelerator::open("cpu")?]
        .map(|on| run(&on, library::exclusive_prefix_sum, &numbers, numbers.len(), 7.0));
    assert!(once == by_levels);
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
    let sums = run(&Accelerator::sanitizer(), library::prefix_sum, &[1u32; 8200], 8200, 7);
    assert!(sums.into_iter().eq(1..=8200));
    assert_eq!(run(&Accelerator::sanitizer(), library::argmax, &[1u32; 2100], 1, 7), [0]);
    Ok(())
}
