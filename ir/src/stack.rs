//! Stacks that hold any walk of IR within the [limits](crate::limits).

use crate::IeeeMode;

/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a deep stack, and in [`IeeeMode`].
///
/// A launch at a new size calls this, and to start a thread would take longer than its work. So where the
/// platform allows, the calling thread switches stacks.
///
/// # Panics
///
/// If the system has no room for a stack, as [`std::thread::spawn`] does.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    cfg_select! {
        any(target_arch = "x86_64", all(target_arch = "aarch64", unix)) => switch::run(work),
        _ => on_deep_thread(work),
    }
}

/// The same on a new thread, for work that must not share the caller's thread-local storage.
pub fn on_deep_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("trilby-compile".into());
        let worker = thread.stack_size(STACK_BYTES).spawn_scoped(scope, || {
            let _mode = IeeeMode::enter();
            work()
        });
        let outcome = worker.expect("the system can start a thread").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", unix)))]
mod switch {
    use std::sync::Mutex;
    use std::time::{Duration, Instant};

    use corosensei::stack::DefaultStack;

    use super::{IeeeMode, STACK_BYTES};

    /// A stack is kept only after work as short as this, which can have touched few of its pages.
    const SHORT: Duration = Duration::from_millis(2);

    /// Nobody waits for its lock, which a forked process may find taken for ever.
    static SPARE: Mutex<Option<DefaultStack>> = Mutex::new(None);

    pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
        let spare = SPARE.try_lock().ok().and_then(|mut spare| spare.take());
        let new = || DefaultStack::new(STACK_BYTES).expect("the system has room for a stack");
        let (mut stack, start, _mode) =
            (spare.unwrap_or_else(new), Instant::now(), IeeeMode::enter());
        let result = corosensei::on_stack(&mut stack, work);
        if let (true, Ok(mut spare)) = (start.elapsed() < SHORT, SPARE.try_lock()) {
            *spare = Some(stack);
        }
        result
    }
}

#[test]
fn a_deep_stack_holds_deep_calls_and_passes_panics_on() {
    fn descend(depth: u32) -> u32 {
        let frame = std::hint::black_box([1; 1024]);
        if depth == 0 { 0 } else { descend(depth - 1) + std::hint::black_box(&frame)[7] }
    }
    assert_eq!(with_deep_stack(|| with_deep_stack(|| descend(8000)) + descend(8000)), 16_000);
    let panic =
        std::panic::catch_unwind(|| with_deep_stack(|| std::panic::resume_unwind(Box::new(7))));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&7));
    assert_eq!(with_deep_stack(|| descend(1)), 1);
}
