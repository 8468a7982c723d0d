use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn row_max(matrix: Buffer<f32>, mut result: Buffer<f32>, width: i32, _rows: i32) {
    result.par_iter_mut().zip(matrix.par_chunks(width as usize)).for_each(|(top, row)| {
        *top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    });
}
