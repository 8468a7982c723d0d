//! One thread's copy of a buffer that only atomics reach. Its code updates that with plain loads and stores.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use trilby_ir::reduction::identity;
use trilby_ir::{Constant, IeeeMode, eval};
use trilby_passes::map::ThreadBins;

use super::abi::{self, ALIGNMENT, Line};
use crate::Error;

pub(super) struct OwnBins {
    bins: ThreadBins,
    /// The address of the buffer itself, and its elements.
    buffer: (u64, usize),
    /// What a bin holds until it is hit.
    empty: Constant,
    memory: Vec<Line>,
}

impl OwnBins {
    /// Empty ones, which take the place of their buffer in the [`words`](abi::words) of a launch.
    pub(super) fn new(bins: ThreadBins, words: &mut [u64]) -> Result<OwnBins, Error> {
        let own = &mut words[abi::buffer_words(bins.buffer)];
        // The axes that the buffer lacks are 0, and it is not empty.
        let length = own[1..].iter().filter(|&&extent| extent > 0).product::<u64>() as usize;
        let empty = identity(bins.op, bins.ty).expect("the atomics combine");
        let bytes = length as u64 * u64::from(bins.ty.size());
        let mut memory = abi::zeroed(bytes.next_multiple_of(ALIGNMENT.into()), "bins")?;
        if empty.bits() != 0 {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut memory);
            bytes.chunks_exact_mut(bins.ty.size() as usize).for_each(|bin| empty.write(bin));
        }
        let address =
            std::mem::replace(&mut own[0], memory.as_mut_ptr().expose_provenance() as u64);
        Ok(OwnBins { bins, buffer: (address, length), empty, memory })
    }

    /// Joins each bin that was hit to the buffer, by one real atomic.
    ///
    /// # Safety
    ///
    /// The words that it was made with are those of a validated launch, whose buffers are still borrowed.
    pub(super) unsafe fn flush(&self) {
        let (ThreadBins { op, ty, .. }, (address, length)) = (self.bins, self.buffer);
        let (size, _mode) = (ty.size() as usize, IeeeMode::enter());
        let join = |a, b| eval::binary(op, a, b).expect("no atomic divides");
        let bytes: &[u8] = bytemuck::cast_slice(&self.memory);
        for offset in (0..length * size).step_by(size) {
            let total = Constant::read(ty, &bytes[offset..]);
            if total.bits() == self.empty.bits() {
                continue;
            }
            let joined = |old: u64| join(Constant::from_bits(ty, old), total).bits();
            let place = std::ptr::with_exposed_provenance_mut::<u8>(address as usize + offset);
            // SAFETY: that is an element of a buffer which the launch writes, and so is aligned. Nothing
            // reaches it meanwhile but the same in other threads.
            unsafe {
                if size == size_of::<u32>() {
                    let joined = |old: u32| joined(old.into()) as u32;
                    AtomicU32::from_ptr(place.cast()).update(Relaxed, Relaxed, joined);
                } else {
                    AtomicU64::from_ptr(place.cast()).update(Relaxed, Relaxed, joined);
                }
            }
        }
    }
}
