//! The methods of `Option` that read it: sensor readings, some of them missing.

fn reading(raw: i32) -> Option<i32> {
    (raw % 3 != 0).then_some(raw)
}

fn root(x: f32) -> Option<f32> {
    (x >= 0.0).then(|| x.sqrt())
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let (a, b, c) = (reading(ints[0]), reading(ints[1]), root(floats[0]));
    out[0] = a.is_some() as u32 + 2 * b.is_none() as u32;
    out[1] = a.unwrap_or(-1) as u32;
    out[2] = b.unwrap_or_default() as u32;
    out[3] = c.unwrap_or_else(|| floats[1] * 2.0).to_bits();
    out[4] = c.map(|x| x + 1.0).map_or(7, f32::to_bits);
    out[5] = a.map_or_else(|| ints[2] * 2, |x| x * x) as u32;
    out[6] = c.and_then(|x| root(x - 0.5)).unwrap_or(9.0).to_bits();
    out[7] = a.filter(|x| *x > 0).or(b).or_else(|| reading(ints[3])).unwrap_or(99) as u32;
    out[8] = a.and(c).is_some_and(|x| x < 0.5) as u32 + 2 * b.is_none_or(|x| x > 0) as u32;
    out[9] = a.zip(c).map_or(0.0, |(count, size)| count as f32 * size).to_bits();
    out[10] = a.xor(b).unwrap_or(0) as u32;
    out[11] = a.map(|x| reading(x + 1)).unwrap_or(Some(5)).unwrap_or(6) as u32;
    out[12] = (a < b) as u32 + 2 * (a.map(i32::signum) == Some(1)) as u32;
    out[13] = reading(3 * ints[4] + 1).unwrap() as u32;
    out[14] = root(floats[2].abs()).expect("it is not negative").to_bits();
}
