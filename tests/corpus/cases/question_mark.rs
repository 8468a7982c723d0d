//! `?` on an `Option`, in functions and in a loop: rays that bounce inside a circle.

#[derive(Clone, Copy)]
struct Ray {
    origin: (f32, f32),
    direction: (f32, f32),
}

fn dot(a: (f32, f32), b: (f32, f32)) -> f32 {
    a.0 * b.0 + a.1 * b.1
}

fn positive(x: f32) -> Option<f32> {
    if x > 0.001 { Some(x) } else { None }
}

/// How far the ray goes before it leaves the unit circle.
fn exit(Ray { origin, direction }: Ray) -> Option<f32> {
    let (a, half_b) = (positive(dot(direction, direction))?, dot(origin, direction));
    let discriminant = half_b * half_b - a * (dot(origin, origin) - 1.0);
    positive((positive(discriminant)?.sqrt() - half_b) / a)
}

/// The circle has a gap on its right.
fn bounce(ray: Ray) -> Option<Ray> {
    let (t, (dx, dy)) = (exit(ray)?, ray.direction);
    let origin = (ray.origin.0 + t * dx, ray.origin.1 + t * dy);
    positive(0.9 - origin.0)?;
    let push = 2.0 * dot(ray.direction, origin);
    Some(Ray { origin, direction: (dx - push * origin.0, dy - push * origin.1) })
}

fn height_after_bounces(mut ray: Ray, bounces: &mut u32) -> Option<f32> {
    for _ in 0..4 {
        ray = bounce(ray)?;
        *bounces += 1;
    }
    Some(bounce(ray)?.origin.1)
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    let ray = Ray { origin: (floats[0], floats[1]), direction: (floats[2], floats[3]) };
    if let Some(height) = height_after_bounces(ray, &mut out[0]) {
        out[1] = height.to_bits();
    }
    if let Some(t) = exit(ray) {
        out[2] = t.to_bits();
    }
}
