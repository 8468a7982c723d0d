//! Buffers and their memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;
use gpu_allocator::vulkan::{AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::context::{Context, Owned, lock};
use crate::vulkan::codegen::WIDEST_ACCESS;
use crate::{Allocation, Error};

/// Memory that goes back to the allocator when this is dropped.
struct Backing {
    context: Arc<Context>,
    allocation: gpu_allocator::vulkan::Allocation,
    /// Its part of the context's `array_bytes`.
    counted: u64,
}

impl Drop for Backing {
    fn drop(&mut self) {
        // This fails only for memory of another allocator.
        _ = lock(&self.context.allocator).free(std::mem::take(&mut self.allocation));
        self.context.array_bytes.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

/// A buffer of whole words, so that a shader may take the word round any byte.
///
/// What the host can see is always coherent memory, which every device has.
pub(super) struct Buffer {
    /// It stands before its memory, so that it is destroyed first.
    buffer: Owned<vk::Buffer>,
    backing: Backing,
    pub(super) bytes: u64,
}

/// Some bytes of a buffer.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) buffer: Arc<Buffer>,
    pub(super) bytes: Range<u64>,
}

impl Span {
    pub(super) fn new(buffer: &Arc<Buffer>, offset: u64, length: u64) -> Span {
        Span { buffer: buffer.clone(), bytes: offset..offset + length }
    }

    pub(super) fn whole(buffer: &Arc<Buffer>) -> Span {
        Span::new(buffer, 0, buffer.bytes)
    }

    pub(super) fn length(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

impl Buffer {
    /// The buffer behind an allocation of a Vulkan device.
    pub(super) fn of(allocation: &Allocation) -> Arc<Buffer> {
        allocation.memory.clone().downcast().expect("it is this device's allocation")
    }

    pub(super) fn for_array(context: &Arc<Context>, bytes: u64) -> Result<Arc<Buffer>, Error> {
        let mut buffer = Buffer::new(context, bytes, MemoryLocation::GpuOnly)?;
        buffer.backing.counted = bytes;
        context.array_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(Arc::new(buffer))
    }

    pub(super) fn on_device(context: &Arc<Context>, bytes: u64) -> Result<Arc<Buffer>, Error> {
        Buffer::new(context, bytes, MemoryLocation::GpuOnly).map(Arc::new)
    }

    /// Memory that the host reads and writes quickly.
    pub(super) fn on_host(context: &Arc<Context>, bytes: u64) -> Result<Arc<Buffer>, Error> {
        Buffer::new(context, bytes, MemoryLocation::GpuToCpu).map(Arc::new)
    }

    /// Memory that holds `contents` for shaders to read, with no transfer.
    pub(super) fn holding(context: &Arc<Context>, contents: &[u8]) -> Result<Arc<Buffer>, Error> {
        let buffer = Buffer::new(context, contents.len() as u64, MemoryLocation::CpuToGpu)?;
        // SAFETY: nothing else has the buffer yet.
        unsafe { buffer.write(0, contents) };
        Ok(Arc::new(buffer))
    }

    fn new(context: &Arc<Context>, wanted: u64, location: MemoryLocation) -> Result<Buffer, Error> {
        let (device, physical) = (&context.device, &context.physical);
        let most = physical.max_allocation;
        if wanted > most {
            let wants = format!("an array needs {wanted} bytes of memory");
            return Err(physical.beyond(wants, most, "its memory, or maxMemoryAllocationSize"));
        }
        let bytes = wanted.max(1).next_multiple_of(WIDEST_ACCESS);
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        // SAFETY: the size is above 0 and within the limit. Batches keep the buffers that they use.
        let (buffer, requirements) = unsafe {
            let created = device.create_buffer(&info, None);
            let buffer = context.own("make a buffer", created, ash::Device::destroy_buffer)?;
            let requirements = device.get_buffer_memory_requirements(buffer.handle);
            (buffer, requirements)
        };
        let allocation = lock(&context.allocator).allocate(&AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        });
        let allocation = allocation.map_err(|error| refusal(context, wanted, &error))?;
        // SAFETY: the memory meets the buffer's requirements, and outlives it.
        let bound = unsafe {
            device.bind_buffer_memory(buffer.handle, allocation.memory(), allocation.offset())
        };
        let backing = Backing { context: context.clone(), allocation, counted: 0 };
        context.check("bind memory", bound).map(|()| Buffer { buffer, backing, bytes })
    }

    pub(super) fn handle(&self) -> vk::Buffer {
        self.buffer.handle
    }

    fn mapped(&self, offset: u64, length: usize) -> *mut u8 {
        assert!(offset + length as u64 <= self.bytes);
        let start = self.backing.allocation.mapped_ptr().expect("the host can see the buffer");
        start.as_ptr().cast::<u8>().wrapping_add(offset as usize)
    }

    /// # Safety
    ///
    /// Neither the device nor another thread is using these bytes.
    pub(super) unsafe fn write(&self, offset: u64, bytes: &[u8]) {
        // SAFETY: the bytes are mapped, and the caller has them alone.
        unsafe { self.mapped(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    /// # Safety
    ///
    /// Nothing writes these bytes while the result lives.
    pub(super) unsafe fn read(&self, offset: u64, length: usize) -> &[u8] {
        // SAFETY: the bytes stay mapped as long as `self`, and the caller keeps them unchanged.
        unsafe { std::slice::from_raw_parts(self.mapped(offset, length), length) }
    }
}

fn refusal(context: &Context, wanted: u64, error: &AllocationError) -> Error {
    let (device, held) = (&context.physical.info, context.array_bytes.load(Ordering::Relaxed));
    match error {
        AllocationError::OutOfMemory => Error::Limit(format!(
            "{device} is out of memory: it has no room for {wanted} bytes beside the {held} in use"
        )),
        _ => Error::Driver(format!("{device} failed to allocate {wanted} bytes: {error}")),
    }
}
