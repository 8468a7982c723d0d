use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn softmax(matrix: Buffer<f32>, mut result: Buffer<f32>, width: i32, _rows: i32) {
    let width = width as usize;
    result.par_chunks_mut(width).zip(matrix.par_chunks(width)).for_each(|(out, row)| {
        let top = row.iter().copied().fold(f32::MIN, f32::max);
        let sum: f32 = row.iter().map(|x| (x - top).exp()).sum();
        for (y, x) in out.iter_mut().zip(row) {
            *y = (x - top).exp() / sum;
        }
    });
}
