use peers::Buffer;
use rayon::prelude::*;

const SPAN: usize = 65536;

#[unsafe(no_mangle)]
extern "C" fn dot(xs: Buffer<f32>, ys: Buffer<f32>, mut total: Buffer<f32>, _n: i32) {
    let span = |(xs, ys): (&[f32], &[f32])| xs.iter().zip(ys).map(|(x, y)| x * y).sum::<f32>();
    total[0] += xs.par_chunks(SPAN).zip(ys.par_chunks(SPAN)).map(span).sum::<f32>();
}
