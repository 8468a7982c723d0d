//! Items inside functions and blocks, which may be used before they are declared.

const ROUNDS: u32 = 2;

fn mix(seed: u32) -> u32 {
    const ROUNDS: u32 = 5;
    const KEYS: [u32; 2] = [0x9E37_79B9, 0x85EB_CA6B];

    struct Halves {
        left: u32,
        right: u32,
    }

    let mut state = Halves { left: seed, right: !seed };
    for i in 0..ROUNDS {
        state = round(state, KEYS[(i % 2) as usize]);
    }
    return state.left ^ state.right;

    fn round(state: Halves, key: u32) -> Halves {
        let scrambled = state.right.wrapping_mul(key).rotate_left(ROUNDS);
        Halves { left: state.right, right: state.left ^ scrambled }
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    type Real = f64;

    fn round(x: Real) -> i32 {
        (x * 100.0).round() as i32
    }

    out[0] = mix(ints[0] as u32) >> ROUNDS;
    out[1] = round(floats[0] as Real) as u32;
    if ints[1] > 0 {
        const ROUNDS: u32 = 7;
        out[2] = ROUNDS;
    } else {
        out[2] = ROUNDS;
    }
}
