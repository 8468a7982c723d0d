//! `use` with groups, `self`, globs, `as` and `pub use`, and what shadows what.

mod activations {
    pub use self::piecewise::{leaky_relu as leaky, relu};

    pub const SLOPE: f32 = 0.125;

    pub fn softsign(x: f32) -> f32 {
        x / (1.0 + x.abs())
    }

    pub mod piecewise {
        use super::*;

        pub fn relu(x: f32) -> f32 {
            if x > 0.0 { x } else { 0.0 }
        }

        pub fn leaky_relu(x: f32) -> f32 {
            if x > 0.0 { x } else { SLOPE * x }
        }

        pub fn hard_tanh(x: f32) -> f32 {
            x.clamp(-1.0, 1.0)
        }
    }
}

mod quantisation {
    pub const SCALE: f32 = 127.0;
    pub const ZERO_POINT: i32 = 3;

    pub fn quantise(x: f32) -> i32 {
        (x * SCALE).round() as i32 + ZERO_POINT
    }
}

use activations::piecewise::{self, hard_tanh as clip};
use activations::{leaky, relu, softsign};
use quantisation::*;

/// An item hides the one that a glob brings.
const SCALE: f32 = 4.0;

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = relu(floats[0]).to_bits();
    out[1] = (leaky(floats[1]) + piecewise::leaky_relu(floats[2])).to_bits();
    out[2] = (quantise(clip(floats[3] * SCALE)) - ZERO_POINT) as u32;
    out[3] = softsign(floats[4]).to_bits();
    out[4] = {
        use activations::softsign as relu;
        relu(floats[5]).to_bits()
    };
}
