//! The constants that a function loads, which lie just before its code.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Pool {
    pub(super) bytes: Vec<u8>,
    offsets: FxHashMap<Vec<u8>, i32>,
}

impl Pool {
    /// Where `constant` lies. Its length is a power of two, and is its alignment.
    pub(super) fn offset(&mut self, constant: Vec<u8>) -> i32 {
        *self.offsets.entry(constant).or_insert_with_key(|constant| {
            let offset = self.bytes.len().next_multiple_of(constant.len());
            self.bytes.resize(offset, 0);
            self.bytes.extend(constant);
            offset as i32
        })
    }
}
