//! The policy that unrolls a tile's innermost loops, so that the accesses of neighbouring
//! iterations can be shared and vectorised.

use trilby_ir::Function;

use crate::transform::tidy;
use crate::transform::unroller::{Candidate, Unrolling, unroll};

/// The most iterations, and operations in all of them, of a loop that is unrolled whole.
const WHOLE: (usize, usize) = (32, 512);
/// For a longer loop: the factors to try, each with the most operations that a tile's iteration
/// may then have.
const FACTORS: [(usize, usize); 3] = [(8, 1024), (4, 2048), (2, 512)];

/// `items` is the size of the tile that will multiply the code.
pub(super) fn run(function: &mut Function, items: usize) {
    unroll(function, |&Candidate { trip_count, size, is_innermost, .. }| {
        is_innermost.then_some(())?;
        if trip_count <= WHOLE.0 && trip_count * size <= WHOLE.1 {
            return Some(Unrolling::Whole);
        }
        let fits = |&(factor, most): &(usize, usize)| (factor * size).saturating_mul(items) <= most;
        FACTORS.into_iter().find(fits).map(|(factor, _)| Unrolling::By(factor))
    });
    tidy(function);
}
