use peers::Buffer;
use rayon::prelude::*;

const SPAN: usize = 1 << 20;

#[unsafe(no_mangle)]
extern "C" fn histogram(bytes: Buffer<u8>, mut counts: Buffer<i32>, _n: i32) {
    let count = |span: &[u8]| {
        let mut bins = [0; 256];
        for &byte in span {
            bins[usize::from(byte)] += 1;
        }
        bins
    };
    for bins in bytes.par_chunks(SPAN).map(count).collect::<Vec<_>>() {
        for (count, bin) in counts.iter_mut().zip(bins) {
            *count += bin;
        }
    }
}
