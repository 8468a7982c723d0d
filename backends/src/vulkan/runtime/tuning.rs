//! Chooses a tile by timing each on one launch, with copies of the buffers that it writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trilby_ir::Lens;
use trilby_passes::analysis::usage::Usage;
use trilby_passes::reshape::{Tiled, Tiler};

use super::call::Call;
use super::memory::{Buffer, Span};
use super::program::{Arguments, Loaded, Operand};
use super::stream::Stream;
use crate::Error;
use crate::backend::Dispatch;
use crate::vulkan::codegen;
use crate::vulkan::shader::Lowered;

/// A GPU that was idle while the codes were compiled takes this long to reach its speed.
const RACE_TIME: Duration = Duration::from_millis(500);
const MIN_ROUNDS: usize = 2;

/// The tiling that was fastest in an earlier run, or else is so on `trial`.
pub(super) fn choose(
    stream: &Arc<Stream>,
    lowered: &Lowered,
    tiler: &Tiler,
    trial: Option<&Dispatch>,
) -> Result<Option<Tiled>, Error> {
    let untiled = lowered.tiled(None)?;
    let subject = (codegen::spirv(&untiled)?.words, tiler.known());
    let entry = stream.context.cache.as_ref().map(|cache| cache.entry(subject));
    match entry.as_ref().and_then(|entry| entry.load()).as_deref() {
        Some([0, 0, 0]) => return Ok(None),
        Some(&[x, y, z]) => return Ok(tiler.tile([x, y, z].map(u32::from))?),
        _ => {}
    }
    // Nothing would end a trial that ran past its launch's time limit.
    let Some(trial) = trial.filter(|trial| trial.time_limit.is_none()) else {
        return Ok(tiler.best()?);
    };
    let scratch = Scratch::new(stream, trial, &untiled.usage)?;
    let mut tilings: Vec<_> = tiler.candidates()?.into_iter().map(Some).chain([None]).collect();
    let call = |tiled: &Option<Tiled>| {
        Loaded::new(stream, &lowered.tiled(tiled.clone())?)?.bind(&scratch.arguments)
    };
    let fastest = scratch.race(&tilings.iter().map(call).collect::<Result<Vec<_>, _>>()?)?;
    let chosen = tilings.swap_remove(fastest);
    let tile = chosen.as_ref().map_or([0; 3], |tiled| tiled.tile.map(|extent| extent as u8));
    _ = entry.map(|entry| entry.store(&tile));
    Ok(chosen)
}

struct Scratch<'a> {
    stream: &'a Arc<Stream>,
    /// Those of the launch, with the copies.
    arguments: Arguments<'a>,
    /// Each buffer that is written, and its copy.
    copies: Vec<(Span, Span)>,
}

impl<'a> Scratch<'a> {
    fn new(
        stream: &'a Arc<Stream>,
        launch: &'a Dispatch,
        usage: &Usage,
    ) -> Result<Scratch<'a>, Error> {
        let (mut arguments, mut copies) =
            (Arguments { timed: true, ..Arguments::of(launch) }, Vec::new());
        let alignment = stream.context.physical.binding_alignment();
        for (operand, usage) in
            arguments.operands.iter_mut().zip(&usage.buffers).filter(|pair| pair.1.writes)
        {
            let (bytes, offset) =
                (Lens::Byte.length(usage.element(), operand.shape, 0), operand.offset % alignment);
            let buffer = Buffer::on_device(&stream.context, offset + bytes)?;
            copies.push((
                Span::new(&operand.buffer, operand.offset, bytes),
                Span::new(&buffer, offset, bytes),
            ));
            *operand = Operand { buffer, offset, shape: operand.shape };
        }
        Ok(Scratch { stream, arguments, copies })
    }

    /// The position of the fastest. They take turns, and the best time of each counts.
    fn race(&self, calls: &[Call]) -> Result<usize, Error> {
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
