//! `From` and `Into`, chosen by the types round them: pixel formats.

#[derive(Clone, Copy)]
struct Rgb {
    r: u8,
    g: u8,
    b: u8,
}

struct Grey {
    level: f32,
}

impl From<u32> for Rgb {
    fn from(word: u32) -> Self {
        Rgb { r: (word >> 16) as u8, g: (word >> 8) as u8, b: word as u8 }
    }
}

impl From<Grey> for Rgb {
    fn from(grey: Grey) -> Self {
        let level = (grey.level * 255.0) as u8;
        Rgb { r: level, g: level, b: level }
    }
}

impl From<Rgb> for u32 {
    fn from(pixel: Rgb) -> u32 {
        (u32::from(pixel.r) << 16) | (u32::from(pixel.g) << 8) | u32::from(pixel.b)
    }
}

impl From<Rgb> for Grey {
    fn from(Rgb { r, g, b }: Rgb) -> Self {
        let (r, g, b): (f32, f32, f32) = (r.into(), g.into(), b.into());
        Grey { level: (0.299 * r + 0.587 * g + 0.114 * b) / 255.0 }
    }
}

fn invert<P: Into<Rgb>>(pixel: P) -> Rgb {
    let Rgb { r, g, b } = pixel.into();
    Rgb { r: !r, g: !g, b: !b }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let pixel = Rgb::from(floats[0].to_bits());
    let grey: Grey = pixel.into();
    out[0] = grey.level.to_bits();
    out[1] = invert(grey).into();
    out[2] = invert(pixel).into();
    out[3] = u32::from(invert(ints[0] as u32));
    out[4] = Rgb::from(Grey { level: floats[1] * 2.0 }).g.into();
    out[5] = u32::from(ints[1] > 0) ^ (i64::from(ints[2]) >> 40) as u32;
}
