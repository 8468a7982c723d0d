//! What a back end implements.

use std::any::Any;
use std::sync::Arc;

use trilby_ir::{Constant, Kernel};

use crate::{Allocation, Buffer, Completion, DeviceInfo, Error, Report};

/// One device. Any thread may call it at any time.
pub(crate) trait Backend: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Makes code for `kernel`, on a deep stack.
    ///
    /// The kernel has been through every listed pass, and has lost the checks that its launches
    /// will have proved. Its options give the group if its results may depend on that; otherwise
    /// a group is a hint. The interpreter takes any valid kernel.
    fn compile(&self, kernel: &Kernel) -> Result<Arc<dyn Program>, Error>;

    /// The device's own memory and queue. Without one, kernels work on host memory in place.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }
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

/// The memory of a device that does not share the host's. Transfers and launches take effect in
/// the order of their calls. Offsets and lengths are in bounds, and need not be aligned.
pub(crate) trait Queue {
    /// Memory with unspecified contents. It is freed once it is dropped and no work needs it.
    fn allocate(&self, bytes: u64) -> Result<Arc<dyn Any + Send + Sync>, Error>;

    /// Copies from the host. `bytes` is not read after this returns.
    fn upload(&self, to: &Allocation, offset: u64, bytes: &[u8]) -> Result<(), Error>;

    /// Copies to the host, and waits for that. A launch's fault is its ticket's to report.
    fn download(&self, from: &Allocation, offset: u64, bytes: &mut [u8]) -> Result<(), Error>;

    /// Records launches of this device's programs, with barriers only between those that conflict.
    fn record(&self, launches: Vec<(Arc<dyn Program>, Dispatch)>)
    -> Result<Box<dyn Replay>, Error>;

    /// Bytes that live allocations hold.
    fn allocated_bytes(&self) -> u64;
}

/// Recorded launches. They keep their programs and their memory alive.
pub(crate) trait Replay: Send + Sync {
    /// Queues them all once more.
    fn replay(&self) -> Result<Completion, Error>;

    /// How many barriers stand between them.
    fn barriers(&self) -> usize;
}

/// Work in a queue.
pub(crate) trait Ticket: Send + Sync {
    /// Whether `wait` would return at once. It is cheap, and never waits.
    fn is_done(&self) -> bool;

    /// Waits for the work. Every call gives the same answer.
    fn wait(&self) -> Result<Report, Error>;
}
