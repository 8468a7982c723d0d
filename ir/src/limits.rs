//! How large a kernel may be. Past a limit the compiler refuses; below it, work grows linearly.

use crate::IeeeMode;

/// Branches and loops inside one another, after inlining. What follows an early exit counts as
/// one level deeper.
pub const NESTING: usize = 400;

/// Helpers that call one another in a chain.
pub const CALL_DEPTH: usize = 200;

/// Operations in one kernel, after inlining and after aggregates are split.
pub const OPERATIONS: usize = 500_000;

/// Places that one view may refer to: origins, and fields within them.
pub const ORIGINS: usize = 256;

/// Bytes in one struct or fixed array that is held as a value, and in all private arrays of a
/// work-item.
pub const PRIVATE_BYTES: u64 = 256 << 10;

/// Elements in a buffer or a view. Lengths are `i32`.
pub const LENGTH: u64 = i32::MAX as u64;

/// Axes of a buffer.
pub const AXES: u8 = 4;

/// The lines of `println!` that one launch keeps.
pub const PRINTED_LINES: usize = 1 << 14;

/// Runs `work` on a stack that holds any walk of IR within these limits, and in [`IeeeMode`].
///
/// # Panics
///
/// If the system cannot start a thread, as [`std::thread::spawn`] does.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // Only the pages that are touched cost anything.
    const STACK_BYTES: usize = 256 << 20;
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
