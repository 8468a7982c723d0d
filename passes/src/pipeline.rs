//! The list of passes, and what running it gives.

use trilby_ir::{Diagnostic, Kernel, limits, verify};

use crate::analysis::usage::Usage;
use crate::transform;

/// One step of the compiler. It takes any valid kernel that the steps before it have seen.
pub struct Pass {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it does, in one line.
    pub description: &'static str,
    run: fn(&mut Kernel) -> Result<(), Diagnostic>,
}

/// Every pass, in order.
pub const PASSES: &[Pass] = &[Pass {
    name: "inline",
    description: "replace each call by the helper's body",
    run: transform::inline::run,
}];

/// A kernel that has been through every pass, so that each of its accesses is checked or proved.
#[derive(Debug)]
pub struct Compiled {
    source: Kernel,
    kernel: Kernel,
    usage: Usage,
}

impl Compiled {
    /// The kernel before any pass.
    pub fn source(&self) -> &Kernel {
        &self.source
    }

    /// The kernel after the last pass.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// What it does with its buffers and its work-group.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }
}

/// Runs every pass.
pub fn compile(source: Kernel) -> Result<Compiled, Diagnostic> {
    compile_observed(source, |_, _| {})
}

/// Runs every pass, and shows `observe` the kernel after each.
pub fn compile_observed(
    source: Kernel,
    mut observe: impl FnMut(&'static Pass, &Kernel) + Send,
) -> Result<Compiled, Diagnostic> {
    limits::with_deep_stack(|| {
        verify(&source)?;
        let mut kernel = source.clone();
        for pass in PASSES {
            (pass.run)(&mut kernel)?;
            verify(&kernel).map_err(|error| {
                let help = format!("this was found after the `{}` pass", pass.name);
                error.with_help(help)
            })?;
            observe(pass, &kernel);
        }
        Ok(Compiled { usage: Usage::of(&kernel), source, kernel })
    })
}
