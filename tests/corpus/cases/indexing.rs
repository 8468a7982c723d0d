//! `Index` and `IndexMut`: Jacobi steps on a grid that wraps round.

use std::ops::{Index, IndexMut};

const SIDE: i32 = 4;

#[derive(Clone, Copy)]
struct Torus {
    cells: [f32; (SIDE * SIDE) as usize],
}

fn offset((x, y): (i32, i32)) -> usize {
    (y.rem_euclid(SIDE) * SIDE + x.rem_euclid(SIDE)) as usize
}

impl Index<(i32, i32)> for Torus {
    type Output = f32;

    fn index(&self, at: (i32, i32)) -> &f32 {
        &self.cells[offset(at)]
    }
}

impl IndexMut<(i32, i32)> for Torus {
    fn index_mut(&mut self, at: (i32, i32)) -> &mut Self::Output {
        &mut self.cells[offset(at)]
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut heat = Torus { cells: [0.0; 16] };
    for i in 0..6 {
        heat[(ints[i], ints[i + 6])] += floats[i];
    }
    for _ in 0..2 {
        let old = heat;
        for y in 0..SIDE {
            for x in 0..SIDE {
                let around = old[(x - 1, y)] + old[(x + 1, y)] + old[(x, y - 1)] + old[(x, y + 1)];
                heat[(x, y)] = 0.25 * around;
            }
        }
    }
    for i in 0..SIDE {
        out[i as usize] = heat[(i, ints[12])].abs().to_bits();
    }
}
