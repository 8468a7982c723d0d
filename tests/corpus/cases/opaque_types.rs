//! A type's own members beside those of a trait, where an `impl Trait` or an associated type stands for it.

trait Shape {
    const SIDES: i32;
    fn area(&self) -> i32;
}

#[derive(Clone, Copy)]
struct Square(i32);

impl Square {
    const SIDES: i32 = 1;

    fn area(&self) -> i32 {
        self.0 + 1000
    }
}

impl Shape for Square {
    const SIDES: i32 = 4;

    fn area(&self) -> i32 {
        self.area() * self.0
    }
}

/// Its `Next` has no end.
trait Solid {
    type Face: Shape;
    type Next: Solid;
    fn face(&self) -> Self::Face;

    fn surface(&self) -> i32 {
        6 * self.face().area()
    }
}

trait Root: Copy {
    fn sqrt(self) -> f32;
}

impl Root for f32 {
    fn sqrt(self) -> f32 {
        0.5 * self
    }
}

trait Scene {
    type Part: Solid;
    type Number: Root + Send + Default;
    fn part(&self) -> Self::Part;
    fn number(&self) -> Self::Number;
}

impl Scene for (i32, f32) {
    type Part = Extruded<()>;
    type Number = f32;

    fn part(&self) -> Extruded<()> {
        Extruded((), self.0)
    }

    fn number(&self) -> f32 {
        self.1
    }
}

struct Extruded<T>(T, i32);

impl<T> Solid for Extruded<T> {
    type Face = Square;
    type Next = Extruded<Self>;

    fn face(&self) -> Square {
        Square(Square(self.1).area())
    }
}

fn shape(side: i32) -> impl Shape {
    Square(Square(side).area())
}

fn both<S: Solid>(solid: &S, square: Square) -> i32 {
    solid.face().area() + 3 * square.area() + S::Face::SIDES + 10 * Square::SIDES
}

fn two_steps_away(scene: impl Scene) -> f32 {
    scene.part().face().area() as f32 + scene.number().sqrt()
}

struct Disc(i32);

impl Disc {
    fn area(&self) -> i32 {
        3 * self.0 * self.0
    }
}

fn of_another_type(solid: &impl Solid, radius: i32) -> i32 {
    solid.face().area() + Disc(radius).area()
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let solid = Extruded(ints[1], ints[2]);
    out[0] = Shape::area(&shape(ints[0])) as u32;
    out[1] = Square::area(&Square(ints[0])) as u32;
    out[2] = (both(&solid, Square(ints[3])) + solid.0) as u32;
    out[3] = of_another_type(&solid, ints[4]) as u32;
    out[4] = solid.surface() as u32;
    out[5] = two_steps_away((ints[5], floats[0])).to_bits();
    out[6] = Disc(ints[6]).area() as u32;
}
