use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn sparse(
    starts: Buffer<i32>,
    columns: Buffer<i32>,
    values: Buffer<f32>,
    vector: Buffer<f32>,
    mut result: Buffer<f32>,
    _rows: i32,
) {
    let (columns, values, vector) = (&*columns, &*values, &*vector);
    result.par_iter_mut().zip(starts.par_windows(2)).for_each(|(sum, ends)| {
        let row = ends[0] as usize..ends[1] as usize;
        let entries = values[row.clone()].iter().zip(&columns[row]);
        *sum = entries.map(|(value, &column)| value * vector[column as usize]).sum();
    });
}
