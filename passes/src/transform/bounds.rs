//! Removes the checks that hold in every launch.

use trilby_ir::Function;

use crate::analysis::bounds::Doubts;

pub(crate) fn run(function: &mut Function) {
    Doubts::of(function, None).remove_others(function);
    super::fold::run(function);
}
