//! Opens the device that a command names.

use std::num::NonZeroUsize;

use trilby::{Accelerator, Options, Selector};

use crate::failure::{Outcome, note};

/// Opens a device, and says which if that was not spelt out.
pub(crate) fn open(selector: Selector, threads: Option<NonZeroUsize>) -> Outcome<Accelerator> {
    let accelerator = options(selector, threads).open()?;
    if selector == Selector::Auto {
        note(format!("running on {}", accelerator.info()));
    }
    Ok(accelerator)
}

pub(crate) fn options(selector: Selector, threads: Option<NonZeroUsize>) -> Options {
    threads.into_iter().fold(Options::default().device(selector), Options::threads)
}
