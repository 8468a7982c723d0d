//! Host memory that the device can reach, and which bytes of a transfer lie in it.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use super::context::Context;
use super::memory::{Buffer, MAX_PINS, Span};
use crate::sync::lock;
use crate::vulkan::Feature;

/// The addresses of each buffer that was pinned. One that has been dropped is pinned no more.
#[derive(Default)]
pub(super) struct Pins(Mutex<Vec<(Range<usize>, Weak<Buffer>)>>);

impl Pins {
    /// Pins the whole pages in `host`.
    ///
    /// # Safety
    ///
    /// It stays allocated while `owner` lives.
    pub(super) unsafe fn pin(
        &self,
        context: &Arc<Context>,
        host: NonNull<[u8]>,
        owner: Arc<dyn Send + Sync>,
    ) -> Option<Arc<Buffer>> {
        let (physical, mut pins) = (&context.physical, lock(&self.0));
        pins.retain(|(_, buffer)| buffer.strong_count() > 0);
        if !physical.features.contains(&Feature::PinnedMemory) || pins.len() == MAX_PINS {
            return None;
        }
        let (page, address) = (physical.page_bytes, host.addr().get());
        let first = address.next_multiple_of(page as usize);
        let room = (address + host.len()).checked_sub(first)? as u64;
        let bytes = Some(room.min(physical.max_allocation) / page * page).filter(|&n| n > 0)?;
        let start = host.cast::<u8>().as_ptr().with_addr(first);
        // SAFETY: these are whole pages of `host`, and the device has the feature.
        let buffer = unsafe { Buffer::import(context, start, bytes, owner) }?;
        pins.push((first..first + bytes as usize, Arc::downgrade(&buffer)));
        Some(buffer)
    }

    /// At least `least` of `host` that are pinned: their positions, and the same bytes for the device.
    pub(super) fn find(&self, host: *const [u8], least: usize) -> Option<(Range<usize>, Span)> {
        // The device is about to use these bytes behind the compiler's back.
        let address = host.expose_provenance();
        lock(&self.0).iter().find_map(|(pinned, buffer)| {
            let (start, end) = (pinned.start.max(address), pinned.end.min(address + host.len()));
            let length = end.checked_sub(start).filter(|&length| length >= least)?;
            let span = Span::new(&buffer.upgrade()?, (start - pinned.start) as u64, length as u64);
            Some((start - address..end - address, span))
        })
    }

    pub(super) fn bytes(&self) -> u64 {
        let pins = lock(&self.0);
        let live = pins.iter().filter(|(_, buffer)| buffer.strong_count() > 0);
        live.map(|(pinned, _)| pinned.len() as u64).sum()
    }
}
