//! IR that the passes would refuse or guard, which only a direct launch can show the interpreter.

use trilby_frontends::kir;

use super::*;
use crate::{Buffer, Memory, Report};

/// Runs `body` in one group of two, where `a` is one byte that was lent for reading.
fn run(body: &str) -> Result<Report, Error> {
    let text =
        format!("#[kernel(group = [2])] fn k(kc: KernelContext, a: &mut Array<u8>) {{ {body} }}");
    let kernel = &kir::parse("test.kir", &text, &[]).expect("the kernel parses")[0];
    let buffers = &mut [Buffer { memory: Memory::Read(&[0]), shape: &[1] }];
    let (time_limit, workload) = Default::default();
    let dispatch =
        Dispatch { range: [2, 1, 1], scalars: &[], buffers, timed: true, time_limit, workload };
    Interpreted::new(kernel, false).launch(dispatch)?.wait()
}

fn error(body: &str) -> String {
    run(body).expect_err("the launch fails").to_string()
}

#[test]
fn a_barrier_that_part_of_a_group_misses_is_an_error() {
    for body in [
        "if kc.x == 0 { kc.barrier(); }",
        "if kc.x == 1 { kc.barrier(); }",
        "if kc.x == 0 { kc.barrier(); } else { kc.barrier(); }",
        "for _ in 0..=kc.x { kc.barrier(); }",
    ] {
        assert_eq!(error(body), "only part of a work-group reaches this barrier", "{body}");
    }
}

#[test]
fn an_unspecified_view_shows_nothing() {
    for body in
        ["let v = unspecified::<&mut u8>(); *v = 1;", "a.set(0, unspecified::<&[u8]>()[0]);"]
    {
        assert!(error(body).starts_with("out of bounds: `unspecified`"), "{body}");
    }
}

#[test]
fn memory_lent_for_reading_is_not_written() {
    assert_eq!(error("a.set(0, 1);"), "the kernel writes `a`, which was passed for reading");
}

#[test]
fn a_timed_launch_gives_one_time() {
    assert_eq!(run("kc.barrier();").map(|report| report.times.len()), Ok(1));
}
