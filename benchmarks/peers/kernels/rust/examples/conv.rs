use peers::Buffer;
use rayon::prelude::*;

/// The loop over a row is innermost, as in `gemm.rs`.
#[unsafe(no_mangle)]
extern "C" fn conv(
    image: Buffer<f32>,
    filters: Buffer<f32>,
    mut result: Buffer<f32>,
    channels: i32,
    width: i32,
    height: i32,
    _depth: i32,
) {
    let (image, filters) = (&*image, &*filters);
    let [channels, width, height] = [channels, width, height].map(|size| size as usize);
    result.par_chunks_mut(width).enumerate().for_each(|(row, sums)| {
        let (z, y) = (row / height, row % height);
        sums.fill(0.0);
        for channel in 0..channels {
            let weights = &filters[(z * channels + channel) * 9..][..9];
            let top = channel * (height + 2) + y;
            let rows = [0, 1, 2].map(|i| &image[(top + i) * (width + 2)..][..width + 2]);
            for x in 0..width {
                for i in 0..3 {
                    for j in 0..3 {
                        sums[x] = rows[i][x + j].mul_add(weights[3 * i + j], sums[x]);
                    }
                }
            }
        }
    });
}
