//! The list of passes, and what running it gives.

use std::sync::OnceLock;

use trilby_ir::{Diagnostic, Function, Kernel, limits, verify};

use crate::RangeKernel;
use crate::analysis::bounds::UnprovedChecks;
use crate::analysis::footprint::Footprint;
use crate::analysis::usage::Usage;
use crate::transform::{
    barriers, bounds, checks, fold, hoist, inline, lifetimes, number, promote, prune, scalars,
    select, unroll, views,
};

/// One step of the compiler. It takes any valid kernel that the steps before it have seen.
pub struct Pass {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it does, in one line.
    pub description: &'static str,
    action: Action,
    pub(crate) shows: Option<Insight>,
}

/// What an explanation learns from the kernel as a pass leaves it.
#[derive(Clone, Copy)]
pub(crate) enum Insight {
    /// Where each view comes from.
    Views,
    /// What is done to each buffer.
    Buffers,
    /// That the checks which have gone went for this reason.
    Removal(&'static str),
}

enum Action {
    /// May refuse the kernel, and changes nothing.
    Judge(fn(&Kernel) -> Result<(), Diagnostic>),
    /// Changes the code, or refuses it past a limit.
    Expand(fn(&mut Function) -> Result<(), Diagnostic>),
    /// The same, and adds to the kernel's table of calls.
    Inline(fn(&mut Kernel) -> Result<(), Diagnostic>),
    /// Changes the code.
    Rewrite(fn(&mut Function)),
    /// Finds the [`Usage`]. It comes before any optimisation, so that what a launch must supply
    /// follows from the source alone.
    Infer,
}

const fn pass(name: &'static str, action: Action, description: &'static str) -> Pass {
    Pass { name, description, action, shows: None }
}

impl Pass {
    const fn showing(self, insight: Insight) -> Pass {
        Pass { shows: Some(insight), ..self }
    }
}

/// Every pass, in order.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    pass("lifetimes", Action::Judge(lifetimes::run), "refuse a view that outlives its private array"),
    pass("inline", Action::Inline(inline::run), "replace each call by the helper's body")
        .showing(Insight::Views),
    pass("views", Action::Expand(views::run), "track views and proxies to their origins, and use accessors"),
    pass("access", Action::Infer, "infer which buffers are read and which are written")
        .showing(Insight::Buffers),
    pass("checks", Action::Rewrite(checks::run), "check each index, divisor and step"),
    pass("scalars", Action::Expand(scalars::run), "split vectors, structs and arrays into scalars"),
    pass("fold", Action::Rewrite(fold::run), "work out constants, identities and certain branches")
        .showing(Insight::Removal("constants decide it")),
    pass("unroll", Action::Rewrite(unroll::run), "write out short loops with constant bounds")
        .showing(Insight::Removal("constants decide it once the loop is written out")),
    pass("promote", Action::Expand(promote::run), "keep private arrays with constant indices in values"),
    pass("select", Action::Rewrite(select::run), "turn short branches into selects"),
    pass("hoist", Action::Rewrite(hoist::run), "move what does not change out of loops"),
    pass("number", Action::Rewrite(number::run), "do each operation, check and load only once")
        .showing(Insight::Removal("an earlier check is the same")),
    pass("bounds", Action::Rewrite(bounds::run), "remove the checks that always hold")
        .showing(Insight::Removal("it holds in every launch")),
    pass("prune", Action::Rewrite(prune::run), "remove what nothing needs"),
    pass("barriers", Action::Judge(barriers::run), "refuse a barrier or a subgroup operation that only some can reach"),
];

/// A kernel that has been through every pass, so that each of its accesses is checked or proved.
#[derive(Debug)]
pub struct Compiled {
    source: Kernel,
    kernel: Kernel,
    usage: Usage,
    footprint: OnceLock<Footprint>,
    range: Option<RangeKernel>,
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

    /// The same, with only the checks that are in `unproved`.
    pub fn variant(&self, unproved: &UnprovedChecks) -> Kernel {
        let mut kernel = self.kernel.clone();
        unproved.remove_others(&mut kernel.function);
        // Checks may have been all that kept a branch from becoming a select.
        select::run(&mut kernel.function);
        kernel
    }

    /// What it does with its buffers and its work-group.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// Which elements of them a work-item reaches.
    pub fn footprint(&self) -> &Footprint {
        self.footprint.get_or_init(|| limits::with_deep_stack(|| Footprint::of(&self.kernel)))
    }

    /// How to find its range, if it is made of `#[parallel]` loops.
    pub fn range(&self) -> Option<&RangeKernel> {
        self.range.as_ref()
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
        let (mut kernel, mut usage) = (source.clone(), Usage::default());
        for pass in PASSES {
            match pass.action {
                Action::Judge(judge) => {
                    judge(&kernel).map_err(|error| kernel.calls.label(error))?
                }
                Action::Inline(inline) => inline(&mut kernel)?,
                Action::Expand(expand) => {
                    expand(&mut kernel.function).map_err(|error| kernel.calls.label(error))?
                }
                Action::Rewrite(rewrite) => rewrite(&mut kernel.function),
                Action::Infer => usage = Usage::of(&kernel),
            }
            if !matches!(pass.action, Action::Judge(_) | Action::Infer) {
                verify(&kernel).map_err(|error| {
                    kernel
                        .calls
                        .label(error)
                        .with_help(format!("this was found after the `{}` pass", pass.name))
                })?;
            }
            observe(pass, &kernel);
        }
        let range = RangeKernel::of(&kernel).map_err(|error| kernel.calls.label(error))?;
        Ok(Compiled { source, kernel, usage, footprint: OnceLock::new(), range })
    })
}
