//! Inherent `impl`s, with each kind of receiver: particles that bounce on a floor.

#[derive(Clone, Copy)]
struct Particle {
    height: f32,
    speed: f32,
    bounces: u32,
}

impl Particle {
    const GRAVITY: f32 = -9.81;
    const RESTING: Self = Self::new(0.0);

    const fn new(height: f32) -> Self {
        Self { height, speed: 0.0, bounces: 0 }
    }

    fn thrown(mut self, speed: f32) -> Self {
        self.speed = speed;
        self
    }

    fn energy(&self) -> f32 {
        0.5 * self.speed * self.speed - Self::GRAVITY * self.height
    }
}

impl Particle {
    fn step(&mut self, dt: f32) {
        self.speed += Particle::GRAVITY * dt;
        self.height += self.speed * dt;
        if self.height < 0.0 {
            self.bounce();
        }
    }

    fn bounce(&mut self) -> &mut Self {
        (self.height, self.speed) = (-self.height, -0.8 * self.speed);
        self.bounces += 1;
        self
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut particles = [Particle::new(floats[0].abs()).thrown(floats[1]), Particle::RESTING];
    let before = particles[0];
    for i in 0..12 {
        particles[(ints[i] & 1) as usize].step(0.125);
    }
    particles[1].bounce().step(0.25);
    out[0] = before.energy().to_bits();
    out[1] = Particle::energy(&particles[0]).to_bits();
    out[2] = particles[1].energy().to_bits();
    out[3] = particles[0].bounces * 100 + particles[1].bounces;
}
