//! `usize` and `isize`, with values that do not depend on their width: particles in a grid.

const SIDE: usize = 4;
const CELLS: usize = SIDE * SIDE;
const STEPS: [(isize, isize); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

fn coordinate(x: f32) -> usize {
    // A negative float gives 0.
    ((x * 3.0 + 2.0) as usize).min(SIDE - 1)
}

fn crowding(counts: &[usize; CELLS], x: usize, y: usize) -> usize {
    let (mut total, mut i) = (0, 0);
    while i < STEPS.len() {
        let (nx, ny) = (x as isize + STEPS[i].0, y.wrapping_add_signed(STEPS[i].1));
        if nx >= 0 && nx < SIDE as isize && ny < SIDE {
            total += counts[ny * SIDE + nx as usize];
        }
        i += 1;
    }
    total
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut counts = [0; CELLS];
    let particles = floats.len() / 2;
    for i in 0..particles {
        counts[coordinate(floats[2 * i + 1]) * SIDE + coordinate(floats[2 * i])] += 1;
    }
    let (x, y) = (coordinate(floats[0]), coordinate(floats[1]));
    out[0] = crowding(&counts, x, y) as u32;
    out[1] = (x.abs_diff(y) + 10 * x.saturating_sub(y)) as u32;
    out[2] = x.checked_sub(1).map_or(99, |left| counts[left]) as u32;
    out[3] = (y.wrapping_sub(1) < SIDE) as u32 + 2 * (x < usize::MAX) as u32;
    out[4] = ints.len().div_ceil(x + 2) as u32;
    out[5] = counts[(ints[0] as isize - 3).rem_euclid(CELLS as isize) as usize] as u32;
    out[6] = (ints[1] as isize / 3 - particles as isize) as u32;
    out[7] = (usize::from(ints[2] as u8) as f32 / ints.len() as f32).to_bits();
    out[out.len() - 1 - x] = 1;
}
