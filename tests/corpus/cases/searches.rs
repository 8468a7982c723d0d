//! Consumers that stop early, and what they leave in the iterator.

fn code(position: Option<usize>) -> u32 {
    position.map_or(0, |at| at as u32 + 1)
}

fn is_prime(n: i32) -> bool {
    n > 1 && (2..n).take_while(|d| d * d <= n).all(|d| n % d != 0)
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = code(ints.iter().position(|&x| x > 40));
    out[1] = code(floats.iter().rposition(|&x| x < -0.8));
    out[2] = floats.iter().any(|x| x.abs() < 0.05) as u32;
    out[3] = ints.iter().all(|x| (-48..48).contains(x)) as u32;
    out[4] = *ints.iter().find(|&&x| is_prime(x)).unwrap_or(&0) as u32;
    out[5] = ints.iter().rev().copied().find(|x| x % 7 == 0).unwrap_or(1) as u32;
    out[6] = floats.iter().find_map(|&x| (x > 0.7).then(|| x.to_bits())).unwrap_or(0);
    out[7] = ints.iter().map(|x| x * 2).nth(ints[0].unsigned_abs() as usize).unwrap_or(-1) as u32;
    out[8] = ints.iter().take_while(|&&x| x > -30).last().copied().unwrap_or(99) as u32;

    let mut visited = 0;
    let is_over = ints.iter().any(|&x| {
        visited += 1;
        x * visited > 200
    });
    out[9] = (2 * visited) as u32 + is_over as u32;

    let mut rest = ints.iter();
    out[10] = code(rest.position(|&x| x < -35));
    out[11] = rest.by_ref().take(2).sum::<i32>() as u32;
    out[12] = rest.count() as u32;
}
