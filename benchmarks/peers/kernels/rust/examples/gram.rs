use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn gram(
    matrix: Buffer<f32>,
    mut result: Buffer<f32>,
    inner: i32,
    columns: i32,
    _rows: i32,
) {
    let (matrix, inner) = (&*matrix, inner as usize);
    result.par_chunks_mut(columns as usize).zip(matrix.par_chunks(inner)).for_each(
        |(sums, row)| {
            for (sum, other) in sums.iter_mut().zip(matrix.chunks_exact(inner)) {
                *sum = row.iter().zip(other).map(|(a, b)| a * b).sum();
            }
        },
    );
}
