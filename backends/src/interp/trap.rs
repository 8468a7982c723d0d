//! What stops a work-item.

use crate::Cause;

/// Why a step could not be taken.
pub(super) enum Trap {
    Fault(Box<Cause>),
    /// A store to this buffer, which the launch lent only for reading.
    ReadOnly(trilby_ir::Name),
    /// The sanitizer has no memory left for its marks.
    ShadowMemory,
}

impl From<Cause> for Trap {
    fn from(cause: Cause) -> Trap {
        Trap::Fault(Box::new(cause))
    }
}
