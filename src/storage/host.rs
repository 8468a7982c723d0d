//! An array's memory on the host, with the header before it.

use std::ptr::NonNull;

use trilby_ir::Type;

use super::Bytes;
use crate::element::describe;
use crate::{Error, Result};

pub(crate) const HEADER_BYTES: usize = 16;
const ALIGNMENT: usize = 64;

/// Bytes that never move. The header lies just before them.
pub(super) struct HostMemory {
    data: NonNull<u8>,
    pub(super) len: usize,
    /// A leaked box, because moving a live one would invalidate `data`.
    owner: NonNull<dyn Send>,
}

// SAFETY: the owner is `Send`, and is only touched again to drop it. The storage's record orders
// all access to the bytes.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub(super) fn zeroed(element: &Type, count: usize) -> Result<HostMemory> {
        let lack = || {
            Error::Limit(format!("there is not enough memory for {count} elements of `{element}`"))
        };
        let len =
            usize::try_from(element.size().saturating_mul(count as u64)).map_err(|_| lack())?;
        // Aligning by hand lets the system give untouched pages, which cost nothing until used.
        let room = len.saturating_add(HEADER_BYTES + ALIGNMENT);
        let owner = bytemuck::try_zeroed_slice_box::<u8>(room).map_err(|()| lack())?;
        HostMemory::adopt(owner, |bytes| {
            let data = (bytes.as_ptr().addr() + HEADER_BYTES).next_multiple_of(ALIGNMENT);
            let start = data - bytes.as_ptr().addr();
            bytes[start - HEADER_BYTES..start].copy_from_slice(&header(element, count));
            Ok(start..start + len)
        })
    }

    /// The elements in `owner`, which starts with a header.
    pub(super) fn wrap(
        element: &Type,
        owner: impl AsMut<[u8]> + Send + 'static,
    ) -> Result<HostMemory> {
        HostMemory::adopt(owner, |bytes| locate(element, bytes).map_err(Error::Argument))
    }

    fn adopt(
        owner: impl AsMut<[u8]> + Send + 'static,
        locate: impl FnOnce(&mut [u8]) -> Result<Bytes>,
    ) -> Result<HostMemory> {
        let mut owner = NonNull::from(Box::leak(Box::new(owner)));
        // From here on, an error or a panic frees the owner.
        let mut memory = HostMemory { data: NonNull::dangling(), len: 0, owner };
        // SAFETY: the box is ours alone, and is not used again until `memory` drops.
        let bytes = unsafe { owner.as_mut() }.as_mut();
        let data = locate(bytes)?;
        assert!(HEADER_BYTES <= data.start && data.end <= bytes.len());
        // SAFETY: the offset is inside `bytes`.
        memory.data = unsafe { NonNull::from(bytes).cast::<u8>().add(data.start) };
        memory.len = data.len();
        Ok(memory)
    }

    /// The address of the byte at `offset`.
    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.data.as_ptr().wrapping_add(offset)
    }

    /// # Safety
    ///
    /// `bytes` are in bounds and hold no unset padding, and nothing writes them during `'a`.
    pub(super) unsafe fn bytes<'a>(&self, bytes: &Bytes) -> &'a [u8] {
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts(self.at(bytes.start), bytes.len()) }
    }

    /// # Safety
    ///
    /// `bytes` are in bounds and hold no unset padding, and nothing else uses them during `'a`.
    pub(super) unsafe fn bytes_mut<'a>(&self, bytes: &Bytes) -> &'a mut [u8] {
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.at(bytes.start), bytes.len()) }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and nothing refers to its bytes any more.
        drop(unsafe { Box::from_raw(self.owner.as_ptr()) });
    }
}

fn header(element: &Type, count: usize) -> [u8; HEADER_BYTES] {
    bytemuck::cast([tag(element), (count as u64).to_le_bytes()])
}

/// The name of a scalar or a vector; for the rest, a hash whose last byte is not ASCII.
fn tag(element: &Type) -> [u8; 8] {
    let text = describe(element);
    if element.lane().is_some() {
        return std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0));
    }
    let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv) | 1 << 63).to_le_bytes()
}

/// Checks the header at the start of `bytes`, and gives the place of the elements.
fn locate(element: &Type, bytes: &[u8]) -> Result<Bytes, String> {
    let Some((header, data)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        return Err(format!("{} bytes are too few for a header of {HEADER_BYTES}", bytes.len()));
    };
    let [found, count]: [[u8; 8]; 2] = bytemuck::cast(*header);
    if found != tag(element) {
        let name = String::from_utf8_lossy(&found);
        let known = Type::from_name(name.trim_end_matches('\0'));
        let found = known.map_or("another type".into(), |ty| format!("`{ty}`"));
        return Err(format!("the header is for {found}, not for `{element}`"));
    }
    let count = u64::from_le_bytes(count);
    let len = element.size().saturating_mul(count);
    if len > data.len() as u64 {
        let given = data.len();
        return Err(format!(
            "the header counts {count} of `{element}`, but only {given} bytes follow"
        ));
    }
    if !data.as_ptr().addr().is_multiple_of(element.align() as usize) {
        return Err(format!(
            "the memory is not aligned to the {} bytes of `{element}`",
            element.align()
        ));
    }
    Ok(HEADER_BYTES..HEADER_BYTES + len as usize)
}
