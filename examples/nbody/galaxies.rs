//! Two galaxies that are about to meet, and how they look. Each has half of the bodies.

use std::f32::consts::TAU;

use fastrand::Rng;
use trilby::float3;

use super::universe::{Body, SOFTENING, body};
use crate::picture::Picture;

/// They pass close by, each spinning the way that they orbit, which draws out the longest tails.
pub(crate) fn collision(count: usize) -> Vec<Body> {
    let mut rng = Rng::with_seed(1);
    let (centre, drift) = (float3(1.1, 0.85, 0.0), float3(-0.3, 0.0, 0.0));
    let place = |index| {
        let (side, tilt) = if index < count / 2 { (1.0, 0.0) } else { (-1.0, 0.6f32) };
        let (sin, cos) = tilt.sin_cos();
        let tilted = |v: float3| float3(v.x, cos * v.y - sin * v.z, sin * v.y + cos * v.z);
        let (position, velocity) = star(&mut rng);
        body(side * centre + tilted(position), side * drift + tilted(velocity))
    };
    (0..count).map(place).collect()
}

/// A position in a galaxy of mass 1/2, and the velocity of a circular orbit there.
fn star(rng: &mut Rng) -> (float3, float3) {
    // A round bulge with most of the mass keeps the thin disc from breaking up.
    const BULGE: f32 = 0.6;
    let inside = rng.f32();
    let (radius, slope) = if inside < BULGE {
        (0.02 + 0.2 * inside / BULGE, TAU * rng.f32())
    } else {
        (0.25 + 0.45 * (inside - BULGE) / (1.0 - BULGE), 0.05 * (rng.f32() - 0.5))
    };
    let speed = radius * (0.5 * inside / (radius * radius + SOFTENING).powf(1.5)).sqrt();
    let ([sin, cos], node) = (<[f32; 2]>::from(slope.sin_cos()), TAU * rng.f32());
    let across = float3(node.cos(), node.sin(), 0.0);
    let along = float3(-cos * across.y, cos * across.x, sin);
    let (sin, cos) = (TAU * rng.f32()).sin_cos();
    (radius * (cos * across + sin * along), speed * (cos * along - sin * across))
}

/// The view from above: the first half of the bodies in blue, and the rest in orange.
pub(crate) fn picture(bodies: &[Body]) -> Picture {
    const WIDTH: usize = 400;
    const HEIGHT: usize = 300;
    const PIXELS_A_UNIT: f32 = 60.0;
    let mut counts = vec![[0u32; 2]; WIDTH * HEIGHT];
    for (index, body) in bodies.iter().enumerate() {
        let x = (WIDTH / 2) as f32 + PIXELS_A_UNIT * body.x;
        let y = (HEIGHT / 2) as f32 - PIXELS_A_UNIT * body.y;
        if (0.0..WIDTH as f32).contains(&x) && (0.0..HEIGHT as f32).contains(&y) {
            counts[y as usize * WIDTH + x as usize][usize::from(index >= bodies.len() / 2)] += 1;
        }
    }
    // Each galaxy has four levels of light, and more bodies take more to fill a level.
    let step = (bodies.len() as u32 / 4096).max(1);
    let level = |count: u32| (count.div_ceil(step) + 1).ilog2().min(3) as u8;
    let colour = |index: usize| {
        let [blue, orange] = [index / 4, index % 4].map(|level| [0.0, 0.7, 1.1, 1.8][level]);
        let light = float3(90.0, 150.0, 255.0) * blue + float3(255.0, 150.0, 70.0) * orange;
        <[f32; 3]>::from(light + 8.0).map(|channel| channel as u8)
    };
    Picture {
        width: WIDTH as u16,
        height: HEIGHT as u16,
        pixels: counts.into_iter().map(|[blue, orange]| 4 * level(blue) + level(orange)).collect(),
        palette: (0..16).map(colour).collect(),
    }
}
