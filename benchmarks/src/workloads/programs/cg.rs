//! Conjugate gradients on a sparse matrix.

use bytemuck::cast_slice_mut as cast;
use trilby::benchmark::Tolerance;
use trilby::{Result, TaskGraph};

use crate::problem::{Buffer, Problem};

mod kernels {
    trilby::include_kernels!("cg.kir");
}

/// A small grid takes fewer, as it would be solved before.
const ITERATIONS: usize = 50;

/// The five-point Laplacian of a square grid: where each row starts, and each entry with its column.
fn laplacian(side: usize) -> (Vec<i32>, Vec<(usize, f64)>) {
    let (mut starts, mut entries) = (vec![0], Vec::new());
    for row in 0..side * side {
        let (y, x) = (row / side, row % side);
        entries.extend((y > 0).then(|| (row - side, -1.0)));
        entries.extend((x > 0).then(|| (row - 1, -1.0)));
        entries.push((row, 4.0));
        entries.extend((x + 1 < side).then_some((row + 1, -1.0)));
        entries.extend((y + 1 < side).then_some((row + side, -1.0)));
        starts.push(entries.len() as i32);
    }
    (starts, entries)
}

pub(crate) fn problem(side: usize) -> Result<Problem> {
    let ((rows, matrix), n, iterations) = (laplacian(side), side * side, ITERATIONS.min(side));
    let (mut all, count) = (Vec::new(), matrix.len());
    let starts = Buffer::input("starts", [n + 1], |row| rows[row])?.join(&mut all)?;
    let columns = Buffer::input("columns", [count], |k| matrix[k].0 as i32)?.join(&mut all)?;
    let entries = Buffer::input("entries", [count], |k| matrix[k].1)?.join(&mut all)?;
    let b = Buffer::random("b", [n], |rng| rng.f64() - 0.5)?.join(&mut all)?;
    let mut x = Buffer::output::<f64, 1>("x", [n], Tolerance::absolute(1e-8))?.join(&mut all)?;
    let mut vector = |name| Buffer::scratch::<f64, 1>(name, [n])?.join(&mut all);
    let (mut r, mut p, mut ap) = (vector("r")?, vector("p")?, vector("ap")?);
    let [mut rr, mut alpha, mut beta] = [[0.0]; 3].map(trilby::DoubleArray::from);

    let start =
        TaskGraph::new("start").task("start", kernels::start(&b, &mut x, &mut r, &mut p, &mut rr));
    let iteration = TaskGraph::new("iteration")
        .temporary(&ap)
        .task("multiply", kernels::multiply(&starts, &columns, &entries, &p, &mut ap))
        .task("step_length", kernels::step_length(&p, &ap, &rr, &mut alpha))
        .task("step", kernels::step(&alpha, &p, &ap, &mut x, &mut r))
        .task("residual", kernels::residual(&r, &mut rr, &mut beta))
        .task("turn", kernels::turn(&beta, &r, &mut p));
    let problem = Problem::new(all, move |[starts, columns, entries, b, x, r, p, ap]| {
        let matrix =
            Matrix { starts: cast(starts), columns: cast(columns), entries: cast(entries) };
        solve(&matrix, cast(b), iterations, [x, r, p, ap].map(cast));
    });
    problem.graph(&start, 1)?.graph(&iteration, iterations)
}

struct Matrix<'a> {
    starts: &'a [i32],
    columns: &'a [i32],
    entries: &'a [f64],
}

impl Matrix<'_> {
    fn multiply(&self, vector: &[f64], product: &mut [f64]) {
        for (ends, sum) in self.starts.windows(2).zip(product) {
            let row = ends[0] as usize..ends[1] as usize;
            let terms = self.entries[row.clone()].iter().zip(&self.columns[row]);
            *sum = terms.map(|(entry, &column)| entry * vector[column as usize]).sum();
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn solve(matrix: &Matrix, b: &[f64], iterations: usize, [x, r, p, ap]: [&mut [f64]; 4]) {
    x.fill(0.0);
    r.copy_from_slice(b);
    p.copy_from_slice(b);
    let mut rr = dot(r, r);
    for _ in 0..iterations {
        matrix.multiply(p, ap);
        let alpha = rr / dot(p, ap);
        x.iter_mut().zip(&*p).for_each(|(x, p)| *x += alpha * p);
        r.iter_mut().zip(&*ap).for_each(|(r, ap)| *r -= alpha * ap);
        let before = std::mem::replace(&mut rr, dot(r, r));
        let beta = rr / before;
        p.iter_mut().zip(&*r).for_each(|(p, r)| *p = r + beta * *p);
    }
}
