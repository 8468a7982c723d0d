use peers::Buffer;
use rayon::prelude::*;

const SPAN: usize = 65536;

#[unsafe(no_mangle)]
extern "C" fn saxpy(alpha: f32, xs: Buffer<f32>, mut ys: Buffer<f32>, _n: i32) {
    ys.par_chunks_mut(SPAN).zip(xs.par_chunks(SPAN)).for_each(|(ys, xs)| {
        for (y, &x) in ys.iter_mut().zip(xs) {
            *y = alpha.mul_add(x, *y);
        }
    });
}
