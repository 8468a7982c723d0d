//! Patterns of slices and arrays, with `..` and `rest @ ..`: a decoder of packets.

fn summary(values: &[i32]) -> i32 {
    match values {
        [] => -1,
        [only] => *only,
        [a, b] => a * b,
        [first @ ..0, .., last] => last - first,
        [_, middle @ .., _] => middle[0] + middle.len() as i32,
    }
}

/// A negative word takes two operands, and any other stands for itself.
fn checksum(mut packet: &[i32]) -> i32 {
    let mut sum = 0;
    loop {
        packet = match *packet {
            [i32::MIN..0, a, b, ref rest @ ..] => {
                sum += a * b;
                rest
            }
            [word @ (0..), ref rest @ ..] => {
                sum += word;
                rest
            }
            [i32::MIN..0] | [i32::MIN..0, _] => return -sum,
            [] => return sum,
        };
    }
}

fn cross([ax, ay, az]: [f32; 3], &[bx, by, bz]: &[f32; 3]) -> [f32; 3] {
    [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx]
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = summary(&ints[1..1 + ints[0].rem_euclid(6) as usize]) as u32;
    out[1] = checksum(ints) as u32;
    let [x, others @ ..] = cross([floats[0], floats[1], floats[2]], &[floats[3], floats[4], 1.0]);
    let [[a, _], [.., d]] = [others, [x, floats[5]]];
    out[2] = (x + a * d).to_bits();
    if let [_, _, _, fourth, .., last] = out {
        *fourth = others[1].to_bits();
        *last = others.len() as u32;
    }
}
