//! Least and greatest elements. Of equal ones, `min` gives the first and `max` the last.

#[derive(Clone, Copy)]
struct Neighbour {
    index: usize,
    distance: f32,
}

fn argmax(logits: &[f32]) -> usize {
    let best = logits.iter().enumerate().max_by(|(_, a), (_, b)| a.partial_cmp(b).unwrap());
    best.map_or(0, |(index, _)| index)
}

fn nearest(points: &[f32], to: f32) -> Option<Neighbour> {
    points
        .iter()
        .enumerate()
        .map(|(index, point)| Neighbour { index, distance: (point - to).abs() })
        .min_by(|a, b| a.distance.total_cmp(&b.distance))
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let some = (ints[0] & 7) as usize;
    out[0] = *ints.iter().max().unwrap() as u32;
    out[1] = ints[..some].iter().copied().min().unwrap_or(i32::MAX) as u32;
    out[2] = (0..ints.len()).max_by_key(|&i| ints[i] / 10).unwrap() as u32;
    out[3] = *ints.iter().min_by_key(|x| x.abs() / 10).unwrap() as u32;
    out[4] = argmax(floats) as u32;
    if let Some(Neighbour { index, distance }) = nearest(&floats[..some], floats[15]) {
        (out[5], out[6]) = (index as u32, distance.to_bits());
    }
    out[7] = floats[..some].iter().copied().reduce(f32::min).unwrap_or(2.0).to_bits();
    out[8] = ints.iter().map(|x| (x / 20, -x)).max().map_or(0, |(_, x)| x) as u32;

    let bounds = (f32::INFINITY, f32::NEG_INFINITY);
    let (low, high) = floats.iter().fold(bounds, |(low, high), &x| (low.min(x), high.max(x)));
    out[9] = (high - low).to_bits();
}
