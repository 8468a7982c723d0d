//! Arrays as values: `map`, `from_fn`, comparison, and copies through references.

use std::array;

type Matrix = [[f32; 3]; 3];

fn transposed(matrix: &Matrix) -> Matrix {
    array::from_fn(|y| array::from_fn(|x| matrix[x][y]))
}

fn apply(matrix: Matrix, vector: [f32; 3]) -> [f32; 3] {
    matrix.map(|[a, b, c]| a * vector[0] + b * vector[1] + c * vector[2])
}

fn advance(position: &mut [f32; 3], matrix: &Matrix) {
    *position = apply(*matrix, *position);
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let matrix: Matrix = array::from_fn(|y| [0, 1, 2].map(|x| floats[3 * y + x]));
    let start = std::array::from_fn(|i| floats[9 + i]);
    let mut position = start;
    for _ in 0..ints[0] & 3 {
        advance(&mut position, &transposed(&matrix));
    }
    out[..3].copy_from_slice(&position.map(f32::to_bits));
    out[3] = (position == start) as u32;

    let mut total = 0;
    let running: [i32; 5] = array::from_fn(|i| {
        total += ints[i];
        total
    });
    let is_ahead = running.map(|sum| sum > 0);
    out[4] = is_ahead[ints[5].rem_euclid(5) as usize] as u32 + 2 * (is_ahead != [true; 5]) as u32;
    out[5] = running.as_slice()[3] as u32;
    let pairs = [(ints[6], floats[12]), (ints[7], floats[13])];
    out[6] = pairs[(ints[8] & 1) as usize].1.to_bits();
}
