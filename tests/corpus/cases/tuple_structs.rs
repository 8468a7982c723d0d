//! Tuple structs and unit structs: fixed-point numbers, and a line drawn with them.

/// A number with 8 bits after the point.
#[derive(Clone, Copy)]
struct Fixed(i32);

#[derive(Clone, Copy)]
struct Point(Fixed, Fixed);

struct Nearest;

impl Fixed {
    const HALF: Fixed = Fixed(128);

    fn whole(n: i32) -> Self {
        Self(n << 8)
    }

    fn lerp(self, Fixed(to): Fixed, t: Fixed) -> Fixed {
        Fixed(self.0 + (((to - self.0) * t.0) >> 8))
    }
}

impl Nearest {
    fn pixel(&self, Point(Fixed(x), y): Point) -> (i32, i32) {
        ((x + Fixed::HALF.0) >> 8, (y.0 + Fixed::HALF.0) >> 8)
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let from = Point(Fixed::whole(ints[0]), Fixed::whole(ints[1]));
    let mut to = Point(Fixed::whole(ints[2]), Fixed::whole(ints[3]));
    to.1.0 += ints[4];
    let sampler = Nearest;
    for i in 0..8 {
        let t = Fixed(32 * i as i32);
        let (x, y) = sampler.pixel(Point(from.0.lerp(to.0, t), from.1.lerp(to.1, t)));
        (out[2 * i], out[2 * i + 1]) = (x as u32, y as u32);
    }
}
