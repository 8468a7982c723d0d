//! Adaptors that drop, reorder and join elements, in orders that matter.

/// A digest that depends on the order of the values.
fn digest<I: Iterator<Item = i32>>(values: I) -> u32 {
    values.fold(17u32, |hash, x| hash.wrapping_mul(31).wrapping_add(x as u32))
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let (n, values) = (ints[0].rem_euclid(20) as usize, ints.iter().copied());
    out[0] = digest(values.clone().skip(n).take(5));
    out[1] = digest(values.clone().take(n).rev());
    out[2] = digest(values.clone().rev().skip(2).step_by(n + 1));
    out[3] = digest(values.clone().filter(|x| x % 2 == 0).enumerate().map(|(i, x)| i as i32 * x));
    out[4] = digest(values.clone().enumerate().rev().take(n).map(|(i, x)| i as i32 - x));
    out[5] = digest(values.clone().skip_while(|&x| x < 20).take_while(|&x| x > -30));
    out[6] = digest(ints[n / 2..].iter().chain(&ints[..n / 2]).cloned());
    out[7] = digest(values.clone().filter_map(|x| 100i32.checked_div(x / 10)));
    out[8] = digest(values.clone().zip(values.skip(n)).map(|(a, b)| b - a));
    out[9] = digest(ints.iter().zip(&ints[n / 2..]).rev().map(|(a, b)| a * b));
    out[10] = floats.iter().filter(|x| **x > 0.0).count() as u32;
    // The sum of no floats is -0.0.
    out[11] = floats.iter().filter(|&&x| x > 0.9).sum::<f32>().to_bits();

    // An adaptor calls its closure only for the elements that are asked for.
    let mut calls = 0;
    let counted = ints.iter().map(|&x| {
        calls += 1;
        x + calls
    });
    out[12] = digest(counted.filter(|&x| x > 0).take(3));
    out[13] = calls as u32;
}
