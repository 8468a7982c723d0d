//! A launch with all its choices made, which a stream or a graph can take.

use std::sync::Arc;

use smallvec::SmallVec;

use super::context::Context;
use super::driver::{Handle, KernelNode};
use super::kernel::Kernel;
use super::memory::Span;
use super::results::Results;
use super::stream::{Held, Stream};
use crate::Error;
use crate::cuda::ptx::Argument;
use crate::gpu::{Forecast, Grid, Log, Part, Receipt};

pub(super) struct Call {
    pub(super) kernel: Arc<Kernel>,
    /// The value of each parameter, but for those that differ among its dispatches.
    pub(super) parameters: SmallVec<[u64; 16]>,
    /// Each span that it reaches, and whether it writes that.
    pub(super) uses: SmallVec<[(Span, bool); 6]>,
    pub(super) grid: Grid,
    pub(super) max_groups: [u32; 3],
    /// Whether it is cut into short parts.
    pub(super) is_paced: bool,
    pub(super) log: Option<Arc<Log>>,
    pub(super) timed: bool,
    /// The addresses of its [`Argument::Gate`] and its [`Argument::Expired`], or null.
    pub(super) gate: u64,
    pub(super) expired: u64,
}

impl Call {
    pub(super) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let forecast = self.kernel.pace.forecast(self.grid.workload);
        let parts = if self.is_paced { forecast.parts } else { 1 };
        self.grid.parts(Forecast { parts, ..forecast }, &self.kernel.pace, self.max_groups)
    }

    /// Gives `take` the dispatch of a `part`.
    pub(super) fn with_node<T>(
        &self,
        part: &Part,
        results: &Results,
        take: impl FnOnce(&KernelNode) -> T,
    ) -> T {
        let (kernel, mut values, [log, logged]) =
            (&self.kernel, self.parameters.clone(), results.log_addresses());
        for (value, argument) in values.iter_mut().zip(&kernel.interface.arguments) {
            *value = match *argument {
                Argument::FirstGroup(axis) => part.first[axis].into(),
                Argument::Gate => self.gate,
                Argument::Expired => self.expired,
                Argument::Log => log,
                Argument::Logged => logged,
                _ => *value,
            };
        }
        // A parameter of four bytes takes the first four, which are the low ones.
        let addresses: SmallVec<[_; 16]> = values.iter().map(std::ptr::from_ref).collect();
        take(&KernelNode {
            function: kernel.function,
            grid: part.counts,
            block: kernel.threads,
            shared_bytes: kernel.interface.dynamic_shared_bytes() as u32,
            parameters: addresses.as_ptr(),
            unused: [Handle::default(); 3],
        })
    }

    /// Queues some of its `parts`, as one piece of work.
    pub(super) fn queue(
        &self,
        stream: &Stream,
        parts: impl Iterator<Item = Part>,
        receipt: &mut Receipt,
    ) -> Result<(), Error> {
        let all = Arc::new([(0usize, stream.supplies.results(self.log.as_ref(), self.timed)?)]);
        let (results, buffers) =
            (&all[0].1, self.uses.iter().map(|(span, _)| span.buffer.clone() as _));
        let held: Held = buffers.chain([self.kernel.clone() as _]).collect();
        let enqueue = |context: &Context| self.enqueue(context, parts, results);
        // SAFETY: the results are new.
        let (number, outcome) = unsafe {
            stream.queue_with_results(
                held,
                (!results.is_empty()).then(|| all.clone() as _),
                enqueue,
            )
        }?;
        receipt.add(number, outcome);
        Ok(())
    }

    fn enqueue(
        &self,
        context: &Context,
        parts: impl Iterator<Item = Part>,
        results: &Results,
    ) -> Result<(), Error> {
        results.record(context, 0)?;
        for part in parts {
            self.with_node(&part, results, |node| {
                let KernelNode {
                    function,
                    grid: [x, y, z],
                    block: [width, height, depth],
                    shared_bytes,
                    parameters,
                    ..
                } = *node;
                // SAFETY: the parameters are those of the kernel, and the stream keeps what they point to. The
                // kernel stays inside its buffers, because each of its accesses is checked or proved.
                context.call("launch a kernel", |driver| unsafe {
                    (driver.launch)(
                        function,
                        x,
                        y,
                        z,
                        width,
                        height,
                        depth,
                        shared_bytes,
                        context.stream,
                        parameters,
                        Handle::default(),
                    )
                })
            })?;
        }
        results.record(context, 1)
    }
}
