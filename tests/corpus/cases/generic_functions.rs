//! Functions that are generic over types, with bounds, `where` and the turbofish.

use std::ops::{Add, Mul, Sub};

fn cubic<T>(coefficients: &[T], x: T) -> T
where
    T: Copy + Add<Output = T> + Mul<Output = T>,
{
    ((coefficients[3] * x + coefficients[2]) * x + coefficients[1]) * x + coefficients[0]
}

fn ordered<T: PartialOrd>(a: T, b: T) -> (T, T) {
    if b < a { (b, a) } else { (a, b) }
}

fn distance<T: PartialOrd + Sub<Output = T>>(a: T, b: T) -> T {
    let (low, high) = ordered(a, b);
    high - low
}

fn flipped<A, B>((a, b): (A, B)) -> (B, A) {
    (b, a)
}

fn or_zero<T: Default>(keep: bool, value: T) -> T {
    if keep { value } else { T::default() }
}

fn widened_square<Narrow, Wide>(x: Narrow) -> Wide
where
    Wide: From<Narrow> + Mul<Output = Wide> + Copy,
{
    let wide = Wide::from(x);
    wide * wide
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = cubic(ints, ints[4]) as u32;
    out[1] = cubic(floats, floats[4]).to_bits();
    out[2] = distance(ints[5] as u8, ints[6] as u8) as u32;
    out[3] = distance::<f32>(floats[5], floats[6]).to_bits();
    let (weight, count) = flipped((ints[7], floats[7]));
    out[4] = or_zero(count > 0, weight).to_bits();
    out[5] = widened_square::<u8, u32>(ints[8] as u8);
    let precise: f64 = widened_square(floats[8]);
    out[6] = precise.to_bits() as u32;
}
