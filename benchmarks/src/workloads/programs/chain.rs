//! A chain of element-wise tasks. Fused, it should take as long as one of them.

use bytemuck::cast_slice_mut as cast;
use fastrand::Rng;
use trilby::benchmark::Tolerance;
use trilby::{FloatArray, Result, TaskGraph};

use crate::problem::{Buffer, Problem};

mod kernels {
    trilby::include_kernels!("chain.kir");
}

pub(crate) fn problem<const TASKS: usize>(n: usize) -> Result<Problem> {
    let links: [_; TASKS] = std::array::from_fn(|link| (1.1 + 0.1 * link as f32, -0.7));
    let (mut graph, mut all) = (TaskGraph::new("chain"), Vec::new());
    let mut from = Buffer::random("numbers", [n], Rng::f32)?.join(&mut all)?;
    for (link, (scale, shift)) in links.into_iter().enumerate() {
        let mut to = match link + 1 < TASKS {
            true => FloatArray::new(n)?,
            false => Buffer::output::<f32, 1>("results", [n], Tolerance::EXACT)?.join(&mut all)?,
        };
        if link > 0 {
            graph = graph.temporary(&from);
        }
        graph = graph.task(&format!("link{link}"), kernels::link(&from, scale, shift, &mut to));
        from = to;
    }
    Problem::new(all, move |[from, to]| apply(links, cast(from), cast(to))).graph(&graph, 1)
}

fn apply<const TASKS: usize>(links: [(f32, f32); TASKS], from: &[f32], to: &mut [f32]) {
    for (&number, result) in from.iter().zip(to) {
        *result = links.iter().fold(number, |x, (scale, shift)| (scale * x + shift).abs());
    }
}
