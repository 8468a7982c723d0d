use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn row_argmax(matrix: Buffer<f32>, mut result: Buffer<i32>, width: i32, _rows: i32) {
    result.par_iter_mut().zip(matrix.par_chunks(width as usize)).for_each(|(out, row)| {
        let (mut top, mut place) = (f32::NEG_INFINITY, 0);
        for (k, &x) in row.iter().enumerate() {
            if x > top {
                (top, place) = (x, k);
            }
        }
        *out = place as i32;
    });
}
