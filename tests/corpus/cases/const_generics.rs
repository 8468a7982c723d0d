//! Generics over constants, inferred and given: small matrices.

#[derive(Clone, Copy)]
struct Matrix<const ROWS: usize, const COLUMNS: usize> {
    at: [[f32; COLUMNS]; ROWS],
}

impl<const R: usize, const C: usize> Matrix<R, C> {
    const ELEMENTS: usize = R * C;

    fn load(values: &[f32]) -> Self {
        let mut at = [[0.0; C]; R];
        for i in 0..Self::ELEMENTS {
            at[i / C][i % C] = values[i];
        }
        Self { at }
    }

    fn times<const K: usize>(&self, other: &Matrix<C, K>) -> Matrix<R, K> {
        let mut at = [[0.0; K]; R];
        for i in 0..R * K {
            for c in 0..C {
                at[i / K][i % K] += self.at[i / K][c] * other.at[c][i % K];
            }
        }
        Matrix { at }
    }
}

impl<const N: usize> Matrix<N, N> {
    fn trace(&self) -> f32 {
        let mut sum = 0.0;
        for i in 0..N {
            sum += self.at[i][i];
        }
        sum
    }
}

fn middle<const N: usize>(row: [f32; N]) -> f32 {
    row[N / 2]
}

fn quantise<const BITS: u32, const SIGNED: bool>(x: f32) -> i32 {
    let largest = (1 << if SIGNED { BITS - 1 } else { BITS }) - 1;
    ((x * largest as f32) as i32).clamp(if SIGNED { -largest } else { 0 }, largest)
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    let wide = Matrix::<2, 3>::load(floats);
    let tall: Matrix<3, 2> = Matrix::load(&floats[6..]);
    out[0] = wide.times(&tall).trace().to_bits();
    out[1] = middle(tall.times(&wide).at[2]).to_bits();
    out[2] = middle(tall.at[0]).to_bits();
    out[3] = quantise::<8, true>(floats[12]) as u32;
    out[4] = quantise::<{ 2 + 2 }, false>(floats[13]) as u32;
}
