//! Labelled blocks and loops, with values, among patterns and iterators: searches and a hash table.

const SLOTS: usize = 8;

fn pair_with_sum(values: &[i32], sum: i32) -> Option<(usize, usize)> {
    let mut found = None;
    'first: for (i, a) in values.iter().enumerate() {
        for (j, b) in values[..i].iter().enumerate() {
            match a + b {
                total if total == sum => {
                    found = Some((i, j));
                    break 'first;
                }
                70.. => continue 'first,
                _ => {}
            }
        }
    }
    found
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    out[0] = 'code: {
        let Some((i, j)) = pair_with_sum(&ints[1..], ints[0]) else { break 'code 0 };
        if i == j + 1 {
            break 'code 1;
        }
        (16 * i + j) as u32
    };

    let mut table = [None; SLOTS];
    'keys: for &key in &ints[..10] {
        let (mut slot, mut probes) = ((key & 7) as usize, 0);
        let free = 'probe: loop {
            match table[slot] {
                None => break 'probe slot,
                Some(held) if held == key => continue 'keys,
                Some(_) if probes == 4 => break 'keys,
                Some(_) => (slot, probes) = ((slot + 1) % SLOTS, probes + 1),
            }
        };
        table[free] = Some(key);
        out[1 + free] = probes + 1;
    }
}
