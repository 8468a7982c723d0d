//! Default methods, overrides and a supertrait: signed distance fields.

trait Field {
    fn distance(&self, x: f32, y: f32) -> f32;

    fn contains(&self, x: f32, y: f32) -> bool {
        self.distance(x, y) < 0.0
    }
}

trait Marched: Field {
    /// The steps that a ray along x takes to reach the surface, up to 12.
    fn steps(&self, mut x: f32, y: f32) -> u32 {
        let mut steps = 0;
        while steps < 12 && self.distance(x, y) > 0.001 {
            x += self.distance(x, y);
            steps += 1;
        }
        steps
    }
}

struct Disc {
    radius: f32,
}

struct Wall {
    x: f32,
}

impl Field for Disc {
    fn distance(&self, x: f32, y: f32) -> f32 {
        (x * x + y * y).sqrt() - self.radius
    }
}

impl Field for Wall {
    fn distance(&self, x: f32, _: f32) -> f32 {
        (self.x - x).abs()
    }

    fn contains(&self, x: f32, _: f32) -> bool {
        x > self.x
    }
}

impl Marched for Disc {}
impl Marched for Wall {}

impl Disc {
    /// An inherent method is found before that of a trait.
    fn contains(&self, x: f32, y: f32) -> bool {
        x.abs().max(y.abs()) < self.radius
    }
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    let (disc, wall) = (Disc { radius: floats[0].abs() }, Wall { x: floats[1] });
    let (x, y) = (floats[2], floats[3]);
    out[0] = disc.contains(x, y) as u32;
    out[1] = Field::contains(&disc, x, y) as u32;
    out[2] = wall.contains(x, y) as u32;
    out[3] = disc.steps(-2.0, y);
    out[4] = wall.steps(x, y);
    out[5] = disc.distance(x, y).to_bits();
}
