//! The height of a band, and whether tiles pay. They turn traffic to memory into traffic to the cache, and cost
//! the halos that are kept or computed twice.

use super::schedule::{CHUNKS_PER_THREAD, Scheduler};
use super::{Band, Obstacle, length};
use crate::fuse::cost::{CPU, verdict};

/// The new bytes of a band, in all its arrays: half of the second-level cache of most processors.
const BAND_BYTES: u64 = 512 << 10;
/// The most that a band may reach with its halos: a core's share of the last cache.
const REACHED_BYTES: u64 = 4 << 20;
/// The share of the time that tiles must save. A band is too low for the blocks of a kernel that mostly computes.
const LEAST_GAIN: f64 = 0.05;

impl Scheduler<'_> {
    /// The chunks at the height that suits the cache, unless they would gain too little.
    pub(super) fn paying_chunks(&self) -> Result<Vec<Vec<Band>>, Obstacle> {
        let all: u64 = self.roles.iter().map(|role| role.bytes).sum();
        let mut bytes = BAND_BYTES.min(all / (self.threads * CHUNKS_PER_THREAD) as u64).max(1);
        // A halo is moved once for each band, so it should be the lesser part of one.
        while bytes < REACHED_BYTES && self.reached_by(bytes) > 2 * bytes {
            bytes *= 2;
        }
        if self.reached_by(bytes) > REACHED_BYTES.min(all / 2) {
            return Err(Obstacle::WideBand);
        }
        let chunks = self.chunks(self.height_for(bytes))?;
        let is_wide = |band: &Band| {
            let reached = self.reached(&band.rows).into_iter().zip(&band.held);
            reached.map(|(reached, held)| length(&reached).max(length(held))).sum::<u64>()
                > REACHED_BYTES
        };
        if chunks.iter().flatten().any(is_wide) {
            return Err(Obstacle::WideBand);
        }
        let apart: f64 = self.links.iter().map(|link| link.launch.time()).sum();
        verdict(self.time(&chunks, apart) / apart, LEAST_GAIN).map(|()| chunks)
    }

    /// What a band in the middle reaches, if it has about so many new `bytes`.
    fn reached_by(&self, bytes: u64) -> u64 {
        let height = u64::from(self.height_for(bytes));
        let middle = self.links.iter().map(|link| {
            let rows = link.launch.rows();
            let own =
                (height * u64::from(rows)).div_ceil(self.rows().into()).min(rows.into()) as u32;
            (rows - own) / 2..(rows + own) / 2
        });
        self.reached(&middle.collect::<Vec<_>>()).iter().map(length).sum()
    }

    /// That of `chunks`, if the links take so long `apart`.
    fn time(&self, chunks: &[Vec<Band>], apart: f64) -> f64 {
        let mut time = apart;
        for (number, link) in self.links.iter().enumerate() {
            let run: usize = chunks.iter().flatten().map(|band| band.rows[number].len()).sum();
            time += link.launch.time() * (run as f64 / f64::from(link.launch.rows()) - 1.0);
        }
        for (array, role) in self.roles.iter().enumerate() {
            let users =
                self.links.iter().filter(|link| link.touches(array).next().is_some()).count();
            let cached = if role.is_windowed { users } else { users.saturating_sub(1) };
            time -= (cached as u64 * role.bytes) as f64 * (CPU.byte - CPU.cached_byte);
            let slides =
                chunks.iter().flat_map(|bands| bands.windows(2)).filter(|_| role.is_windowed);
            let kept = slides.map(|it| length(&(it[1].held[array].start..it[0].held[array].end)));
            time += kept.sum::<u64>() as f64 * CPU.cached_byte;
        }
        // With fewer chunks than threads, some of those are idle.
        time * (self.threads as f64 / chunks.len() as f64).max(1.0)
    }
}
