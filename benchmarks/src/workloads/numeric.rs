//! Workloads that are mostly arithmetic.

use bytemuck::cast_slice_mut as cast;
use trilby::benchmark::Tolerance;
use trilby::{Result, float4, int4};

use crate::problem::{Buffer, Problem};

pub(super) fn black_scholes(n: usize) -> Result<Problem> {
    let between =
        |name, low: f32, high: f32| Buffer::random(name, [n], |rng| low + (high - low) * rng.f32());
    // A price is the difference of two terms of up to 100.
    let prices = |name| Buffer::output::<f32, _>(name, [n], Tolerance::absolute(1e-3));
    let buffers = [
        between("spots", 10.0, 100.0)?,
        between("strikes", 10.0, 100.0)?,
        between("years", 1.0, 10.0)?,
        between("rates", 0.01, 0.05)?,
        between("volatilities", 0.01, 0.10)?,
        prices("calls")?,
        prices("puts")?,
    ];
    let problem = Problem::new(buffers, |buffers: [_; 7]| {
        let [s, k, t, r, sigma, calls, puts] = buffers.map(cast::<u8, f32>);
        for i in 0..calls.len() {
            (calls[i], puts[i]) = price(s[i], k[i], t[i], r[i], sigma[i]);
        }
    });
    Ok(problem.task("black_scholes", &[], &[n]))
}

fn price(s: f32, k: f32, t: f32, r: f32, sigma: f32) -> (f32, f32) {
    let spread = sigma * t.sqrt();
    let d1 = ((s / k).ln() + (r + 0.5 * sigma * sigma) * t) / spread;
    let d2 = d1 - spread;
    let discounted = k * (-r * t).exp();
    (s * normal(d1) - discounted * normal(d2), discounted * normal(-d2) - s * normal(-d1))
}

fn normal(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.2316419 * x.abs());
    let series =
        t * (0.31938153 + t * (-0.35656378 + t * (1.7814779 + t * (-1.821256 + t * 1.3302744))));
    let tail = 0.3989423 * (-0.5 * x * x).exp() * series;
    if x < 0.0 { tail } else { 1.0 - tail }
}

pub(super) fn monte_carlo(n: usize) -> Result<Problem> {
    const POINTS: i32 = 25_000;
    let buffers = [Buffer::output::<i32, _>("hits", [n], Tolerance::EXACT)?];
    let problem = Problem::new(buffers, |[hits]| count_hits(POINTS, cast(hits)));
    Ok(problem.task("monte_carlo", &[POINTS.into()], &[n]))
}

fn count_hits(points: i32, hits: &mut [i32]) {
    let step = |seed: u64| seed.wrapping_mul(25214903917).wrapping_add(11) % (1 << 48);
    for (mut seed, count) in (0..).zip(hits) {
        let mut coordinate = || {
            seed = step(step(seed));
            (seed % (1 << 28)) as f32 / (1 << 28) as f32
        };
        *count = 0;
        for _ in 0..points {
            let (x, y) = (coordinate(), coordinate());
            *count += i32::from((x * x + y * y).sqrt() <= 1.0);
        }
    }
}

const DT: f32 = 0.005;
const SOFTENING: f32 = 500.0;

pub(super) fn nbody(n: usize) -> Result<Problem> {
    // Each body changes a velocity by about 1e-7, and the sum may be off by 1e-4 of itself. The
    // relative part is for the last few roundings.
    let tolerance = Tolerance { absolute: 1e-11 * n as f64, relative: 5e-7 };
    let buffers = [
        Buffer::random("positions", [n], |rng| float4(rng.f32(), rng.f32(), rng.f32(), rng.f32()))?,
        Buffer::random("velocities", [n], |rng| float4(rng.f32(), rng.f32(), rng.f32(), 0.0))?,
        Buffer::output::<float4, _>("next_positions", [n], tolerance)?,
        Buffer::output::<float4, _>("next_velocities", [n], tolerance)?,
    ];
    let problem = Problem::new(buffers, |[p, v, next_p, next_v]| {
        step_bodies(cast(p), cast(v), cast(next_p), cast(next_v))
    });
    Ok(problem.task("nbody", &[DT.into(), SOFTENING.into()], &[n]))
}

fn step_bodies(
    positions: &[[f32; 4]],
    velocities: &[[f32; 4]],
    next_positions: &mut [[f32; 4]],
    next_velocities: &mut [[f32; 4]],
) {
    for (i, (me, v)) in positions.iter().zip(velocities).enumerate() {
        let mut a = [0.0; 4];
        for other in positions {
            let [dx, dy, dz] = [other[0] - me[0], other[1] - me[1], other[2] - me[2]];
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let pull = other[3] * inverse * inverse * inverse;
            a = [a[0] + pull * dx, a[1] + pull * dy, a[2] + pull * dz, 0.0];
        }
        next_positions[i] = std::array::from_fn(|k| me[k] + v[k] * DT + 0.5 * a[k] * DT * DT);
        next_velocities[i] = std::array::from_fn(|k| v[k] + a[k] * DT);
    }
}

pub(super) fn mandelbrot(n: usize) -> Result<Problem> {
    let buffers = [Buffer::output::<i16, _>("image", [n, n], Tolerance::EXACT)?];
    let problem = Problem::new(buffers, move |[image]| escape_times(n, cast(image)));
    Ok(problem.task("mandelbrot", &[], &[n, n]))
}

fn escape_times(n: usize, image: &mut [i16]) {
    const STEPS: i32 = 10_000;
    for y in 0..n {
        for x in 0..n {
            let (cr, ci) = (2.0 * x as f32 / n as f32 - 1.5, 2.0 * y as f32 / n as f32 - 1.0);
            let (mut re, mut im, mut steps) = (0.0, 0.0, 0);
            while steps < STEPS && re * re + im * im <= 4.0 {
                (re, im) = (re * re - im * im + cr, 2.0 * re * im + ci);
                steps += 1;
            }
            image[y * n + x] = (255 * steps / STEPS) as i16;
        }
    }
}

pub(super) fn euler(n: usize) -> Result<Problem> {
    let buffers = [
        Buffer::input("powers", [n], |base| (base as i64).pow(5))?,
        Buffer::output::<int4, _>("found", [n, n], Tolerance::EXACT)?,
    ];
    let problem = Problem::new(buffers, |[powers, found]| search(cast(powers), cast(found)));
    Ok(problem.task("euler", &[], &[n, n]))
}

fn search(five: &[i64], found: &mut [[i32; 4]]) {
    let n = five.len();
    found.fill([0; 4]);
    for e in 0..n {
        for a in 1..n {
            for b in a..n {
                for c in b..n {
                    for d in c..n {
                        if five[a] + five[b] + five[c] + five[d] == five[e] {
                            found[e * n + a] = [a, b, c, d].map(|term| term as i32);
                        }
                    }
                }
            }
        }
    }
}
