//! The methods of `Option` that change it or borrow from it: a direct-mapped cache.

#[derive(Clone, Copy)]
struct Line {
    tag: i32,
    hits: u32,
}

struct Cache {
    lines: [Option<Line>; 4],
    victim: Option<Line>,
}

impl Cache {
    fn touch(&mut self, address: i32) {
        let (slot, tag) = (&mut self.lines[(address & 3) as usize], address >> 5);
        match slot.as_mut() {
            Some(line) if line.tag == tag => line.hits += 1,
            _ => self.victim = slot.replace(Line { tag, hits: 1 }),
        }
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let mut cache = Cache { lines: [None; 4], victim: None };
    let mut first_victim = None;
    for i in 0..10 {
        cache.touch(ints[i]);
        if let Some(line) = cache.victim.take() {
            out[i] = line.hits;
            first_victim.get_or_insert(line).hits += 10;
        }
    }
    cache.lines[0].get_or_insert_with(|| Line { tag: ints[10], hits: 0 }).hits += 100;
    for i in 0..4 {
        out[10 + i] = cache.lines[i].as_ref().map_or(0, |line| line.hits);
    }
    out[14] = first_victim.map_or(0, |line| line.hits);
}
