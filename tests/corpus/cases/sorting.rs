//! Sorts of small arrays, which are stable unless they say otherwise, and searches of the results.

use std::cmp::Reverse;

#[derive(Clone, Copy)]
struct Fragment {
    layer: i32,
    alpha: f32,
}

fn median(mut window: [f32; 5]) -> f32 {
    window.sort_by(f32::total_cmp);
    window[2]
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = median([floats[0], floats[1], floats[2], floats[3], floats[4]]).to_bits();

    let mut keys = [ints[0], ints[1], ints[2], ints[3], ints[4], ints[5]];
    keys[..(ints[6] & 3) as usize].sort_unstable();
    out[1] = keys[0] as u32;
    out[2] = keys[..3].is_sorted() as u32;
    keys.sort();
    out[3] = (keys[4] - keys[1]) as u32;
    out[4] = keys.partition_point(|&key| key < ints[7]) as u32;
    out[5] = match [-40, -16, -8, 0, 8, 16, 40].binary_search(&(ints[8] & !7)) {
        Ok(at) => at as u32,
        Err(before) => 100 + before as u32,
    };

    let mut fragments = [Fragment { layer: 0, alpha: 0.0 }; 6];
    for i in 0..6 {
        fragments[i] = Fragment { layer: ints[10 + i] / 25, alpha: floats[10 + i] };
    }
    fragments.sort_by_key(|fragment| Reverse(fragment.layer));
    for i in 0..6 {
        out[6 + i] = fragments[i].alpha.to_bits();
    }
    out[16..19].copy_from_slice(&[ints[0] as u32, ints[1] as u32, ints[2] as u32]);
    out[16..19].sort_unstable_by(|a, b| b.cmp(a));
}
