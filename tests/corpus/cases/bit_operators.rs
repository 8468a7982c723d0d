//! The operator traits for bits: a bitboard of 4x4 squares, and a flood fill.

use std::ops;

#[derive(Clone, Copy, PartialEq)]
struct Board(u16);

impl ops::BitAnd for Board {
    type Output = Board;
    fn bitand(self, other: Board) -> Board {
        Board(self.0 & other.0)
    }
}

impl ops::BitOrAssign for Board {
    fn bitor_assign(&mut self, other: Board) {
        self.0 |= other.0;
    }
}

impl ops::Not for Board {
    type Output = Board;
    fn not(self) -> Board {
        Board(!self.0)
    }
}

impl ops::Shl<u32> for Board {
    type Output = Board;
    fn shl(self, count: u32) -> Board {
        Board(self.0 << count)
    }
}

impl ops::Shr<u32> for Board {
    type Output = Board;
    fn shr(self, count: u32) -> Board {
        Board(self.0 >> count)
    }
}

const LEFT_EDGE: Board = Board(0x1111);

fn flood(mut wet: Board, walls: Board) -> Board {
    loop {
        let before = wet;
        wet |= (wet << 4) & !walls;
        wet |= (wet >> 4) & !walls;
        wet |= (wet << 1) & !LEFT_EDGE & !walls;
        wet |= ((wet & !LEFT_EDGE) >> 1) & !walls;
        if wet == before {
            return wet;
        }
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let walls = Board((floats[0] * 30000.0) as i32 as u16);
    out[0] = flood(Board(1) << (ints[0] & 15) as u32, walls).0 as u32;
}
