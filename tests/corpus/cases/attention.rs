//! `zip`, `map`, `sum` and `fold` over slices: one query attends to three keys.

const WIDTH: usize = 4;
const KEYS: usize = 3;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Near `x.exp()` for `x <= 0`, by operations that are exact.
fn exp(x: f32) -> f32 {
    (0..4).fold(1.0 + x / 16.0, |power, _| power * power)
}

fn softmax(scores: &mut [f32]) {
    let largest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for score in scores.iter_mut() {
        *score = exp(*score - largest);
    }
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let (query, keys) = (&floats[..WIDTH], &floats[WIDTH..]);
    let mut weights = [0.0; KEYS];
    for (key, weight) in weights.iter_mut().enumerate() {
        *weight = dot(query, &keys[key * WIDTH..]) / (WIDTH as f32).sqrt();
    }
    let visible = 1 + ints[15].rem_euclid(KEYS as i32) as usize;
    softmax(&mut weights[..visible]);
    for (column, word) in out[..WIDTH].iter_mut().enumerate() {
        let values = ints[column..].iter().step_by(WIDTH);
        let terms = weights[..visible].iter().zip(values).map(|(&w, &value)| w * value as f32);
        *word = terms.sum::<f32>().to_bits();
    }
}
