use peers::Buffer;
use rayon::prelude::*;

#[unsafe(no_mangle)]
extern "C" fn life(board: Buffer<u8>, mut next: Buffer<u8>, width: i32, height: i32) {
    let (board, width, height) = (&*board, width as usize, height as usize);
    let row = |y: usize| &board[y * width..][..width];
    next.par_chunks_mut(width).enumerate().for_each(|(y, out)| {
        let here = row(y);
        if y == 0 || y == height - 1 {
            return out.copy_from_slice(here);
        }
        (out[0], out[width - 1]) = (here[0], here[width - 1]);
        let blocks = row(y - 1).windows(3).zip(here.windows(3)).zip(row(y + 1).windows(3));
        for (cell, ((a, b), c)) in out[1..].iter_mut().zip(blocks) {
            let count = a[0] + a[1] + a[2] + b[0] + b[2] + c[0] + c[1] + c[2];
            *cell = u8::from((count == 3) | ((count == 2) & (b[1] == 1)));
        }
    });
}
