use half::f16;
use peers::Buffer;
use rayon::prelude::*;

fn multiply<T: Copy + Sync + Into<f32>>(weights: &[T], vector: &[f32], result: &mut [f32]) {
    result.par_iter_mut().zip(weights.par_chunks(vector.len())).for_each(|(sum, row)| {
        *sum = row.iter().zip(vector).map(|(&weight, x)| weight.into() * x).sum();
    });
}

#[unsafe(no_mangle)]
extern "C" fn matvec(
    weights: Buffer<f32>,
    vector: Buffer<f32>,
    mut result: Buffer<f32>,
    _width: i32,
    _rows: i32,
) {
    multiply(&weights, &vector, &mut result);
}

#[unsafe(no_mangle)]
extern "C" fn matvec_f16(
    weights: Buffer<f16>,
    vector: Buffer<f32>,
    mut result: Buffer<f32>,
    _width: i32,
    _rows: i32,
) {
    multiply(&weights, &vector, &mut result);
}

#[unsafe(no_mangle)]
extern "C" fn matvec_i8(
    weights: Buffer<i8>,
    scales: Buffer<f32>,
    vector: Buffer<f32>,
    mut result: Buffer<f32>,
    _width: i32,
    _rows: i32,
) {
    multiply(&weights, &vector, &mut result);
    for (sum, scale) in result.iter_mut().zip(scales.iter()) {
        *sum *= scale;
    }
}
