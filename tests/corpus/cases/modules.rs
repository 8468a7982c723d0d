//! Modules in line: nesting, `self` and `super`, visibility, and one name in several of them.

mod colour {
    pub const LEVELS: f32 = 255.0;

    pub mod srgb {
        pub fn encode(linear: f32) -> u32 {
            super::quantise(self::gamma(linear))
        }

        fn gamma(linear: f32) -> f32 {
            linear.sqrt()
        }
    }

    pub mod linear {
        pub fn encode(linear: f32) -> u32 {
            super::quantise(linear)
        }
    }

    fn quantise(level: f32) -> u32 {
        (super::saturate(level) * LEVELS + 0.5) as u32
    }
}

mod pixel {
    const LEVELS: u32 = 256;

    pub(crate) struct Rgb {
        pub(crate) channels: [u32; 3],
    }

    pub(super) fn encode(pixel: &Rgb) -> u32 {
        (pixel.channels[0] * LEVELS + pixel.channels[1]) * LEVELS + pixel.channels[2]
    }
}

fn saturate(x: f32) -> f32 {
    x.clamp(0.0, 1.0)
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    out[0] = colour::srgb::encode(floats[0].abs());
    out[1] = colour::linear::encode(floats[1] * 1.5);
    out[2] = self::colour::srgb::encode(floats[2] * floats[2]);
    out[3] = pixel::encode(&pixel::Rgb { channels: [out[0], out[1], out[2]] });
    out[4] = (floats[3] * colour::LEVELS).to_bits();
}
