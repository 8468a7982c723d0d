//! A launch with all its choices made, which any batch can take.

use std::sync::Arc;

use smallvec::SmallVec;

use super::memory::Span;
use super::pipeline::Pipeline;
use crate::vulkan::log::Log;

pub(super) struct Call {
    pub(super) pipeline: Arc<Pipeline>,
    /// One for each resource of the pipeline.
    pub(super) bindings: SmallVec<[Binding; 6]>,
    /// The push constants, as for the first dispatch.
    pub(super) pushed: SmallVec<[u32; 32]>,
    /// The groups on each axis.
    pub(super) counts: [u32; 3],
    pub(super) timed: bool,
    /// Its place in its recording, if it is in one.
    pub(super) number: usize,
}

pub(super) enum Binding {
    Read(Span),
    Write(Span),
    /// A log like this, for which the batch finds room.
    Log(Arc<Log>),
}
