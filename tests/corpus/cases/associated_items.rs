//! Associated constants, types and functions of a trait: one dot product over two semirings.

trait Semiring {
    type Value: Copy;
    const ZERO: Self::Value;
    const TERMS: usize = 4;

    fn lift(x: i32) -> Self::Value;
    fn add(a: Self::Value, b: Self::Value) -> Self::Value;
    fn mul(a: Self::Value, b: Self::Value) -> Self::Value;
}

struct Real;
struct MinPlus;

impl Semiring for Real {
    type Value = f32;
    const ZERO: f32 = 0.0;

    fn lift(x: i32) -> f32 {
        x as f32 / 7.0
    }

    fn add(a: f32, b: f32) -> f32 {
        a + b
    }

    fn mul(a: f32, b: f32) -> f32 {
        a * b
    }
}

impl Semiring for MinPlus {
    type Value = u32;
    const ZERO: Self::Value = u32::MAX;
    const TERMS: usize = 8;

    fn lift(x: i32) -> Self::Value {
        if x < -20 { Self::ZERO } else { (x + 20) as u32 }
    }

    fn add(a: u32, b: u32) -> u32 {
        a.min(b)
    }

    fn mul(a: u32, b: u32) -> u32 {
        a.saturating_add(b)
    }
}

fn dot<S: Semiring>(a: &[i32], b: &[i32]) -> S::Value {
    let mut sum = S::ZERO;
    for i in 0..S::TERMS {
        sum = S::add(sum, S::mul(S::lift(a[i]), S::lift(b[i])));
    }
    sum
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    out[0] = dot::<Real>(&ints[..8], &ints[8..]).to_bits();
    out[1] = dot::<MinPlus>(&ints[..8], &ints[8..]);
    let lifted: <MinPlus as Semiring>::Value = <MinPlus as Semiring>::lift(ints[0]);
    out[2] = lifted;
}
