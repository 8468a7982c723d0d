//! The kernel between passes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use trilby_ir::limits::with_deep_stack;
use trilby_ir::print::{Listing, listing};
use trilby_passes::{Form, Pass, Stage};

use super::Inspection;
use crate::Kernel;

/// A kernel at one point of the compiler. It prints as source text.
#[derive(Clone)]
#[non_exhaustive]
pub struct Dump {
    /// The pass that has just run. The first dump is from before any.
    pub pass: Option<&'static Pass>,
    /// The text, with the source of each line.
    pub listing: Listing,
    /// The device whose launch added the pass, unless it is one of [`PASSES`](crate::PASSES).
    pub device: Option<String>,
    /// The position of the dump that the pass started from.
    pub follows: Option<usize>,
    /// Whether the text is in the language, so that it parses and runs. Lowering goes beyond that.
    pub is_source: bool,
    /// How long the pass took.
    pub time: Duration,
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.listing.fmt(f)
    }
}

impl Kernel {
    /// The kernel before any pass, and after each of [`PASSES`](crate::PASSES).
    pub fn dumps(&self) -> Vec<Dump> {
        Inspection::new(self, Vec::new(), Vec::new()).dumps()
    }
}

impl Inspection {
    /// The kernel before any pass, after each of [`PASSES`](crate::PASSES), and then for each device
    /// after each pass that its launch adds.
    pub fn dumps(&self) -> Vec<Dump> {
        with_deep_stack(|| {
            let (listing, (pass, device, follows, time)) =
                (listing(self.kernel.compiled().source()), Default::default());
            let mut dumps = vec![Dump { pass, listing, device, follows, is_source: true, time }];
            extend(&mut dumps, 0, &self.stages, None);
            for trace in self.traces() {
                extend(&mut dumps, self.stages.len(), trace.stages(), Some(&trace.device.id));
            }
            dumps
        })
    }
}

/// Adds `stages`, of which the first starts from dump number `start`.
fn extend(dumps: &mut Vec<Dump>, start: usize, stages: &[Arc<Stage>], device: Option<&String>) {
    for (position, stage) in stages.iter().enumerate() {
        dumps.push(Dump {
            pass: Some(stage.pass),
            listing: listing(&stage.kernel),
            device: device.cloned(),
            follows: Some(if position == 0 { start } else { dumps.len() - 1 }),
            is_source: stage.form == Form::Source,
            time: stage.time,
        });
    }
}
