//! Particles that find their neighbours in a grid.

use bytemuck::cast_slice_mut as cast;
use fastrand::Rng;
use trilby::benchmark::Tolerance;
use trilby::{Result, TaskGraph, fill, float2, library};

use crate::problem::{Buffer, Problem};

mod kernels {
    trilby::include_kernels!("particles.kir");
}

/// The particles in a cell, on average.
const DENSITY: usize = 4;

/// The order within a cell is that of the atomics, so forces are added in any order.
const TOLERANCE: Tolerance = Tolerance { absolute: 1e-5, relative: 2e-7 };

type Vector = [f32; 2];

pub(crate) fn problem(n: usize) -> Result<Problem> {
    let (side, mut all) = (n.div_ceil(DENSITY).isqrt(), Vec::new());
    let point = |rng: &mut Rng| float2(rng.f32(), rng.f32());
    let positions =
        Buffer::random("positions", [n], |rng| side as f32 * point(rng))?.join(&mut all)?;
    let velocities = Buffer::random("velocities", [n], |rng| point(rng) - 0.5)?.join(&mut all)?;
    let mut result = |name| Buffer::output::<float2, 1>(name, [n], TOLERANCE)?.join(&mut all);
    let (mut new_positions, mut new_velocities) = (result("moved")?, result("accelerated")?);
    let mut integers = |name, length| Buffer::scratch::<i32, 1>(name, [length])?.join(&mut all);
    let (mut ranks, mut owners) = (integers("ranks", n)?, integers("owners", n)?);
    // The last cell is empty, and starts where the others end.
    let mut starts = integers("starts", side * side + 1)?;
    let mut counts = trilby::IntArray::new(starts.len())?;
    let mut sorted = Buffer::scratch::<float2, 1>("sorted", [n])?.join(&mut all)?;
    let mut forces = trilby::Array::new(n)?;

    let side = side as i32;
    let graph = TaskGraph::new("particles")
        .task("clear", fill(&mut counts, 0))
        .task("count", kernels::count(&positions, side, &mut ranks, &mut counts))
        .task("starts", library::exclusive_prefix_sum(&counts, &mut starts))
        .task("place", kernels::place(&positions, side, &ranks, &starts, &mut sorted, &mut owners))
        .task("repel", kernels::repel(&sorted, side, &starts, &owners, &mut forces))
        .task(
            "advance",
            kernels::advance(
                &positions,
                &velocities,
                &forces,
                &mut new_positions,
                &mut new_velocities,
            ),
        );
    let problem = Problem::new(
        all,
        move |[at, speeds, moved, accelerated, ranks, owners, starts, sorted]| {
            let (side, at) = (side as usize, cast(at));
            let mut grid =
                Grid { side, starts: cast(starts), sorted: cast(sorted), owners: cast(owners) };
            grid.sort(at, cast(ranks));
            grid.advance(cast(speeds), cast(moved), cast(accelerated));
        },
    );
    problem.graph(&graph, 1)
}

struct Grid<'a> {
    side: usize,
    starts: &'a mut [u32],
    sorted: &'a mut [Vector],
    owners: &'a mut [u32],
}

impl Grid<'_> {
    fn cell(&self, position: Vector) -> [usize; 2] {
        let along = |axis: usize| (position[axis] as usize).min(self.side - 1);
        [along(0), along(1)]
    }

    fn sort(&mut self, positions: &[Vector], ranks: &mut [u32]) {
        self.starts.fill(0);
        for (&position, rank) in positions.iter().zip(&mut *ranks) {
            let [x, y] = self.cell(position);
            *rank = self.starts[y * self.side + x];
            self.starts[y * self.side + x] += 1;
        }
        self.starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
        for ((&position, rank), owner) in positions.iter().zip(&*ranks).zip(0..) {
            let [x, y] = self.cell(position);
            let at = (self.starts[y * self.side + x] + rank) as usize;
            (self.sorted[at], self.owners[at]) = (position, owner);
        }
    }

    fn force(&self, position: Vector) -> Vector {
        let ([x, y], side, mut force) = (self.cell(position), self.side, [0.0; 2]);
        for row in y.saturating_sub(1)..(y + 2).min(side) {
            let start = |x| self.starts[row * side + x] as usize;
            for other in &self.sorted[start(x.saturating_sub(1))..start((x + 2).min(side))] {
                let apart = [position[0] - other[0], position[1] - other[1]];
                let squared = apart[0] * apart[0] + apart[1] * apart[1];
                if squared > 0.0 && squared < 1.0 {
                    force = plus(force, 1.0 / squared.sqrt() - 1.0, apart);
                }
            }
        }
        force
    }

    fn advance(&self, velocities: &[Vector], moved: &mut [Vector], accelerated: &mut [Vector]) {
        for (&position, &owner) in self.sorted.iter().zip(&*self.owners) {
            let owner = owner as usize;
            accelerated[owner] = plus(velocities[owner], kernels::TIME_STEP, self.force(position));
            moved[owner] = plus(position, kernels::TIME_STEP, accelerated[owner]);
        }
    }
}

fn plus(a: Vector, factor: f32, b: Vector) -> Vector {
    [a[0] + factor * b[0], a[1] + factor * b[1]]
}
