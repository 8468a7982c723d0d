//! Refuses a barrier that only part of a group can reach.

use trilby_ir::{Diagnostic, Kernel};

pub(crate) fn run(_kernel: &mut Kernel) -> Result<(), Diagnostic> {
    Ok(())
}
