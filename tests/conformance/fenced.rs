//! Memory between two pages that cannot be touched, so that even a stray read is a crash.

#![allow(unsafe_code, reason = "only the system can fence memory")]

use region::{Allocation, Protection, page};

pub(crate) struct Fenced(Allocation);

impl Fenced {
    /// Whole pages of `fill`, with at least `bytes`, which is not 0.
    pub(crate) fn new(bytes: usize, fill: u8) -> Fenced {
        let (fence, bytes) = (page::size(), bytes.next_multiple_of(page::size()));
        let pages = region::alloc(bytes + 2 * fence, Protection::NONE).expect("there is memory");
        let inside = pages.as_ptr::<u8>().wrapping_add(fence);
        // SAFETY: the pages are new, and nothing else refers to them.
        unsafe { region::protect(inside, bytes, Protection::READ_WRITE) }.expect("they are mapped");
        let mut fenced = Fenced(pages);
        fenced.bytes().fill(fill);
        fenced
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        let (fence, all) = (page::size(), self.0.len());
        // SAFETY: the pages between the fences can be written, and only `self` reaches them.
        unsafe {
            std::slice::from_raw_parts_mut(self.0.as_mut_ptr::<u8>().add(fence), all - 2 * fence)
        }
    }
}
