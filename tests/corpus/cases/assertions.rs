//! Assertions that hold, and macros that diverge in arms that are never taken.

fn sector(hue: f32) -> u32 {
    debug_assert!((0.0..1.0).contains(&hue), "the hue {hue} is not in a turn");
    (hue * 3.0) as u32
}

fn colour(hue: f32) -> (f32, f32, f32) {
    let rising = (hue * 3.0).fract();
    match sector(hue) {
        0 => (1.0 - rising, rising, 0.0),
        1 => (0.0, 1.0 - rising, rising),
        2 => (rising, 0.0, 1.0 - rising),
        other => unreachable!("there is no sector {other}"),
    }
}

fn first_at_least(values: &[i32], bound: i32) -> usize {
    let mut i = 0;
    while i < values.len() {
        if values[i] >= bound {
            return i;
        }
        i += 1;
    }
    panic!("none of {} values reaches {}", values.len(), bound)
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    assert!(out.len() >= 4);
    assert_eq!(ints.len(), floats.len(), "the rows differ in length");
    let (r, g, b) = colour(floats[0].abs() * 0.99);
    debug_assert_ne!(r + g + b, 0.0);
    (out[0], out[1], out[2]) = (r.to_bits(), g.to_bits(), b.to_bits());

    let at = first_at_least(ints, ints[9]);
    debug_assert_eq!(at.min(9), at);
    out[3] = if at < 10 { at as u32 } else { unreachable!() };
}
