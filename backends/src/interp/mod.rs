//! The interpreter.

use std::sync::Arc;

use trilby_passes::Compiled;

use crate::{Device, Executable};

impl Device {
    /// The reference interpreter.
    pub fn interpreter() -> Device {
        unimplemented!()
    }
}

impl Executable {
    /// The kernel as it was before any pass, on the interpreter: what all else is judged by.
    pub fn reference(compiled: Arc<Compiled>) -> Executable {
        Executable::of_source(Device::interpreter(), compiled)
    }
}
