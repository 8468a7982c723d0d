//! Jump threading: where a branch decides a later test, goes straight to the code that the test chooses.
//!
//! ```text
//! loop {                                                      while i < n {
//!     let (some, t) = if i < n { (true, v[i]) }                   sum += v[i];
//!                     else { (false, unspecified()) };   ──►      i += 1;
//!     if some { sum += t; i += 1; } else { break; }           }
//! }
//! ```
//!
//! That is an `Option` which is made and then taken apart. Its payload is now used where it is made,
//! with all that is known there. The later test is that of a branch, or that of a loop.

mod arm;
mod branches;
mod exits;

use trilby_ir::Function;

pub(crate) fn run(function: &mut Function) {
    branches::thread(function);
    exits::thread(function);
}
