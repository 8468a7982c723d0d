//! A device, whichever back end is behind it.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::backend::{Backend, Queue};
use crate::{Allocation, DeviceInfo, Error, Pinned, Subnormals};

/// An open device. Clones are the same device, and compare equal.
#[derive(Clone)]
pub struct Device {
    pub(crate) backend: Arc<dyn Backend>,
    /// Without one, kernels work on host memory in place.
    queue: Option<Arc<dyn Queue>>,
}

impl Device {
    pub(crate) fn on_host(backend: impl Backend + 'static) -> Device {
        Device { backend: Arc::new(backend), queue: None }
    }

    pub(crate) fn with_queue(backend: impl Backend + Queue + 'static) -> Device {
        let backend = Arc::new(backend);
        Device { queue: Some(backend.clone()), backend }
    }

    /// Its name and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    /// What its arithmetic does with subnormal floats.
    pub fn subnormals(&self) -> Subnormals {
        self.backend.subnormals()
    }

    /// Whether its kernels take [`Memory::Device`](crate::Memory::Device), and not host memory.
    pub fn has_own_memory(&self) -> bool {
        self.queue.is_some()
    }

    /// Memory on the device, with unspecified contents.
    pub fn allocate(&self, bytes: u64) -> Result<Allocation, Error> {
        let queue = self.queue()?;
        Ok(Allocation::new(queue.clone(), queue.allocate(bytes)?, bytes))
    }

    /// Bytes that its live allocations hold.
    pub fn allocated_bytes(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.allocated_bytes())
    }

    /// Lets long transfers from and to `host` go without a copy on the way, while the result lives.
    /// It costs as much as a few transfers. A device that cannot do it gives nothing.
    ///
    /// # Safety
    ///
    /// `host` is writable memory with no file behind it, and stays allocated while `owner` lives.
    #[allow(unsafe_code)]
    pub unsafe fn pin(&self, host: NonNull<[u8]>, owner: Arc<dyn Send + Sync>) -> Option<Pinned> {
        // SAFETY: by the caller's promise.
        unsafe { self.queue.as_ref()?.pin(host, owner) }
    }

    /// Bytes of host memory that are pinned for it.
    pub fn pinned_bytes(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.pinned_bytes())
    }

    pub(crate) fn holds(&self, allocation: &Allocation) -> bool {
        self.queue.as_ref().is_some_and(|queue| allocation.is_in(&**queue))
    }

    pub(crate) fn queue(&self) -> Result<&Arc<dyn Queue>, Error> {
        let lack = || Error::Launch(format!("{} has no memory of its own", self.info()));
        self.queue.as_ref().ok_or_else(lack)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.backend, &other.backend)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.info())
    }
}
