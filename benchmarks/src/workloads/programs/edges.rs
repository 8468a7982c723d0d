//! Grey, blur, Sobel, threshold and histogram.

use bytemuck::cast_slice_mut as cast;
use fastrand::Rng;
use trilby::benchmark::Tolerance;
use trilby::{Result, TaskGraph, fill, uchar3};

use crate::problem::{Buffer, Problem};

mod kernels {
    trilby::include_kernels!("edges.kir");
}

const THRESHOLD: f32 = 100.0;

/// The picture is 16 by 9, of flat squares with noise.
pub(crate) fn problem(width: usize) -> Result<Problem> {
    let (shape, mut rng, mut all) = ([(9 * width).div_ceil(16), width], Rng::with_seed(1), vec![]);
    let pixel = |at: usize| {
        let mut square = Rng::with_seed((at / width / 24 * width + at % width / 24) as u64);
        uchar3::from([0; 3].map(|_| square.u8(..224) + rng.u8(..32)))
    };
    let picture = Buffer::input("picture", shape, pixel)?.join(&mut all)?;
    let mut grey = Buffer::scratch::<f32, 2>("grey", shape)?.join(&mut all)?;
    let mut blurred = Buffer::scratch::<f32, 2>("blurred", shape)?.join(&mut all)?;
    let mut gradient = Buffer::scratch::<f32, 2>("gradient", shape)?.join(&mut all)?;
    let mut edges = Buffer::output::<u8, 2>("edges", shape, Tolerance::EXACT)?.join(&mut all)?;
    let mut bins = Buffer::output::<i32, 1>("bins", [256], Tolerance::EXACT)?.join(&mut all)?;

    let graph = TaskGraph::new("edges")
        .temporary(&grey)
        .temporary(&blurred)
        .temporary(&gradient)
        .task("clear", fill(&mut bins, 0))
        .task("grey", kernels::grey(&picture, &mut grey))
        .task("blur", kernels::blur(&grey, &mut blurred))
        .task("sobel", kernels::sobel(&blurred, &mut gradient))
        .task("threshold", kernels::threshold(&gradient, THRESHOLD, &mut edges))
        .task("histogram", kernels::histogram(&gradient, &mut bins).range([width, shape[0]]));
    let problem = Problem::new(all, move |[picture, grey, blurred, gradient, edges, bins]| {
        let [grey, blurred, gradient] = [grey, blurred, gradient].map(cast);
        to_grey(cast(picture), grey);
        stencil(width, grey, blurred, blur);
        stencil(width, blurred, gradient, sobel);
        classify(gradient, edges, cast(bins));
    });
    problem.graph(&graph, 1)
}

fn to_grey(picture: &[[u8; 3]], grey: &mut [f32]) {
    for (&[red, green, blue], grey) in picture.iter().zip(grey) {
        *grey = (77.0 * red as f32 + 150.0 * green as f32 + 29.0 * blue as f32) / 256.0;
    }
}

/// Gives `filter` the nine pixels round each. Those of the border repeat beyond it.
fn stencil(width: usize, from: &[f32], to: &mut [f32], filter: impl Fn([[f32; 3]; 3]) -> f32) {
    let row = |y: usize| &from[y.min(from.len() / width - 1) * width..][..width];
    for (y, pixels) in to.chunks_mut(width).enumerate() {
        let (above, middle, below) = (row(y.saturating_sub(1)), row(y), row(y + 1));
        for (x, pixel) in pixels.iter_mut().enumerate() {
            let near =
                |row: &[f32]| [row[x.saturating_sub(1)], row[x], row[(x + 1).min(width - 1)]];
            *pixel = filter([near(above), near(middle), near(below)]);
        }
    }
}

fn weighted([before, middle, after]: [f32; 3]) -> f32 {
    before + 2.0 * middle + after
}

fn blur([above, middle, below]: [[f32; 3]; 3]) -> f32 {
    weighted([weighted(above), weighted(middle), weighted(below)]) / 16.0
}

fn sobel([above, middle, below]: [[f32; 3]; 3]) -> f32 {
    let across = weighted([above[2] - above[0], middle[2] - middle[0], below[2] - below[0]]);
    across.abs() + (weighted(below) - weighted(above)).abs()
}

fn classify(gradient: &[f32], edges: &mut [u8], bins: &mut [i32]) {
    bins.fill(0);
    for (&gradient, edge) in gradient.iter().zip(edges) {
        *edge = if gradient >= THRESHOLD { 255 } else { 0 };
        bins[usize::from(gradient as u8)] += 1;
    }
}
