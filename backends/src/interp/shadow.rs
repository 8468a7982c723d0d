//! A value for each part of an origin, kept only as finely as the kernel reaches it.

/// The bits of an origin that one page stands for.
const PAGE_BITS: u64 = 1 << 12;

pub(super) struct Shadow<T> {
    /// Each page is cut into equal cells, and has none until it is reached.
    pages: Vec<Vec<T>>,
}

impl<T: Clone + Default> Shadow<T> {
    pub(super) fn new() -> Shadow<T> {
        Shadow { pages: Vec::new() }
    }

    /// The cells of `width` bits from bit `start`. The width is a power of two that divides the start.
    pub(super) fn cells(&mut self, start: u64, width: u64) -> &mut [T] {
        let (number, start) = ((start / PAGE_BITS) as usize, start % PAGE_BITS);
        if self.pages.len() <= number {
            self.pages.resize_with(number + 1, Vec::new);
        }
        let (page, needed) = (&mut self.pages[number], (PAGE_BITS / width) as usize);
        if page.is_empty() {
            *page = vec![T::default(); needed];
        } else if page.len() < needed {
            let parts = needed / page.len();
            *page = page.iter().flat_map(|cell| std::iter::repeat_n(cell.clone(), parts)).collect();
        }
        let cell_bits = PAGE_BITS / page.len() as u64;
        &mut page[(start / cell_bits) as usize..((start + width) / cell_bits) as usize]
    }
}
