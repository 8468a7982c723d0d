//! Times several codes for one launch, on copies of the buffers that it writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trilby_ir::Lens;
use trilby_passes::analysis::usage::Usage;

use super::call::Call;
use super::memory::{Buffer, Span};
use super::stream::Stream;
use super::variants::{Operand, Request};
use crate::Error;
use crate::vulkan::codegen::WIDEST_ACCESS;

/// A GPU that was idle while the codes were compiled takes this long to reach its speed.
const RACE_TIME: Duration = Duration::from_millis(500);
const MIN_ROUNDS: usize = 2;

pub(super) struct Scratch<'r> {
    stream: &'r Arc<Stream>,
    request: &'r Request<'r>,
    operands: Vec<Operand<'r>>,
    /// Each buffer that is written, and its copy.
    copies: Vec<(Span, Span)>,
}

impl<'r> Scratch<'r> {
    pub(super) fn new(
        stream: &'r Arc<Stream>,
        request: &'r Request<'r>,
        usage: &Usage,
    ) -> Result<Scratch<'r>, Error> {
        let (mut operands, mut copies) = (request.operands.to_vec(), Vec::new());
        for (operand, usage) in operands.iter_mut().zip(&usage.buffers).filter(|pair| pair.1.writes)
        {
            let (bytes, offset) = (
                Lens::Byte.length(usage.element(), operand.shape, 0),
                operand.offset % WIDEST_ACCESS,
            );
            let buffer = Buffer::on_device(&stream.context, offset + bytes)?;
            copies.push((
                Span::new(&operand.buffer, operand.offset, bytes),
                Span::new(&buffer, offset, bytes),
            ));
            *operand = Operand { buffer, offset, shape: operand.shape };
        }
        Ok(Scratch { stream, request, operands, copies })
    }

    /// The launch, on the copies.
    pub(super) fn request(&self) -> Request<'_> {
        Request { operands: &self.operands, ..*self.request }
    }

    /// The position of the fastest. They take turns, and the best time of each counts.
    pub(super) fn race(&self, mut calls: Vec<Call>) -> Result<usize, Error> {
        calls.iter_mut().for_each(|call| call.timed = true);
        let (mut best, start) = (vec![Duration::MAX; calls.len()], Instant::now());
        for _ in (0..).take_while(|&round| round < MIN_ROUNDS || start.elapsed() < RACE_TIME) {
            for (call, best) in calls.iter().zip(&mut best) {
                *best = self.time(call)?.min(*best);
            }
        }
        Ok((0..best.len()).min_by_key(|&at| best[at]).unwrap_or_default())
    }

    fn time(&self, call: &Call) -> Result<Duration, Error> {
        for (original, copy) in &self.copies {
            self.stream.copy(original, copy)?;
        }
        Ok(self.stream.launch(call)?.wait()?.times.iter().sum())
    }
}
