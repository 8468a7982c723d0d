//! Literals, constants, ranges, `|`, `@` and guards, in matches that have no `_` where none is needed.

const TAB: u8 = 9;

mod limits {
    pub const COLD: i32 = -20;
    pub const WARM: i32 = 15;
}

fn class(byte: u8) -> u32 {
    match byte {
        TAB | b' ' | b'\n' => 1,
        digit @ b'0'..=b'9' => 100 + (digit - b'0') as u32,
        letter @ (b'a'..=b'f' | b'A'..=b'F') => 110 + ((letter | 32) - b'a') as u32,
        0..0x80 => 2,
        0x80..0xC0 => 3,
        0xC0..=u8::MAX => 4,
    }
}

fn comfort(degrees: i32, is_windy: bool) -> i32 {
    match (degrees, is_windy) {
        (..limits::COLD, _) | (limits::COLD..=-1, true) => -2,
        (cold @ limits::COLD..0, false) => cold,
        (0, _) => 0,
        (mild @ 1..=limits::WARM, windy) if mild % 2 == 0 || windy => mild * 2,
        (1.., true) => 1,
        (hot @ 1.., false) => 100 - hot,
    }
}

/// A guard is tried again for each alternative that matches.
fn first_large(pair: (i32, i32), tries: &mut u32) -> i32 {
    match pair {
        (x, 0..) | (_, x) if is_large(x, tries) => x,
        _ => 0,
    }
}

fn is_large(x: i32, tries: &mut u32) -> bool {
    *tries += 1;
    x > 10
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    for i in 0..8 {
        out[i] = class((ints[i] + 55) as u8) + 1000 * class(ints[i] as u8);
        out[8 + i] = comfort(ints[8 + i], floats[i] > 0.0) as u32;
    }
    out[16] = first_large((ints[0], ints[1]), &mut out[17]) as u32;
}
