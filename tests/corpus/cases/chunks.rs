//! `chunks`, `chunks_exact` and `windows`, with sizes that leave a remainder: an image pipeline.

const LUMA: [f32; 3] = [0.2126, 0.7152, 0.0722];

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut grey = [0.0; 5];
    for (level, rgb) in grey.iter_mut().zip(floats.chunks_exact(3)) {
        *level = rgb[0] * LUMA[0] + rgb[1] * LUMA[1] + rgb[2] * LUMA[2];
    }
    for (i, window) in grey.windows(3).enumerate() {
        out[i] = (0.25 * window[0] + 0.5 * window[1] + 0.25 * window[2]).to_bits();
    }
    out[3] = ints.windows(2).filter(|pair| pair[0] < pair[1]).count() as u32;

    let size = 3 + (ints[0] & 3) as usize;
    for (i, block) in ints.chunks(size).enumerate() {
        out[4 + i] = (block.iter().sum::<i32>() / block.len() as i32) as u32;
    }
    out[10] = ints.chunks_exact(size).remainder().len() as u32;
    out[11] = grey.windows(size).count() as u32;

    for (row, words) in out[12..20].chunks_mut(size).enumerate() {
        words[words.len() - 1] = row as u32 + 1;
    }
    for (pair, &x) in out[20..].chunks_exact_mut(2).zip(ints) {
        (pair[0], pair[1]) = (x as u32 & 15, x as u32 >> 4);
    }
}
