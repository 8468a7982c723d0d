//! What the passes found and did, in words for the author of a kernel.

mod buffers;
mod checks;
mod remark;
mod shares;
mod views;

use trilby_ir::Kernel;

pub use self::remark::Remarks;
pub use self::shares::{Share, shares};
pub use self::views::{View, Views};
use crate::runner::{Insight, Pass};

/// Gathers what the [stages](crate::Compiled::stages) of a kernel show.
#[derive(Default)]
pub struct Findings {
    /// Where each view comes from.
    pub views: Views,
    /// What is done to each buffer.
    pub buffers: Remarks,
    checks: checks::History,
}

impl Findings {
    /// Takes in `kernel` as `pass` has left it.
    pub fn observe(&mut self, pass: &Pass, kernel: &Kernel) {
        let mut reason = "nothing needs what it guards";
        match pass.shows {
            Some(Insight::Views) => self.views = Views::of(&kernel.function),
            Some(Insight::Buffers) => self.buffers = buffers::remarks(kernel),
            Some(Insight::Removal(own)) => reason = own,
            None => {}
        }
        self.checks.observe(pass.name, reason, &kernel.function);
    }

    /// What became of each check, given the kernel after the last pass, and that after `prove`.
    pub fn checks(&self, last: &Kernel, launched: Option<&Kernel>) -> Remarks {
        self.checks.remarks(&last.function, launched.map(|kernel| &kernel.function))
    }
}
