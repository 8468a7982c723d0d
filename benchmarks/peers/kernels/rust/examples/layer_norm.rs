use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn layer_norm(
    matrix: Buffer<f32>,
    gain: Buffer<f32>,
    bias: Buffer<f32>,
    mut result: Buffer<f32>,
    width: i32,
    _rows: i32,
) {
    let (gain, bias, width) = (&*gain, &*bias, width as usize);
    result.par_chunks_mut(width).zip(matrix.par_chunks(width)).for_each(|(out, row)| {
        let mean = row.iter().sum::<f32>() / width as f32;
        let squares: f32 = row.iter().map(|x| (x - mean) * (x - mean)).sum();
        let scale = 1.0 / (squares / width as f32 + 1e-5).sqrt();
        for ((y, x), (&gain, &bias)) in out.iter_mut().zip(row).zip(gain.iter().zip(bias)) {
            *y = ((x - mean) * scale).mul_add(gain, bias);
        }
    });
}
