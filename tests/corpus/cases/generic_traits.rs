//! Traits on built-in types, and generic and blanket `impl`s: a hash of structured keys.

trait Digest {
    fn feed(&self, state: &mut u32);
}

impl Digest for i32 {
    fn feed(&self, state: &mut u32) {
        *state = (*state ^ *self as u32).wrapping_mul(0x0100_0193);
    }
}

impl Digest for f32 {
    fn feed(&self, state: &mut u32) {
        ((self * 1024.0) as i32).feed(state);
    }
}

impl<A: Digest, B: Digest> Digest for (A, B) {
    fn feed(&self, state: &mut u32) {
        self.0.feed(state);
        self.1.feed(state);
    }
}

impl<T: Digest> Digest for [T] {
    fn feed(&self, state: &mut u32) {
        for element in self {
            element.feed(state);
        }
    }
}

trait Bucket<Index> {
    fn bucket(&self) -> Index;
}

impl<T: Digest + ?Sized> Bucket<u32> for T {
    fn bucket(&self) -> u32 {
        let mut state = 0x811C_9DC5;
        self.feed(&mut state);
        state
    }
}

impl<T: Digest> Bucket<u8> for T {
    fn bucket(&self) -> u8 {
        (Bucket::<u32>::bucket(self) >> 24) as u8
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = ints[0].bucket();
    out[1] = (ints[1], (floats[0], ints[2])).bucket();
    out[2] = floats[..(ints[3] & 7) as usize].bucket();
    let small: u8 = (floats[1], floats[2]).bucket();
    out[3] = small as u32;
}
