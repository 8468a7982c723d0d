//! Enums without payloads: discriminants, `as`, methods and tables of them. A turtle walks.

#[derive(Clone, Copy, Default, PartialEq)]
enum Heading {
    North,
    #[default]
    East,
    South,
    West,
}

#[derive(Clone, Copy)]
#[repr(i8)]
enum Turn {
    Left = -1,
    Ahead,
    Right,
    About = 1 << 1,
}

const TURNS: [Turn; 4] = [Turn::Ahead, Turn::Left, Turn::About, Turn::Right];

impl Heading {
    const ALL: [Heading; 4] = [Self::North, Self::East, Self::South, Self::West];

    fn after(self, turn: Turn) -> Self {
        Self::ALL[(self as i32 + turn as i32).rem_euclid(4) as usize]
    }

    fn step(self) -> (i32, i32) {
        use Heading::*;
        match self {
            North => (0, 1),
            East => (1, 0),
            South => (0, -1),
            West => (-1, 0),
        }
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let (mut x, mut y, mut heading) = (0, 0, Heading::default());
    for i in 0..8 {
        heading = heading.after(TURNS[(ints[i] & 3) as usize]);
        let (dx, dy) = heading.step();
        (x, y) = (x + dx * ints[i + 8], y + dy * ints[i + 8]);
        out[heading as usize] += 1;
    }
    (out[4], out[5]) = (x as u32, y as u32);
    out[6] = (heading == Heading::North) as u32;
    out[7] = TURNS[(ints[0] & 3) as usize] as u8 as u32;
}
