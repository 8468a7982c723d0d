//! Chooses which jobs of a plan to fuse. [`trilby_passes::fuse`] judges each pair, and makes its kernel.
//!
//! A sweep takes the jobs in order, and offers each to the latest jobs that use its arrays. Two can meet if
//! the later may move up to the earlier, or the earlier down to the later. So a job has a few partners
//! however large the graph is, and a sweep takes linear time.
//!
//! The first sweep only joins. Recomputation comes once the readers of a temporary have become one job.
//! A last sweep chains by tiles the jobs on the CPU that are left.

mod advisor;
mod pairing;

use std::collections::HashMap;

use trilby_passes::fuse::Tiles;

pub(super) use self::advisor::Advisor;
use self::pairing::Pairing;
use super::dependencies::Timeline;
use super::job::Job;
use super::temporaries::Lives;
use crate::{DeviceKind, Fusion};

/// The most sweeps. Each lets a job take in the producers of what it took in before.
const SWEEPS: usize = 6;
/// The most launches in one. Each more would compile all the others again, and gain little.
const MAX_LAUNCHES: usize = 16;

/// The jobs of a plan after fusion.
#[derive(Default)]
pub(super) struct Fused {
    pub(super) jobs: Vec<Job>,
    pub(super) refusals: Vec<Refusal>,
}

/// Two jobs that are not fused, though one depends on the other.
pub(super) struct Refusal {
    /// The last task of the one, and the first of the other.
    pub(super) tasks: [usize; 2],
    pub(super) fusion: Fusion,
}

impl Fused {
    /// All that was decided: first what is fused.
    pub(super) fn decisions(&self) -> Vec<Fusion> {
        let made = self.jobs.iter().flat_map(|job| &job.fusions);
        made.chain(self.refusals.iter().map(|refusal| &refusal.fusion)).cloned().collect()
    }

    /// What the sweep for tiles has left, with the `earlier` refusals that still stand. It adds its own reason to each,
    /// if it has another.
    fn after(self, mut earlier: Vec<Refusal>) -> Fused {
        let chains = self.jobs.iter().enumerate().filter(|(_, job)| job.chain.is_some());
        let chains: HashMap<_, _> = chains
            .flat_map(|(chain, job)| job.origins.iter().map(move |it| (it.task, chain)))
            .collect();
        let reasons: HashMap<_, _> = self
            .refusals
            .into_iter()
            .filter_map(|it| Some((it.tasks, it.fusion.outcome.err()?)))
            .collect();
        earlier.retain(|refusal| {
            let [first, second] = refusal.tasks.map(|task| chains.get(&task));
            first.is_none() || first != second
        });
        for Refusal { tasks, fusion } in &mut earlier {
            if let (Err(reason), Some(own)) = (&mut fusion.outcome, reasons.get(tasks))
                && own != reason
            {
                *reason += &format!("; nor by tiles, because {own}");
            }
        }
        Fused { jobs: self.jobs, refusals: earlier }
    }
}

/// With `tile_bytes`, tiles have that size, and are used whatever they cost.
pub(super) fn fuse(
    jobs: Vec<Job>,
    lives: &Lives,
    batch_bytes: u64,
    tile_bytes: Option<u64>,
    advisor: &mut Advisor,
) -> Fused {
    advisor.start();
    let mut fuser = Fuser { lives, batch_bytes, tile_bytes, advisor, aim: Aim::Join };
    let mut fused = fuser.sweep(jobs);
    fuser.aim = Aim::Recompute;
    for _ in 1..SWEEPS {
        let before = fused.jobs.len();
        fused = fuser.sweep(fused.jobs);
        if fused.jobs.len() == before {
            break;
        }
    }
    if !fused.jobs.iter().any(|job| fuser.may_be_tiled(job)) {
        return fused;
    }
    fuser.aim = Aim::Tile;
    fuser.sweep(fused.jobs).after(fused.refusals)
}

/// What a sweep may do with two jobs.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Join,
    /// To join them, or else to recompute the first within the second.
    Recompute,
    Tile,
}

struct Fuser<'a> {
    lives: &'a Lives,
    batch_bytes: u64,
    tile_bytes: Option<u64>,
    advisor: &'a mut Advisor,
    aim: Aim,
}

