//! The usual paths of `std` and `core`, imported and in full.

use core::f32::consts::{FRAC_1_SQRT_2, TAU};
use std::cmp::{self, Ordering, min};
use std::f32::consts;
use std::mem::{replace, swap};

fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        a %= b;
        swap(&mut a, &mut b);
    }
    a
}

fn overlap(a: (i32, i32), b: (i32, i32)) -> i32 {
    std::cmp::max(0, min(a.1, b.1) - cmp::max(a.0, b.0))
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let radius = floats[0].abs();
    out[0] = (std::f32::consts::PI * radius * radius).to_bits();
    out[1] = (TAU * radius + FRAC_1_SQRT_2 * consts::E).to_bits();
    out[2] = ((f64::from(floats[1]) * core::f64::consts::LN_2) as f32).to_bits();
    out[3] = gcd(ints[0].unsigned_abs(), ints[1].unsigned_abs());
    out[4] = overlap((ints[2], ints[2] + 40), (ints[3], ints[3] + 30)) as u32;
    out[5] = match (ints[4] / 20).cmp(&(ints[5] / 20)) {
        Ordering::Less => 1,
        Ordering::Equal => 2,
        Ordering::Greater => 3,
    };

    let (mut previous, mut carry) = (ints[6], ints[7]);
    out[6] = (ints[8] - replace(&mut previous, ints[8])) as u32;
    out[7] = std::mem::take(&mut carry) as u32;
    out[8] = (previous + carry) as u32;
    out[9] = f32::max(floats[2], f32::abs(floats[3]) - 0.5).to_bits();
    out[10] = core::ops::Add::add(ints[9], i32::pow(ints[10], 2)) as u32;
}
