use peers::Buffer;
use rayon::prelude::*;

const STEPS: i32 = 10000;

#[unsafe(no_mangle)]
extern "C" fn mandelbrot(mut image: Buffer<i16>, width: i32, height: i32) {
    image.par_chunks_mut(width as usize).with_max_len(1).enumerate().for_each(|(y, row)| {
        let ci = 2.0 * y as f32 / height as f32 - 1.0;
        for (x, pixel) in row.iter_mut().enumerate() {
            let cr = 2.0 * x as f32 / width as f32 - 1.5;
            let (mut re, mut im) = (0.0f32, 0.0f32);
            let mut n = 0;
            while n < STEPS && re * re + im * im <= 4.0 {
                (re, im) = (re * re - im * im + cr, 2.0 * re * im + ci);
                n += 1;
            }
            *pixel = (255 * n / STEPS) as i16;
        }
    });
}
