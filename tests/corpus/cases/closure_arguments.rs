//! Closures and functions given to generic helpers as `Fn`, `FnMut` and `FnOnce`: solvers.

fn bisect(f: impl Fn(f32) -> f32, mut low: f32, mut high: f32) -> f32 {
    while high - low > 0.01 {
        let middle = 0.5 * (low + high);
        if f(middle) < 0.0 { low = middle } else { high = middle }
    }
    low
}

fn midpoint_step<F>(slope: &F, t: f32, y: f32, dt: f32) -> f32
where
    F: Fn(f32, f32) -> f32,
{
    y + dt * slope(t + 0.5 * dt, y + 0.5 * dt * slope(t, y))
}

fn integrate<F: Fn(f32, f32) -> f32>(slope: F, mut y: f32, mut observe: impl FnMut(f32)) -> f32 {
    for step in 0..6 {
        y = midpoint_step(&slope, step as f32 * 0.25, y, 0.25);
        observe(y);
    }
    y
}

fn either<T>(condition: bool, yes: impl FnOnce() -> T, no: impl FnOnce() -> T) -> T {
    if condition { yes() } else { no() }
}

fn cubic(x: f32) -> f32 {
    x * x * x - x - 1.0
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let target = floats[0].abs();
    out[0] = bisect(|x| x * x - target, 0.0, 1.0 + target).to_bits();
    out[1] = bisect(cubic, floats[1], 2.0).to_bits();

    let (mut peak, mut positives) = (f32::MIN, 0);
    let end = integrate(
        |t, y| floats[2] * y + floats[3] * t,
        floats[4],
        |y| {
            peak = peak.max(y);
            positives += (y > 0.0) as u32;
        },
    );
    (out[2], out[3], out[4]) = (end.to_bits(), peak.to_bits(), positives);
    out[5] = either(ints[0] & 3 != 0, || 1000 / (ints[0] & 3), || ints[1]) as u32;
}
