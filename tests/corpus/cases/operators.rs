//! The arithmetic operator traits, with several right sides and a scalar on the left: a Julia set.

use core::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

#[derive(Clone, Copy)]
struct Complex {
    re: f32,
    im: f32,
}

impl Add for Complex {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Complex { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Neg for Complex {
    type Output = Self;
    fn neg(self) -> Self::Output {
        Complex { re: -self.re, im: -self.im }
    }
}

impl Sub<&Complex> for Complex {
    type Output = Complex;
    fn sub(self, other: &Complex) -> Complex {
        Complex { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Self;
    fn mul(self, b: Self) -> Self {
        Complex { re: self.re * b.re - self.im * b.im, im: self.re * b.im + self.im * b.re }
    }
}

impl Mul<Complex> for f32 {
    type Output = Complex;
    fn mul(self, z: Complex) -> Complex {
        Complex { re: self * z.re, im: self * z.im }
    }
}

impl Div<f32> for Complex {
    type Output = Self;
    fn div(self, by: f32) -> Self {
        Complex { re: self.re / by, im: self.im / by }
    }
}

impl AddAssign for Complex {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    let c = Complex { re: floats[0], im: floats[1] };
    let mut z = Complex { re: floats[2], im: floats[3] };
    let mut orbit = -c;
    while out[0] < 20 && z.re.abs() < 2.0 && z.im.abs() < 2.0 {
        z = z * z + 0.75 * c;
        orbit += z / 3.0 - &c;
        out[0] += 1;
    }
    (out[1], out[2]) = (orbit.re.to_bits(), orbit.im.to_bits());
}
