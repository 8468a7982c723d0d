//! No fault passes unnoticed, and everything is usable afterwards.

use std::thread;

use trilby::*;

use crate::common::{Outcome, add, call, divide, fault, iota, scale, trials};

trials! {
    everywhere: a_read_gives_the_fault_once, finish_gives_the_fault, a_fault_reaches_what_is_computed_from_it,
        a_fault_outlives_its_array, each_thread_hears_of_it, a_fault_stays_in_its_slice,
        a_fault_crosses_devices, a_loop_that_never_reads_stops, each_separate_fault_is_heard;
}

fn a_read_gives_the_fault_once(accelerator: &Accelerator) -> Outcome {
    let mut numbers = iota(4);
    let launched = accelerator.launch(call("poke").arg(&mut numbers).arg(9));
    let fault = fault(launched.and_then(|()| numbers.get(0)));
    assert_eq!(fault.cause, Cause::Index { origin: "numbers".into(), index: 9, length: 4 });
    assert_eq!((&*fault.kernel, &*fault.file, fault.span.line), ("poke", "kernels.kir", 32));
    numbers.to_vec()?;
    accelerator.finish()?;
    numbers.fill(1)?;
    accelerator.launch(add(&mut numbers, 1))?;
    assert_eq!(numbers.to_vec()?, [2; 4]);
    Ok(())
}

fn finish_gives_the_fault(accelerator: &Accelerator) -> Outcome {
    let mut numbers = iota(4);
    for _ in 0..2 {
        let launched = accelerator.launch(divide(&mut numbers, 0));
        assert_eq!(
            fault(launched.and_then(|()| accelerator.finish())).cause,
            Cause::DivisionByZero
        );
        accelerator.finish()?;
        numbers.to_vec()?;
    }
    Ok(())
}

fn a_fault_reaches_what_is_computed_from_it(accelerator: &Accelerator) -> Outcome {
    let (mut a, mut b, mut c) = (iota(4), iota(4), iota(4));
    let mut chain = || {
        accelerator.launch(divide(&mut a, 0))?;
        accelerator.launch(scale(&a, &mut b, 2))?;
        accelerator.launch(call("poke").arg(&mut b).arg(9))?;
        accelerator.launch(scale(&b, &mut c, 2))?;
        c.to_vec()
    };
    assert_eq!(fault(chain()).cause, Cause::DivisionByZero);
    Ok(accelerator.finish()?)
}

fn a_fault_outlives_its_array(accelerator: &Accelerator) -> Outcome {
    fault(accelerator.launch(divide(&mut iota(4), 0)).and_then(|()| accelerator.finish()));
    let mut overwritten = iota(4);
    let launched = accelerator.launch(divide(&mut overwritten, 0));
    overwritten.fill(3)?;
    assert_eq!(overwritten.to_vec()?, [3; 4]);
    fault(launched.and_then(|()| accelerator.finish()));
    Ok(())
}

fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn each_thread_hears_of_it(accelerator: &Accelerator) -> Outcome {
    let mut spoiled = iota(4);
    let launched = accelerator.launch(divide(&mut spoiled, 0));
    let unrelated = elsewhere(|| {
        let mut own = iota(2);
        accelerator.launch(add(&mut own, 1)).and_then(|()| own.to_vec())
    });
    assert_eq!(unrelated?, [1, 2]);
    fault(elsewhere(|| spoiled.to_vec()));
    fault(elsewhere(|| accelerator.profile(scale(&spoiled, &mut iota(4), 1))));
    fault(launched.and_then(|()| accelerator.finish()));
    spoiled.set(0, 1)?;
    elsewhere(|| spoiled.to_vec())?;
    Ok(())
}

fn a_fault_stays_in_its_slice(accelerator: &Accelerator) -> Outcome {
    let whole = iota(6);
    let launched = accelerator.launch(divide(&mut whole.slice(0, 3)?, 0));
    assert_eq!(elsewhere(|| whole.slice(3, 3)?.to_vec())?, [3, 4, 5]);
    whole.slice(0, 2)?.fill(0)?;
    fault(elsewhere(|| whole.to_vec()));
    fault(launched.and_then(|()| whole.to_vec()));
    Ok(())
}

fn a_fault_crosses_devices(accelerator: &Accelerator) -> Outcome {
    let (mut a, mut b, other) = (iota(4), iota(4), Accelerator::open("interp")?);
    fault(accelerator.launch(divide(&mut a, 0)).and_then(|()| other.launch(scale(&a, &mut b, 2))));
    assert_eq!(b.to_vec()?, [0, 1, 2, 3]);
    Ok(())
}

fn a_loop_that_never_reads_stops(accelerator: &Accelerator) -> Outcome {
    let mut other = iota(1);
    let launched = accelerator.launch(divide(&mut iota(4), 0));
    fault(
        launched.and_then(|()| (0..5000).try_for_each(|_| accelerator.launch(add(&mut other, 1)))),
    );
    Ok(())
}

fn each_separate_fault_is_heard(accelerator: &Accelerator) -> Outcome {
    let (mut a, mut b) = (iota(4), iota(4));
    let mut heard = Vec::new();
    let mut hear =
        |result: Result<()>| result.map_err(|error| heard.push(fault::<()>(Err(error)).kernel));
    let _ = hear(accelerator.launch(divide(&mut a, 0)));
    // A launch that reports the first fault has not run.
    while hear(accelerator.launch(call("poke").arg(&mut b).arg(9))).is_err() && !is_spoiled(&b) {}
    while hear(accelerator.finish()).is_err() {}
    assert_eq!(heard, ["divide".into(), "poke".into()]);
    Ok(())
}

fn is_spoiled(array: &IntArray) -> bool {
    elsewhere(|| array.get(0).is_err())
}
