//! The files that commands write beside their text.

use std::time::Duration;

use trilby::npy::Destination;
use trilby::{Accelerator, Profile};

use crate::failure::Outcome;

/// Refuses files of which one would replace another.
pub(crate) fn distinct(files: Vec<&Destination>) -> Outcome {
    for (count, file) in files.iter().enumerate() {
        if files[..count].iter().any(|earlier| earlier.is_same_file(file)) {
            return Err(format!("{} is named for two outputs", file.path().display()).into());
        }
    }
    Ok(())
}

pub(crate) fn profile_json(
    kernel: &str,
    accelerator: &Accelerator,
    passes_time: Duration,
    launches: &[Profile],
) -> serde_json::Value {
    let nanoseconds = |time: Duration| time.as_nanos() as u64;
    let code_time: Duration = launches.iter().map(Profile::compile_time).sum();
    let kernel_times = launches.iter().map(|launch| nanoseconds(launch.kernel_time()));
    serde_json::json!({
        "kernel": kernel,
        "device": accelerator.info().id,
        "device_name": accelerator.info().name,
        "compile_ns": nanoseconds(passes_time + code_time),
        "codegen_ns": nanoseconds(code_time),
        "kernel_ns": kernel_times.collect::<Vec<_>>(),
    })
}
