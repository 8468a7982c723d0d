use peers::Buffer;
use rayon::prelude::*;

/// The loop over a row is innermost, since rustc vectorises no other. Each element is still the
/// same sum in the same order.
#[unsafe(no_mangle)]
extern "C" fn sgemm(
    left: Buffer<f32>,
    right: Buffer<f32>,
    mut product: Buffer<f32>,
    columns: i32,
    _rows: i32,
    inner: i32,
) {
    let (right, columns) = (&*right, columns as usize);
    let rows = product.par_chunks_mut(columns).zip(left.par_chunks(inner as usize));
    rows.for_each(|(sums, factors)| {
        sums.fill(0.0);
        for (&a, others) in factors.iter().zip(right.chunks_exact(columns)) {
            for (sum, &b) in sums.iter_mut().zip(others) {
                *sum = a.mul_add(b, *sum);
            }
        }
    });
}
