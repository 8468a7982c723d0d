//! A device, whichever back end is behind it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use trilby_passes::Compiled;

use crate::backend::{Backend, Queue, Replay};
use crate::{Completion, Error, Executable, Launch};

/// What sort of thing runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The reference interpreter.
    Interpreter,
    /// Machine code on the host's cores.
    Cpu,
    /// A hardware GPU, through Vulkan.
    Gpu,
    /// A Vulkan driver that runs on the host's cores.
    SoftwareGpu,
}

/// A device's name and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What selects it: `interp`, `cpu` or `vulkan:N`.
    pub id: String,
    /// What sort it is.
    pub kind: DeviceKind,
    /// The hardware's name.
    pub name: String,
    /// Its driver, or its threads and instructions.
    pub detail: String,
    /// Bytes in one buffer argument.
    pub max_buffer_bytes: u64,
    /// Work-items in one group.
    pub max_group_items: u32,
    /// Bytes of shared memory in one group.
    pub max_shared_bytes: u64,
    /// Whether it multiplies fragments as cooperative matrices, and not by ordinary code.
    pub has_matrix_units: bool,
}

impl DeviceInfo {
    /// A device that works on host memory. Its limits are above those of any GPU.
    pub(crate) fn host(id: &str, kind: DeviceKind, name: String, detail: String) -> DeviceInfo {
        let (max_buffer_bytes, max_group_items, max_shared_bytes) =
            (isize::MAX as u64, 4096, 16 << 20);
        DeviceInfo {
            id: id.into(),
            kind,
            name,
            detail,
            max_buffer_bytes,
            max_group_items,
            max_shared_bytes,
            has_matrix_units: false,
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// An open device. Clones are the same device, and compare equal.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<dyn Backend>);

impl Device {
    /// Its name and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// Readies a kernel to run here. Code is made at its first launch.
    pub fn load(&self, kernel: Arc<Compiled>) -> Executable {
        Executable::new(self.clone(), kernel)
    }

    /// Whether its kernels take [`Memory::Device`](crate::Memory::Device), and not host memory.
    pub fn has_own_memory(&self) -> bool {
        self.0.queue().is_some()
    }

    /// Memory on the device, with unspecified contents.
    pub fn allocate(&self, bytes: u64) -> Result<Allocation, Error> {
        Ok(Allocation { memory: self.queue()?.allocate(bytes)?, bytes, device: self.clone() })
    }

    /// Bytes that its live allocations hold.
    pub fn allocated_bytes(&self) -> u64 {
        self.0.queue().map_or(0, Queue::allocated_bytes)
    }

    /// Records launches on a device with its own memory, to replay them at little cost.
    pub fn record(&self, launches: Vec<(&Executable, Launch)>) -> Result<Recording, Error> {
        let mut dispatches = Vec::new();
        for (executable, launch) in launches {
            if executable.device() != self {
                return Err(Error::Launch(format!(
                    "a kernel of another device cannot be recorded on {}",
                    self.info()
                )));
            }
            dispatches.extend(executable.dispatch(launch)?);
        }
        self.queue()?.record(dispatches).map(Recording)
    }

    fn queue(&self) -> Result<&dyn Queue, Error> {
        self.0
            .queue()
            .ok_or_else(|| Error::Launch(format!("{} has no memory of its own", self.info())))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.info())
    }
}

/// Memory on a device. Clones are the same memory, which is freed after the last use of the last.
///
/// Transfers and launches on one device take effect in the order of their calls.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub(crate) memory: Arc<dyn Any + Send + Sync>,
    bytes: u64,
    device: Device,
}

impl Allocation {
    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Copies `bytes` from the host to `offset`.
    pub fn upload(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.holds(offset, bytes.len() as u64)?;
        self.device.queue()?.upload(self, offset, bytes)
    }

    /// Waits for what is queued, and fills `bytes` from `offset`. It reports no launch's fault.
    pub fn download(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.holds(offset, bytes.len() as u64)?;
        self.device.queue()?.download(self, offset, bytes)
    }

    pub(crate) fn holds(&self, offset: u64, bytes: u64) -> Result<(), Error> {
        if offset.checked_add(bytes).is_some_and(|end| end <= self.bytes) {
            return Ok(());
        }
        Err(Error::Launch(format!(
            "{bytes} bytes from byte {offset} do not fit an allocation of {}",
            self.bytes
        )))
    }
}

impl PartialEq for Allocation {
    fn eq(&self, other: &Allocation) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory)
    }
}

impl Eq for Allocation {}

/// Launches recorded once. They keep their code and their memory alive.
pub struct Recording(Box<dyn Replay>);

impl Recording {
    /// Queues the launches, in their order.
    pub fn replay(&self) -> Result<Completion, Error> {
        self.0.replay()
    }

    /// How many barriers stand between them.
    pub fn barriers(&self) -> usize {
        self.0.barriers()
    }
}
