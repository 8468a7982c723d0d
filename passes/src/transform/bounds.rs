//! Removes the checks that hold in every launch.

use trilby_ir::Function;

use crate::analysis::bounds::UnprovedChecks;

pub(crate) fn run(function: &mut Function) {
    UnprovedChecks::of(function, None).remove_others(function);
    super::fold::run(function);
}
