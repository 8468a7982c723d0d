//! Bounds-check elimination: removes the checks that hold in every launch.
//!
//! ```text
//! for i in 0..v.len() {                                  for i in 0..v.len() {
//!     sum += v.get(check_index("v", i, v.len()));   ──►      sum += v.get(i);
//! }                                                      }
//! ```

use trilby_ir::Function;

use crate::analysis::bounds::UnprovedChecks;

pub(crate) fn run(function: &mut Function) {
    UnprovedChecks::of(function, None).remove_others(function);
    super::fold::run(function);
}
