//! Launches on several threads.

use trilby_backends::{Error, Report};

use crate::common::{self, arguments, cpu, kernel};
use crate::launch::{Outcome, launch};
use crate::support::{Failed, Trial};

/// Runs `body` on four threads, with `out` at first all zeros.
fn run(element: &str, length: u32, range: [u32; 3], body: &str) -> Result<Outcome, Failed> {
    let kernel = kernel(&format!("out: &mut Array<{element}>"), body);
    Ok(launch(
        &cpu(4, Some(16)).load(kernel.clone()),
        &arguments(&kernel, range, &[], length, || 0),
    )?)
}

fn all_are(outcome: Outcome, wanted: i128) -> Result<(), Failed> {
    outcome.result?;
    let wrong = outcome.arrays[0].values().iter().position(|value| value.as_int() != wanted);
    wrong.map_or(Ok(()), |at| Err(format!("value {at} is not {wanted}").into()))
}

fn each_item_runs_once() -> Result<(), Failed> {
    for range @ [x, y, z] in [[1, 1, 1], [100_003, 1, 1], [1, 3001, 2], [131, 67, 5]] {
        let body = "out.array_view().atomic_add((kc.z * kc.max_y + kc.y) * kc.max_x + kc.x, 1);";
        all_are(run("i32", x * y * z, range, body)?, 1)?;
    }
    Ok(())
}

/// Each row of the range owns every fourth place, and a lost store is never made good.
fn neighbours_do_not_race() -> Result<(), Failed> {
    let toggle = "if kc.x % 4 == kc.y { for iteration in 0..50_001 { v[kc.x] = !v[kc.x]; } }";
    all_are(run("u8", 64, [64, 4, 1], &format!("let v = out.array_view(); {toggle}"))?, 255)?;
    all_are(run("u8", 8, [64, 4, 1], &format!("let v = out.bit_view(); {toggle}"))?, 255)
}

/// Each of two work-items waits for the other, which only another thread can run.
fn few_heavy_items_spread() -> Result<(), Failed> {
    let body = "let v = out.array_view();
        v.atomic_add(0, 1);
        for tries in 1..=i32::MAX { if v.atomic_add(0, 0) == 2 { break; } assert!(tries < i32::MAX); }";
    all_are(run("i32", 1, [2, 1, 1], body)?, 2)
}

/// The range would take days to finish.
fn lowest_fault_ends_the_launch() -> Result<(), Failed> {
    let range = [i32::MAX as u32, 1 << 20, 1];
    match run("i32", 1, range, "assert!(kc.x < 1_000_003 || kc.x % 1000 > 500);")?.result {
        Err(Error::Fault(fault)) => assert_eq!(fault.work_item, [1_000_003, 0, 0]),
        other => panic!("{other:?} is no fault"),
    }
    Ok(())
}

/// A transpose, and a stencil whose planes do not fit in the cache, each with a range.
const BLOCKED: [(&str, [u32; 3]); 2] = [
    ("out.get(kc.x * 1024 + kc.y + 700_000)", [150, 1100, 1]),
    ("out.get(at + 700_000) + out.get(at + 700_001 + kc.max_x * kc.max_y)", [300, 130, 9]),
];

fn in_blocks(read: &str, range: [u32; 3], then: &str) -> Result<Outcome, Failed> {
    let body =
        format!("let at = (kc.z * kc.max_y + kc.y) * kc.max_x + kc.x; let zero = {read}; {then}");
    let remarks = common::remarks(&kernel("out: &mut Array<i32>", &body), range);
    assert!(remarks.iter().any(|(_, remark)| remark.contains("in blocks")), "{remarks:?}");
    run("i32", 1_100_000, range, &body)
}

fn blocks_cover_the_range_once() -> Result<(), Failed> {
    for (read, range) in BLOCKED {
        let outcome = in_blocks(read, range, "out.array_view().atomic_add(at, 1 + zero);")?;
        outcome.result?;
        let items = range.iter().product::<u32>() as usize;
        let mut counts = outcome.arrays[0].values().into_iter().enumerate();
        assert!(counts.all(|(at, count)| count.as_int() == (at < items).into()), "{read}");
    }
    Ok(())
}

/// The first block has a fault too, in a later row or plane.
fn the_lowest_fault_may_be_in_a_later_block() -> Result<(), Failed> {
    for ((read, range), lowest) in BLOCKED.into_iter().zip([[149, 3, 0], [7, 129, 0]]) {
        let at = lowest[1] * range[0] + lowest[0];
        let then = format!("assert!(at != {at} + zero && (kc.x != 0 || at < {at}));");
        match in_blocks(read, range, &then)?.result {
            Err(Error::Fault(fault)) => assert_eq!(fault.work_item, lowest),
            other => panic!("{other:?} is no fault"),
        }
    }
    Ok(())
}

fn prints_are_ordered_and_cut() -> Result<(), Failed> {
    let body = r#"for iteration in 0..2 { if kc.x % 3 != 0 { println!("{} {} {}", kc.y, kc.x, iteration); } }"#;
    let report = run("i32", 1, [300, 50, 1], body)?.result?;
    let items = (0..50).flat_map(|y| (0..300).filter(|x| x % 3 != 0).map(move |x| (y, x)));
    let lines = items.flat_map(|(y, x)| [0, 1].map(|iteration| format!("{y} {x} {iteration}")));
    assert!(report.printed_cut && report.printed.into_iter().eq(lines.take(Report::PRINTED_LINES)));
    Ok(())
}

fn largest_private_arrays_fit_a_small_stack() -> Result<(), Failed> {
    let body = "let mut own = [0; 65536];
        for i in 0..65536 { own[i] = i + kc.x; }
        out.set(kc.x, own[65535 - kc.x]);";
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    thread
        .spawn(|| all_are(run("i32", 70, [70, 1, 1], body)?, 65535))?
        .join()
        .expect("it does not panic")
}

pub(crate) fn trials() -> Vec<Trial> {
    common::trials(
        "threads",
        &[
            ("each_item_runs_once", each_item_runs_once),
            ("neighbours_do_not_race", neighbours_do_not_race),
            ("few_heavy_items_spread", few_heavy_items_spread),
            ("lowest_fault_ends_the_launch", lowest_fault_ends_the_launch),
            ("blocks_cover_the_range_once", blocks_cover_the_range_once),
            ("the_lowest_fault_may_be_in_a_later_block", the_lowest_fault_may_be_in_a_later_block),
            ("prints_are_ordered_and_cut", prints_are_ordered_and_cut),
            ("largest_private_arrays_fit_a_small_stack", largest_private_arrays_fit_a_small_stack),
        ],
    )
}
