//! The methods of slices that read them, on slices that may be empty.

fn trimmed(mut values: &[i32]) -> &[i32] {
    while let Some((&first, rest)) = values.split_first()
        && first < 0
    {
        values = rest;
    }
    match values.split_last() {
        Some((last, rest)) if *last < 0 => rest,
        _ => values,
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let (left, right) = ints.split_at((ints[0] & 7) as usize);
    let kept = trimmed(left);
    out[0] = kept.len() as u32 + 100 * kept.is_empty() as u32;
    out[1] = kept.first().copied().unwrap_or(-1) as u32;
    out[2] = *kept.last().unwrap_or(&right[0]) as u32;
    out[3] = right.contains(&ints[1]) as u32;
    out[4] = floats.get(ints[2].unsigned_abs() as usize).map_or(0, |x| x.to_bits());
    out[5] = left.get(2..5).map_or(0, |middle| middle[2]) as u32;

    let signs = [ints[3].signum(), ints[4].signum(), ints[5].signum(), ints[6].signum()];
    out[6] = (signs[..2] == signs[2..]) as u32;
    out[7] = signs.starts_with(&[1, 1]) as u32 + 2 * signs.ends_with(&[-1]) as u32;
}
