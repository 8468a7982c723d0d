//! Ranges as iterators and as values, with bounds that differ between work-items or are empty.

use std::ops::Range;

fn share(worker: usize, items: usize) -> Range<usize> {
    worker * items / 3..(worker + 1) * items / 3
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let (low, high, n) = (ints[0] / 4, ints[1] / 4, ints[2].rem_euclid(9) as u32);
    out[0] = (low..high).sum::<i32>() as u32;
    out[1] = (1..=n).product();
    out[2] = (low..=high).rev().fold(0, |hash: i32, i| hash.wrapping_mul(31) ^ i) as u32;
    out[3] = (low..20).step_by(3).map(|i| i * i).sum::<i32>() as u32;
    out[4] = (0..n).step_by(2).rev().fold(0, |digits, i| 10 * digits + i);
    out[5] = (0..n).rev().step_by(3).fold(0, |digits, i| 10 * digits + i);
    out[6] = (1..).take_while(|i| i * i <= 10 * n).count() as u32;
    out[7] = (ints[3] as u8..=u8::MAX).map(u32::from).sum();

    let mine = share(n as usize % 3, 10 + n as usize % 7);
    out[8] = (mine.start + 100 * mine.end + 10_000 * mine.len()) as u32;
    out[9] = mine.contains(&5) as u32 + 2 * (low..high).is_empty() as u32;
    out[10] = ints[mine.clone()][0] as u32;
    for (i, weight) in mine.zip(1..) {
        out[11] += weight * ints[i].unsigned_abs();
    }

    let mut rest = 0..n;
    out[12] = rest.next().unwrap_or(77) + rest.next_back().unwrap_or(88);
    out[13] = rest.sum();
}
