//! Structs that hold slices: a strided tile, and a writer with a cursor.

#[derive(Clone, Copy)]
struct Tile<'a> {
    values: &'a [f32],
    stride: usize,
}

impl<'a> Tile<'a> {
    fn row(&self, y: usize) -> &'a [f32] {
        &self.values[y * self.stride..][..2]
    }

    fn starting_at(&self, x: usize, y: usize) -> Tile<'a> {
        Tile { values: &self.values[y * self.stride + x..], ..*self }
    }

    fn determinant(self) -> f32 {
        self.row(0)[0] * self.row(1)[1] - self.row(0)[1] * self.row(1)[0]
    }
}

struct Writer<'a> {
    words: &'a mut [u32],
    written: usize,
}

impl Writer<'_> {
    fn push(&mut self, word: u32) {
        self.words[self.written] = word;
        self.written += 1;
    }
}

pub fn run(_: &[i32], floats: &[f32], out: &mut [u32]) {
    let whole = Tile { values: floats, stride: 4 };
    let mut writer = Writer { words: &mut out[1..], written: 0 };
    for corner in 0..9 {
        let minor = whole.starting_at(corner % 3, corner / 3).determinant();
        if minor > 0.0 {
            writer.push(minor.to_bits());
        }
    }
    out[0] = writer.written as u32;
}
