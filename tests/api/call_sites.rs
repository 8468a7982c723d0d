//! A fault or an error inside a helper names the calls that led there.

use trilby::*;

use crate::common::{Outcome, fault, iota, refused, trials};

trials! {
    host: the_reference_names_the_calls, a_race_names_the_calls_of_both_accesses, an_error_of_a_pass_labels_the_call;
    everywhere: a_fault_names_its_calls;
}

const HELPERS: &str = "\
fn at(a: &[i32], i: i32) -> i32 { a[i] }
fn pair(a: &[i32], i: i32, j: i32) -> i32 {
    let first = at(a, i);
    first + at(a, j)
}
#[kernel]
fn sums(kc: KernelContext, out: &mut Array<i32>, a: &Array<i32>, p: i32, q: i32, r: i32) {
    let mut sum = pair(a.array_view(), p, q);
    for i in 0..2 {
        sum += pair(a.array_view(), 0, r + i);
    }
    out.set(kc.x, sum / a.get(0));
}
";

fn places(calls: &[CallSite]) -> Vec<(&str, u32, u32)> {
    calls.iter().map(|call| (&*call.helper, call.span.line, call.span.column)).collect()
}

fn a_fault_names_its_calls(accelerator: &Accelerator) -> Outcome {
    let module = Module::parse("k.kir", HELPERS)?;
    let sums = module.kernel("sums")?;
    let fail = |[p, q, r]: [i32; 3]| {
        let (mut out, a) = (iota(1), iota(4));
        let launched = accelerator.launch(sums.call().arg(&mut out).arg(&a).arg(p).arg(q).arg(r));
        fault(launched.and_then(|()| accelerator.finish()))
    };
    let (first, second, in_loop) = (fail([4, 0, 0]), fail([0, 4, 0]), fail([0, 0, 3]));
    assert_eq!(places(&first.calls), [("at", 3, 17), ("pair", 8, 19)]);
    assert_eq!(places(&second.calls), [("at", 4, 13), ("pair", 8, 19)]);
    assert_eq!((first.span, first.span.line), (second.span, 1));
    assert_eq!(
        in_loop.to_string(),
        "out of bounds: `a` has no index 4, as the length is 4
  --> k.kir:1:35
  in `at`, called at k.kir:4:13
  in `pair`, called at k.kir:10:16
  in kernel `sums`, work-item (0, 0, 0)"
    );
    let in_kernel = fail([0, 0, 0]);
    assert_eq!((in_kernel.cause, in_kernel.calls), (Cause::DivisionByZero, vec![]));
    Ok(())
}

/// These two run the kernel with its calls still in it.
fn the_reference_names_the_calls() -> Outcome {
    a_fault_names_its_calls(&Accelerator::reference())?;
    a_fault_names_its_calls(&Accelerator::sanitizer())
}

fn a_race_names_the_calls_of_both_accesses() -> Outcome {
    let text = "\
fn put(a: &mut [i32], i: i32) { a[i] = 1; }
#[kernel]
fn k(kc: KernelContext, a: &mut Array<i32>) {
    put(a.array_view(), kc.x);
    put(a.array_view(), kc.x + 1);
}";
    let (module, mut a) = (Module::parse("k.kir", text)?, iota(3));
    let race =
        fault(Accelerator::sanitizer().launch(module.kernel("k")?.call().arg(&mut a).range(2)));
    assert_eq!(places(&race.calls), [("put", 4, 5)]);
    assert_eq!(places(&race.conflict_calls), [("put", 5, 5)]);
    assert!(race.to_string().ends_with("(0, 0, 0)\n  in `put`, called at k.kir:5:5"), "{race}");
    Ok(())
}

fn an_error_of_a_pass_labels_the_call() -> Outcome {
    let text = "\
fn wait(kc: KernelContext) { kc.barrier(); }
#[kernel(group = [4])]
fn k(kc: KernelContext) {
    wait(kc);
    if kc.x == 0 {
        wait(kc);
    }
}";
    let Err(Error::Compile(error)) = Module::parse("k.kir", text) else { panic!("it compiled") };
    let found = &error.diagnostics()[0];
    assert_eq!(found.span.line, 1);
    let calls = found.labels.iter().filter(|(_, label)| label == "in this call of `wait`");
    assert_eq!(calls.map(|(span, _)| span.line).collect::<Vec<_>>(), [6]);
    refused(Module::parse("k.kir", text), "-------- in this call of `wait`");
    Ok(())
}
