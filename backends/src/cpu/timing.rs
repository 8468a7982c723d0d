//! Logs how long each stage of code generation takes, as the runner does for the passes.

use std::time::Instant;

pub(super) fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    log::debug!("{stage} took {:.1?}", start.elapsed());
    result
}
