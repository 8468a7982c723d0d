//! What an expression takes from its surroundings: the loop that it leaves, its type, and what it captures.

fn wide<const N: u64>() -> u64 {
    N
}

#[repr(usize)]
enum Level {
    Low = LOW,
    High,
}

const LOW: usize = 4;

struct Inverse(i32);

impl PartialEq for Inverse {
    fn eq(&self, other: &Inverse) -> bool {
        12 / self.0 == 12 / other.0
    }
}

#[derive(PartialEq)]
struct Checked {
    is_valid: bool,
    inverse: Inverse,
}

mod shapes {
    pub struct Pair(pub i32, pub i32);
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    for x in &ints[..{
        let mut end = 0;
        while end < 16 {
            if ints[end] > 30 {
                break;
            }
            end += 1;
        }
        end
    }] {
        if *x < -45 {
            break;
        }
        out[0] = out[0].wrapping_add(*x as u32);
    }

    out[1] = (wide::<{ 1 << 40 }>() >> 32) as u32;
    out[2] = (wide::<{ 1_000_000 * 5_000 }>() / 1000) as u32;
    out[3] = [0u8; !0 >> (usize::BITS - 2)].len() as u32;
    out[4] =
        (if ints[0] > 0 { Level::High } else { Level::Low }) as u32 + (&[1u32, 2] as &[u32])[1];

    let mut rest = ints;
    let head = (0..2).map(|at| rest[at]);
    rest = &rest[2..];
    out[5] = (head.sum::<i32>() * 100 + rest[0]) as u32;

    let (mut first, mut second) = (ints[1], ints[2]);
    let mut chosen = &mut first;
    let mut raise = || *chosen += 5;
    chosen = &mut second;
    raise();
    *chosen += 1;
    out[6] = (first * 100 + second) as u32;

    let mut advance = |by: usize| (0..by).for_each(|_| rest = &rest[1..]);
    advance(1);
    advance(2);
    out[7] = rest[0] as u32;

    let [invalid, valid] = [0, 3].map(|it| Checked { is_valid: it != 0, inverse: Inverse(it) });
    out[8] = u32::from(invalid == valid);

    let mut far = 0u64..1 << 40;
    out[9] = (far.nth((3 << 34) + (ints[3] & 7) as usize).unwrap() >> 2) as u32;
    out[10] = far.next().unwrap() as u32;

    let (low, high);
    shapes::Pair(low, high) = shapes::Pair(ints[4], ints[5]);
    out[11] = (low - high) as u32;
}
