//! What a back end implements.

use std::any::Any;
use std::sync::Arc;

use trilby_ir::{Constant, Kernel};

use crate::allocation::Heap;
use crate::{Buffer, Completion, DeviceInfo, Error};

/// One device. Any thread may call it at any time.
pub(crate) trait Backend: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Makes code for `kernel`, on a deep stack.
    ///
    /// The kernel has been through every listed pass, and has lost the checks that its launches
    /// will have proved. Its options give the group if its results may depend on that; otherwise
    /// a group is a hint. The interpreter takes any valid kernel.
    fn compile(&self, kernel: &Kernel) -> Result<Arc<dyn Program>, Error>;
}

/// A launch that has been checked against its kernel and its device.
///
/// No axis of the range is 0, and it is whole groups if the kernel cooperates. The scalars have
/// the kernel's types. Each buffer has its parameter's rank, is aligned for its elements, is as
/// long as its shape says, and is in memory that the device uses; one that is written overlaps
/// no other. A buffer may be empty.
pub(crate) struct Dispatch<'a, 'm> {
    pub(crate) range: [u32; 3],
    pub(crate) scalars: &'a [Constant],
    pub(crate) buffers: &'a mut [Buffer<'m>],
    pub(crate) timed: bool,
}

/// A kernel's code for one device. Dropping it frees the code, once no launch needs it.
pub(crate) trait Program: Any + Send + Sync {
    /// Runs the kernel, or queues it behind all that was queued before.
    fn launch(&self, dispatch: Dispatch) -> Result<Completion, Error>;
}

/// A device with its own memory. Transfers and launches take effect in the order of their calls.
pub(crate) trait Queue: Heap {
    /// Records launches of this device's programs, with barriers only between those that conflict.
    fn record(&self, launches: Vec<(Arc<dyn Program>, Dispatch)>)
    -> Result<Box<dyn Replay>, Error>;
}

/// Recorded launches. They keep their programs and their memory alive.
pub(crate) trait Replay: Send + Sync {
    /// Queues them all once more.
    fn replay(&self) -> Result<Completion, Error>;

    /// How many barriers stand between them.
    fn barriers(&self) -> usize;
}
