use peers::Buffer;
use rayon::prelude::*;

/// The loop over a row is innermost, as in `gemm.rs`.
#[unsafe(no_mangle)]
extern "C" fn min_plus(
    left: Buffer<f32>,
    right: Buffer<f32>,
    mut result: Buffer<f32>,
    inner: i32,
    columns: i32,
    _rows: i32,
) {
    let (right, columns) = (&*right, columns as usize);
    result.par_chunks_mut(columns).zip(left.par_chunks(inner as usize)).for_each(|(out, row)| {
        out.fill(f32::INFINITY);
        for (a, others) in row.iter().zip(right.chunks_exact(columns)) {
            for (least, b) in out.iter_mut().zip(others) {
                *least = least.min(a + b);
            }
        }
    });
}
