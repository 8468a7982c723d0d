//! What can go wrong on a device.

use trilby_ir::Diagnostic;

use crate::Fault;

/// Why a device did not do what was asked. Each message names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel ran, and a work-item faulted.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// The kernel cannot be compiled for this device, because of this place in it.
    #[error(transparent)]
    Compile(Box<Diagnostic>),
    /// The arguments, the range or the group do not fit the kernel.
    #[error("{0}")]
    Launch(String),
    /// The device lacks a feature, or the work passes one of its limits, memory included.
    #[error("{0}")]
    Limit(String),
    /// There is no such device, or it cannot be used.
    #[error("{0}")]
    Unavailable(String),
    /// The driver or the code generator failed.
    #[error("{0}")]
    Driver(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Fault(Box::new(fault))
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Compile(Box::new(diagnostic))
    }
}
