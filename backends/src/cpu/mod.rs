//! The CPU back end.

use std::num::NonZeroUsize;

use trilby_passes::Compiled;

use crate::{Device, Error};

impl Device {
    /// The host's processor, with this many threads or else one for each core.
    pub fn cpu(_threads: Option<NonZeroUsize>) -> Result<Device, Error> {
        Err(Error::Unavailable("no CPU back end".into()))
    }
}

/// The kernel in Cranelift's IR.
pub fn clif(_kernel: &Compiled) -> Result<String, Error> {
    Err(Error::Unavailable("no CPU back end".into()))
}

/// The kernel in the host's instructions.
pub fn assembly(_kernel: &Compiled) -> Result<String, Error> {
    Err(Error::Unavailable("no CPU back end".into()))
}
