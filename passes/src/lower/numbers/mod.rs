//! Reduces arithmetic to that of the core.

use trilby_ir::Kernel;

use super::Target;

/// `kernel` is in the core in all but its arithmetic.
pub(super) fn lower(_kernel: &mut Kernel, _target: &Target) {}
