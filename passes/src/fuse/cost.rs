//! Whether a fusion pays. It saves a launch and traffic to memory, and may cost arithmetic or a mapping.

use trilby_ir::reduction::BLOCK;
use trilby_ir::subgroup::LANES;

use super::outline::volume;
use super::{Obstacle, Outline, Pair};
use crate::analysis::cost::gpu::START;
use crate::analysis::footprint::{Kind, Phase};

/// The costs of one kind of device, in the unit of a [`Workload`](crate::analysis::workload::Workload).
pub(super) struct Prices {
    /// A launch that does nothing.
    launch: f64,
    /// A byte to or from main memory.
    pub(super) byte: f64,
    /// The same, if all the arrays of the launch fit the cache.
    pub(super) cached_byte: f64,
    cache_bytes: f64,
    /// The share of the shorter of arithmetic and traffic that the longer does not hide.
    unhidden: f64,
    /// How much slower than its price a nest is that has no mapping, and so runs in one lane or thread.
    serial: f64,
    /// The same for one that a single team runs.
    one_team: f64,
    /// The same for a kernel with atomics. The CPU runs that lane by lane, and a GPU without tiles.
    with_atomics: f64,
    /// The least that an iteration of a nest takes in its lane, if it updates an array in place. On a
    /// GPU its loads wait for the stores of the one before.
    stalled: f64,
    /// What a work-item costs by merely being one.
    start: f64,
}

/// A core does about twelve units in a nanosecond, and streams ten bytes.
pub(super) const CPU: Prices = Prices {
    launch: 1e4,
    byte: 1.2,
    cached_byte: 0.3,
    cache_bytes: 1e6,
    unhidden: 0.5,
    serial: 8.0,
    one_team: 1.0,
    with_atomics: 5.0,
    stalled: 0.0,
    start: 0.0,
};

/// An H100 does about 7,000 units in a nanosecond, and streams 2,800 bytes.
const GPU: Prices = Prices {
    launch: 2e7,
    byte: 2.5,
    cached_byte: 1.2,
    cache_bytes: 2.5e7,
    unhidden: 0.25,
    serial: 6e4,
    one_team: 120.0,
    with_atomics: 1.25,
    stalled: 2.2e6,
    start: START,
};

/// The share of the time that a fusion must save, to be worth another kernel and a longer launch.
const LEAST_GAIN: f64 = 0.01;

impl Pair<'_> {
    /// Refuses `fused`, which is the launch of a [proposal](Pair::propose), unless it is likely to be quicker.
    pub fn judge(&self, fused: &Outline) -> Result<(), Obstacle> {
        // A nest that has grown may be split, which shares it out further than a team did.
        let is_kept = |launch: &Outline| {
            launch.mapping == fused.mapping || (launch.reduces() && fused.mapping == Some("split"))
        };
        if let Some(lost) = self.launches.iter().find_map(|it| it.mapping.filter(|_| !is_kept(it)))
        {
            return Err(Obstacle::Mapping(lost));
        }
        let ratio = fused.time() / self.launches.iter().map(|launch| launch.time()).sum::<f64>();
        verdict(ratio, LEAST_GAIN)
    }
}

/// Refuses what takes this `ratio` of the time of the launches apart, unless it saves the `least` share.
pub(super) fn verdict(ratio: f64, least: f64) -> Result<(), Obstacle> {
    match ratio {
        _ if ratio > 1.0 => Err(Obstacle::Cost((100.0 * (ratio - 1.0)).ceil() as u32)),
        _ if ratio > 1.0 - least => Err(Obstacle::NoGain),
        _ => Ok(()),
    }
}

impl Outline {
    pub(super) fn time(&self) -> f64 {
        let prices = if self.is_on_gpu() { &GPU } else { &CPU };
        let (mut held, mut moved) = (0.0, 0.0);
        let buffers = self.compiled.footprint().buffers.iter().zip(&self.compiled.usage().buffers);
        for ((buffer, usage), shape) in buffers.zip(&self.shapes) {
            let mut elements = volume(shape) as f64;
            if !self.has_loops {
                elements = elements.min(self.workload.items * buffer.touches.len() as f64);
            }
            let has = |kind| buffer.touches.iter().any(|touch| touch.kind != kind);
            let directions = u8::from(has(Kind::Write)) + u8::from(has(Kind::Read));
            let bytes = elements * usage.element().size() as f64;
            (held, moved) = (held + bytes, moved + bytes * f64::from(directions));
        }
        let traffic =
            moved * if held <= prices.cache_bytes { prices.cached_byte } else { prices.byte };
        let mut touches =
            self.compiled.footprint().buffers.iter().flat_map(|buffer| &buffer.touches);
        let slowdown = match self.mapping {
            None if self.reduces() => prices.serial,
            Some("teams") if self.reduces() => prices.one_team,
            _ if touches.any(|touch| touch.kind == Kind::Atomic) => prices.with_atomics,
            _ => 1.0,
        };
        let arithmetic =
            self.workload.items * (prices.start + (self.workload.per_item - START) * slowdown);
        let work = traffic.max(arithmetic) + prices.unhidden * traffic.min(arithmetic);
        prices.launch + work.max(prices.stalled * self.stalls() as f64)
    }

    /// If it is a nest whose iterations load from an array that they store to, how many a lane runs in turn.
    fn stalls(&self) -> u64 {
        let updates = self.compiled.footprint().buffers.iter().any(|buffer| {
            let has =
                |kind| buffer.touches.iter().any(|it| (it.phase, it.kind) == (Phase::Items, kind));
            has(Kind::Read) && has(Kind::Write)
        });
        match &self.items {
            Ok(items) if self.reduces() && updates => {
                volume(items).min(BLOCK.into()).div_ceil(LANES.into())
            }
            _ => 0,
        }
    }
}
