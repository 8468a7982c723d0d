use std::array;

use peers::Buffer;
use rayon::prelude::*;

type Float4 = [f32; 4];

#[unsafe(no_mangle)]
extern "C" fn nbody(
    positions: Buffer<Float4>,
    velocities: Buffer<Float4>,
    mut next_positions: Buffer<Float4>,
    mut next_velocities: Buffer<Float4>,
    dt: f32,
    softening: f32,
    _n: i32,
) {
    let bodies = &*positions;
    let states = (bodies, &*velocities, &mut *next_positions, &mut *next_velocities);
    states.into_par_iter().for_each(|(me, v, position, velocity)| {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for &[x, y, z, mass] in bodies {
            let (dx, dy, dz) = (x - me[0], y - me[1], z - me[2]);
            let inverse = dx.mul_add(dx, dy.mul_add(dy, dz.mul_add(dz, softening))).sqrt().recip();
            let pull = mass * inverse * inverse * inverse;
            (ax, ay, az) = (pull.mul_add(dx, ax), pull.mul_add(dy, ay), pull.mul_add(dz, az));
        }
        let a = [ax, ay, az, 0.0];
        *position = array::from_fn(|i| me[i] + v[i] * dt + 0.5 * a[i] * dt * dt);
        *velocity = array::from_fn(|i| v[i] + a[i] * dt);
    });
}
