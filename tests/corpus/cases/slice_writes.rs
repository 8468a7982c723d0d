//! The methods of slices that change them, on a private array and on a buffer.

fn butterfly(values: &mut [u32]) {
    let (low, high) = values.split_at_mut(values.len() / 2);
    for (a, b) in low.iter_mut().zip(high) {
        (*a, *b) = (a.wrapping_add(*b), a.wrapping_sub(*b));
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let mut deck = [0; 8];
    deck.copy_from_slice(&ints[8..]);
    for i in (1..deck.len()).rev() {
        deck.swap(i, ints[i].unsigned_abs() as usize % (i + 1));
    }
    let cut = (ints[0] & 7) as usize;
    deck[cut..].reverse();
    deck.rotate_left(cut);
    deck[..cut / 2].fill(1);
    if let Some(card) = deck.get_mut(2 * cut) {
        *card *= 100;
    }
    for i in 0..deck.len() {
        out[i] = deck[i] as u32;
    }

    let (done, spare) = out.split_at_mut(8);
    spare[..cut].copy_from_slice(&done[8 - cut..]);
    butterfly(&mut spare[..8]);
    spare[8..12 + cut].fill(7);
    if let Some(last) = spare[8..8 + cut].last_mut() {
        *last += 1;
    }
    *spare.first_mut().unwrap() ^= 1;
    out[4..20].rotate_right(3);
}
