//! Repeats a launch, and keeps the times that `--profile` saves.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Serialize;
use trilby::{Accelerator, Profile};

use crate::failure::Outcome;

/// The times of some launches, in nanoseconds.
#[derive(Default, Serialize)]
pub(crate) struct Times {
    codegen_ns: u64,
    /// One for each launch, if they are to be saved. Otherwise repeats take no memory.
    kernel_ns: Vec<u64>,
}

#[derive(Serialize)]
struct Saved<'a> {
    kernel: &'a str,
    device: &'a str,
    device_name: &'a str,
    compile_ns: u64,
    #[serde(flatten)]
    times: &'a Times,
}

impl Times {
    /// Calls `launch` `count` times. The time of each is kept only if they are `to_save`.
    pub(crate) fn of_repeats(
        count: NonZeroUsize,
        to_save: bool,
        mut launch: impl FnMut() -> trilby::Result<Profile>,
    ) -> Outcome<Times> {
        let mut times = Times::default();
        let too_many = |_| format!("there is no memory for the times of {count} launches");
        times
            .kernel_ns
            .try_reserve_exact(if to_save { count.get() } else { 0 })
            .map_err(too_many)?;
        for _ in 0..count.get() {
            let profile = launch()?;
            times.codegen_ns += nanoseconds(profile.compile_time());
            times.kernel_ns.extend(to_save.then(|| nanoseconds(profile.kernel_time())));
        }
        Ok(times)
    }

    pub(crate) fn write_json(
        &self,
        file: &mut dyn Write,
        kernel: &str,
        accelerator: &Accelerator,
        passes_time: Duration,
    ) -> io::Result<()> {
        let (info, compile_ns) = (accelerator.info(), nanoseconds(passes_time) + self.codegen_ns);
        let saved =
            Saved { kernel, device: &info.id, device_name: &info.name, compile_ns, times: self };
        serde_json::to_writer_pretty(&mut *file, &saved)?;
        writeln!(file)
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}

#[test]
fn repeats_keep_only_what_is_to_be_saved() {
    let count = NonZeroUsize::new(1000).unwrap();
    let kept =
        |to_save| Times::of_repeats(count, to_save, || Ok(Profile::default())).unwrap().kernel_ns;
    assert_eq!([false, true].map(|to_save| kept(to_save).capacity()), [0, 1000]);
}
