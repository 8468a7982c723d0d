//! Traits whose methods have the names of some that the language has, and Rust lacks or has not imported.

trait Tropical {
    fn add(&self, other: &Self) -> Self;
    fn mul(&self, other: &Self) -> Self;
}

impl Tropical for i32 {
    fn add(&self, other: &i32) -> i32 {
        (*self).min(*other)
    }

    fn mul(&self, other: &i32) -> i32 {
        self + other
    }
}

trait Guarded {
    fn rsqrt(self) -> f32;
}

impl Guarded for f32 {
    fn rsqrt(self) -> f32 {
        if self > 0.0 { 1.0 / self.sqrt() } else { 0.0 }
    }
}

trait Rounding {
    fn div_ceil(self, divisor: i32) -> i32;
}

impl Rounding for i32 {
    fn div_ceil(self, divisor: i32) -> i32 {
        (self + divisor - 1) / divisor
    }
}

trait Row {
    fn at(&self, index: i32) -> i32;
    fn reversed(&self) -> [i32; 2];
}

impl Row for [i32] {
    fn at(&self, index: i32) -> i32 {
        self[index.clamp(0, self.len() as i32 - 1) as usize]
    }

    fn reversed(&self) -> [i32; 2] {
        [self[1], self[0]]
    }
}

trait Bits {
    fn set(&mut self, bit: usize, value: u32);
    fn get(&self, bit: usize) -> u32;
}

impl Bits for [u32; 2] {
    fn set(&mut self, bit: usize, value: u32) {
        self[bit / 32] |= value << (bit % 32);
    }

    fn get(&self, bit: usize) -> u32 {
        (self[bit / 32] >> (bit % 32)) & 1
    }
}

struct Countdown(i32);

impl Iterator for Countdown {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        self.0 -= 1;
        (self.0 >= 0).then_some(self.0)
    }
}

impl Countdown {
    fn count(&self) -> usize {
        77
    }
}

#[allow(unstable_name_collisions)]
pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = ints[0].add(&ints[1]).mul(&ints[2]) as u32;
    out[1] = floats[0].rsqrt().to_bits();
    out[2] = ints[3].div_ceil(4) as u32;
    out[3] = ints.at(ints[4]) as u32;

    let mut pair = [ints[5], ints[6]];
    let turned = pair.reversed();
    pair[1] = 99;
    out[4] = (turned[0] + pair[1]) as u32;

    let mut bits = [0u32; 2];
    bits.set((ints[7] & 63) as usize, 1);
    (out[5], out[6], out[7]) = (bits[0], bits[1], bits.get(1));

    let countdown = Countdown(ints[8] & 7);
    out[8] = (Countdown::count(&countdown) + countdown.count()) as u32;
}
