//! `for` over slices, arrays and references to them, and `iter_mut` in a `zip`: a layer's normalisation.

const GAINS: [f32; 6] = [1.0, 0.5, 2.0, 1.5, 0.25, 0.75];

fn normalise(row: &mut [f32], biases: &[f32]) {
    let count = row.len() as f32;
    let mut mean = 0.0;
    for x in &*row {
        mean += x / count;
    }
    let variance = row.iter().map(|&x| (x - mean) * (x - mean)).sum::<f32>() / count;
    let scale = (variance + 1e-5).sqrt().recip();
    for ((x, gain), &bias) in row.iter_mut().zip(GAINS).zip(biases) {
        *x = (*x - mean) * scale * gain + bias;
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut rows = [[0.0; 6]; 2];
    let mut source = 0;
    for row in &mut rows {
        for x in &mut *row {
            *x = ints[source] as f32;
            source += 1;
        }
        normalise(row, floats);
    }
    for (y, row) in rows.into_iter().enumerate() {
        for (word, x) in std::iter::zip(&mut out[8 * y..], row) {
            *word = x.to_bits();
        }
    }
    for (at, factor) in [(16, 0.5), (17, floats[6])] {
        out[at] = (factor * rows[1].iter().product::<f32>()).to_bits();
    }
}
