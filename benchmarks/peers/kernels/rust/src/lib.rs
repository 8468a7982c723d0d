//! The buffers that `compare.py` passes, as slices, so that the kernels are safe Rust.

use std::ops::{Deref, DerefMut};

/// `bytes` bytes at `start`. Only the foreign caller can make one. It lends each buffer for
/// the length of one call, and no two of them overlap.
#[repr(C)]
pub struct Buffer<T> {
    start: *mut T,
    bytes: usize,
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the caller lends these bytes, aligned and initialised.
        unsafe { std::slice::from_raw_parts(self.start, self.bytes / size_of::<T>()) }
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and no other buffer overlaps this one.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes / size_of::<T>()) }
    }
}
