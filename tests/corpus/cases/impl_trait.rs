//! `impl Trait` in arguments and results: layers of a network, and a cell's neighbours.

trait Layer {
    fn forward(&self, x: f32) -> f32;
}

struct Affine(f32, f32);
struct Residual<L>(L);

impl Layer for Affine {
    fn forward(&self, x: f32) -> f32 {
        x.mul_add(self.0, self.1)
    }
}

impl<L: Layer> Layer for Residual<L> {
    fn forward(&self, x: f32) -> f32 {
        x + self.0.forward(x).abs()
    }
}

fn block(weights: &[f32]) -> impl Layer {
    Residual(Affine(weights[0], weights[1]))
}

fn twice(layer: &impl Layer, x: f32) -> f32 {
    layer.forward(layer.forward(x))
}

fn leaky(slope: f32) -> impl Fn(f32) -> f32 {
    move |x| if x < 0.0 { slope * x } else { x }
}

fn neighbours(cell: usize, cells: usize) -> impl Iterator<Item = usize> {
    (cell.saturating_sub(2)..cells.min(cell + 3)).filter(move |&other| other != cell)
}

fn total(values: impl IntoIterator<Item = i32>) -> i32 {
    let mut sum = 0;
    for value in values {
        sum += value;
    }
    sum
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = twice(&block(floats), floats[2]).to_bits();
    out[1] = leaky(0.1)(twice(&Residual(block(&floats[3..])), floats[5])).to_bits();
    out[2] = total(neighbours((ints[0] & 15) as usize, 16).map(|cell| ints[cell])) as u32;
    out[3] = total([ints[1], ints[2]]) as u32;
    out[4] = total(0..ints[3]) as u32;
}
