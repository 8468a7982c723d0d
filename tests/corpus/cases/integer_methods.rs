//! The everyday methods of integers: hashes, checked arithmetic and bytes.

fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (*state ^ (*state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z ^ (z >> 27)
}

fn volume(sides: &[i32]) -> Option<i16> {
    (sides[0] as i16).checked_mul(8 * sides[1] as i16)?.checked_mul(4)?.checked_add(sides[2] as i16)
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut state = u64::from(floats[0].to_bits());
    let (a, b) = ((split_mix(&mut state) >> 32) as u32, split_mix(&mut state) as u32);
    let (sum, carry) = a.overflowing_add(b);
    (out[0], out[1]) = (sum, carry as u32);
    out[2] = volume(ints).map_or(u32::MAX, |volume| volume as u32);
    out[3] = a.swap_bytes() ^ b.reverse_bits() ^ a.wrapping_neg();

    let [low, second, _, high] = a.to_le_bytes();
    out[4] = u32::from_be_bytes([low, second.saturating_mul(2), 0, high]);
    out[5] = low.is_ascii_digit() as u32 + 2 * second.is_ascii_alphabetic() as u32;

    let size = ints[3].unsigned_abs() + 1;
    out[6] = size.next_power_of_two() + size.is_power_of_two() as u32;
    out[7] = size.ilog2() + 10 * size.next_multiple_of(8);
    out[8] = size.is_multiple_of(3) as u32 + 2 * ints[4].is_negative() as u32;
    out[9] = ints[5].abs_diff(ints[6]);
    out[10] = u8::try_from(ints[7] * 8).map_or(1000, u32::from);
    out[11] = ints[8].try_into().unwrap_or(0);
}
