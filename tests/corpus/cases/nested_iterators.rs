//! Adaptors that hold state or other iterators, and the sources in `std::iter`.

use std::iter;

fn collatz(start: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(start), |&n| match n {
        0 | 1 => None,
        _ if n & 1 == 0 => Some(n / 2),
        _ => Some(3 * n + 1),
    })
}

fn longest_run(values: &[i32]) -> u32 {
    let (mut signs, mut longest) = (values.iter().map(|&x| x < 0).peekable(), 0);
    while let Some(sign) = signs.next() {
        let mut length = 1;
        while signs.peek() == Some(&sign) {
            signs.next();
            length += 1;
        }
        longest = longest.max(length);
    }
    longest
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let side = 1 + (ints[0] & 3) as usize;
    let triangle = (0..side).flat_map(|y| (0..y).map(move |x| (x, y)));
    out[0] = triangle.map(|(x, y)| ints[4 * y + x]).sum::<i32>() as u32;
    let roots = [ints[1], ints[2], ints[3]].map(|x| (x > 0).then_some(x));
    out[1] = roots.iter().flatten().product::<i32>() as u32;
    out[2] = collatz(ints[4].unsigned_abs()).take(40).count() as u32;
    out[3] = longest_run(ints);
    out[4] = ints.iter().map_while(|x| 40u32.checked_sub(x.unsigned_abs())).sum();
    out[5] = ints.iter().zip([1, -1, 2].iter().cycle()).map(|(x, w)| x * w).sum::<i32>() as u32;

    let offsets = ints[..side].iter().scan(0, |total, x| {
        *total += x.unsigned_abs();
        Some(*total)
    });
    for (word, offset) in
        out[8..16].iter_mut().zip(iter::once(0).chain(offsets).chain(iter::repeat(7)))
    {
        *word = offset;
    }
}