impl Fuser<'_> {
    fn sweep(&mut self, jobs: Vec<Job>) -> Fused {
        // A job that has moved down leaves a gap.
        let mut placed: Vec<Option<Job>> = Vec::new();
        let (mut timeline, mut refusals) = (Timeline::new(&jobs), Vec::new());
        for job in jobs {
            let awaited = latest_first(timeline.awaited(&job));
            let neighbours = latest_first(timeline.shared(&job).filter(|it| !awaited.contains(it)));
            let (mut found, mut refused) = (None, Vec::new());
            for &time in awaited.iter().chain(&neighbours) {
                let Some(first) = &placed[time] else { continue };
                if self.aim == Aim::Tile && !(self.may_be_tiled(first) && self.may_be_tiled(&job)) {
                    continue;
                }
                let meeting = match awaited.first() {
                    Some(&latest) if latest > time => {
                        timeline.awaited(first).all(|it| it <= time).then_some(placed.len())
                    }
                    _ => Some(time),
                };
                let meeting = meeting.ok_or_else(|| "another task must run between them".into());
                match meeting.and_then(|meeting| Ok((meeting, self.merge(first, &job)?))) {
                    Ok((meeting, merged)) => {
                        timeline.note(first, meeting);
                        found = Some((time, meeting, merged));
                        break;
                    }
                    Err(reason) if awaited.contains(&time) => {
                        refused.push(Refusal::new(first, &job, reason))
                    }
                    Err(_) => {}
                }
            }
            timeline.note(&job, found.as_ref().map_or(placed.len(), |&(_, meeting, _)| meeting));
            match found {
                Some((time, meeting, merged)) if meeting == time => placed[time] = Some(merged),
                Some((time, _, merged)) => {
                    placed[time] = None;
                    placed.push(Some(merged));
                }
                None => {
                    refusals.extend(refused);
                    placed.push(Some(job));
                }
            }
        }
        Fused { jobs: placed.into_iter().flatten().collect(), refusals }
    }

    /// Whether it is on the CPU, and its arrays are too large for the cache.
    fn may_be_tiled(&self, job: &Job) -> bool {
        let bytes: u64 = job.windows().map(|window| window.byte_size() as u64).sum();
        job.accelerator.info().kind == DeviceKind::Cpu
            && (self.tile_bytes.is_some() || job.chain.is_some() || bytes >= Tiles::LEAST_BYTES)
    }

    /// The job that does the work of both, or why there is none.
    fn merge(&mut self, first: &Job, second: &Job) -> Result<Job, String> {
        let (jobs, settings) = ([first, second], [first, second].map(|job| job.launch.settings));
        let reason = match () {
            _ if first.accelerator != second.accelerator => "they run on different devices",
            _ if jobs.iter().any(|job| job.launch.substitute.is_some()) => "one runs in cuBLASLt",
            _ if settings.iter().any(|it| it.timeout.is_some()) => "one has a time limit",
            _ if settings[0].bounds_checks != settings[1].bounds_checks => {
                "only one has bounds checks"
            }
            _ if jobs.iter().any(|job| job.needs_batches(self.batch_bytes)) => {
                "one runs in batches"
            }
            _ if first.origins.len() + second.origins.len() > MAX_LAUNCHES => {
                "the kernel would be too large"
            }
            _ if self.aim == Aim::Tile => {
                let pairing = Pairing::of(jobs, self.lives)?;
                return Ok(pairing.chain(self.advisor.tiles(&pairing, self.tile_bytes)?));
            }
            _ => {
                let pairing = Pairing::of(jobs, self.lives)?;
                let advice = self.advisor.advise(&pairing, self.aim == Aim::Recompute)?;
                return Ok(pairing.job(&advice.kernel, &advice.proposal));
            }
        };
        Err(reason.into())
    }
}

impl Refusal {
    fn new(first: &Job, second: &Job, reason: String) -> Refusal {
        let tasks = [first.origins[first.origins.len() - 1].task, second.origins[0].task];
        let (first, second) = (first.name().into(), second.name().into());
        Refusal {
            tasks,
            fusion: Fusion { first, second, outcome: Err(reason), vanished: Vec::new() },
        }
    }
}

fn latest_first(times: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable_by(|a, b| b.cmp(a));
    times.dedup();
    times
}
