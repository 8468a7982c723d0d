//! Bounds-check elimination: removes the checks that hold in every launch.
//!
//! ```text
//! for i in 0..v.len() {                                  for i in 0..v.len() {
//!     sum += v.get(check_index("v", i, v.len()));   ──►      sum += v.get(i);
//! }                                                      }
//! ```

use trilby_ir::Function;

use crate::analysis::bounds::UnprovedChecks;
use crate::analysis::integers::Words;

pub(crate) fn run(function: &mut Function) {
    UnprovedChecks::of(function, None).remove_others(function);
    super::fold::run(function);
    // A check may have been all that needed the high half of an index.
    super::words::narrow(function, &Words::default());
}
