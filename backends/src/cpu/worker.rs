//! One thread's share of a launch: which version's code runs which work-items.

#![allow(unsafe_code)]

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use trilby_passes::map::ThreadBins;

use super::abi::{self, Call, FAULTED, FINISHED, Line};
use super::bins::OwnBins;
use super::jit::{self, Code};
use super::log::Log;
use super::plan::Gang;
use crate::Error;

/// Guards may fail this many times running before a version is passed over for longer and longer.
const PATIENCE: u32 = 4;

/// The launch is over, and the log says why.
pub(super) struct Faulted;

/// A validated launch of some code, while its buffers are borrowed.
pub(super) struct Job<'a> {
    pub(super) code: &'a Code,
    /// One for each version of the code.
    pub(super) gangs: &'a [Gang],
    /// The group, if its gangs must run together.
    pub(super) group: Option<[u32; 3]>,
    /// Whether a work-item may run twice.
    pub(super) is_repeatable: bool,
    pub(super) bins: &'a [ThreadBins],
    pub(super) words: &'a [u64],
    pub(super) log: &'a Log<'a>,
}

pub(super) struct Worker<'a> {
    job: &'a Job<'a>,
    /// Those of the job, with the addresses of what this thread has in place of a buffer.
    words: SmallVec<[u64; 32]>,
    bins: Vec<OwnBins>,
    shared: Vec<Line>,
    /// That of each gang of a group, or of the one gang that runs at a time.
    storage: Vec<Line>,
    /// How often each version's guards have failed since it last ran a gang.
    failures: SmallVec<[u32; 4]>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(job: &'a Job<'a>) -> Result<Worker<'a>, Error> {
        let gangs = job.group.map_or(1, |group| group.iter().product::<u32>() / job.gangs[0].lanes);
        let (mut words, zeroed) =
            (SmallVec::from(job.words), |bytes| abi::zeroed(bytes, "private and shared arrays"));
        let bins = job.bins.iter().map(|&bins| OwnBins::new(bins, &mut words));
        Ok(Worker {
            job,
            bins: bins.collect::<Result<_, _>>()?,
            words,
            shared: zeroed(job.code.shared_bytes)?,
            storage: zeroed(job.code.storage_bytes * u64::from(gangs))?,
            failures: smallvec![0; job.gangs.len()],
        })
    }

    pub(super) fn log(&self) -> &Log<'_> {
        self.job.log
    }

    /// From now on, has the code find a buffer at another `address`.
    ///
    /// # Safety
    ///
    /// The buffer's size from there on is memory that the launch may use as it would the buffer.
    pub(super) unsafe fn relocate(&mut self, buffer: usize, address: u64) {
        self.words[abi::buffer_words(buffer).start] = address;
    }

    fn call(
        &mut self,
        version: usize,
        gang: usize,
        xs: Range<u32>,
        [y, z, resume]: [u32; 3],
    ) -> Result<u32, Faulted> {
        let first = gang * self.job.code.storage_bytes as usize / size_of::<Line>();
        let call = Call {
            words: self.words.as_ptr(),
            shared: self.shared.as_mut_ptr().cast(),
            storage: self.storage[first..].as_mut_ptr().cast(),
            log: self.job.log,
            print: jit::report::<true>,
            fault: jit::report::<false>,
            start: xs.start,
            end: xs.end,
            y,
            z,
            resume,
        };
        // SAFETY: a job is a validated launch. `block` and `group` pass whole gangs of what they are
        // given, which is within the range, or one that ends with that and starts at 0 or later. Only a
        // version that takes partial gangs gets any.
        // `new` sized this worker's own memory for the code.
        match unsafe { self.job.code.call(version, &call) } {
            FAULTED => Err(Faulted),
            status => Ok(status),
        }
    }

    /// Runs a rectangle of work-items with `version`, and what it leaves with those after it.
    /// Most of what is left is empty, so that test is made in line.
    #[inline(always)]
    pub(super) fn block(
        &mut self,
        version: usize,
        xs: Range<u32>,
        ys: Range<u32>,
        z: u32,
    ) -> Result<(), Faulted> {
        if xs.is_empty() || ys.is_empty() { Ok(()) } else { self.rows(version, xs, ys, z) }
    }

    fn rows(
        &mut self,
        version: usize,
        xs: Range<u32>,
        ys: Range<u32>,
        z: u32,
    ) -> Result<(), Faulted> {
        let Gang { lanes, rows, is_partial, .. } = self.job.gangs[version];
        let tail = if is_partial { xs.end } else { xs.end - (xs.len() as u32 & (lanes - 1)) };
        let foot = ys.end - ys.len() as u32 % rows;
        let overlaps = self.overlap_pays(version, tail..xs.end);
        // A border that stops the first gang of one row will stop that of the next.
        let (mut y, mut border) = (ys.start, xs.start);
        while y < foot {
            let mut x = border;
            self.block(version + 1, xs.start..x, y..y + rows, z)?;
            while x < tail {
                let reached = self.call(version, 0, x..tail, [y, z, FINISHED])?;
                if reached == xs.start {
                    border = (reached + lanes).min(tail);
                }
                x = self.after_giving_up(version, x..reached).min(tail);
                self.block(version + 1, reached..x, y..y + rows, z)?;
            }
            let last = || xs.end - lanes..xs.end;
            if !(overlaps && self.call(version, 0, last(), [y, z, FINISHED])? == xs.end) {
                self.block(version + 1, tail..xs.end, y..y + rows, z)?;
            }
            y += rows;
        }
        self.block(version + 1, xs, foot..ys.end, z)
    }

    /// Whether the `tail` of a row is done soonest by one more whole gang, which ends where the row does
    /// and so runs some work-items again.
    fn overlap_pays(&self, version: usize, tail: Range<u32>) -> bool {
        let Job { gangs, is_repeatable, .. } = *self.job;
        let Gang { lanes, rows, cycles, .. } = gangs[version];
        let others = || Gang::quickest(&gangs[version + 1..], [tail.len() as u32, rows, 1], 1).1;
        is_repeatable && !tail.is_empty() && tail.end >= lanes && cycles < others()
    }

    /// Where to try `version` again, when it has stopped after `ran`.
    fn after_giving_up(&mut self, version: usize, ran: Range<u32>) -> u32 {
        let failures = &mut self.failures[version];
        *failures = if ran.is_empty() { failures.saturating_add(1) } else { 0 };
        ran.end + (self.job.gangs[version].lanes << failures.saturating_sub(PATIENCE).min(16))
    }

    /// Runs the group that starts at `corner`: each gang up to a barrier, then each on from it.
    pub(super) fn group(&mut self, corner: [u32; 3], size: [u32; 3]) -> Result<(), Faulted> {
        let lanes = self.job.gangs[0].lanes;
        let [xs, ys, zs] = [0, 1, 2].map(|axis| corner[axis]..corner[axis] + size[axis]);
        let mut reached = FINISHED;
        loop {
            let (resume, mut gang) = (reached, 0);
            for z in zs.clone() {
                for y in ys.clone() {
                    for x in xs.clone().step_by(lanes as usize) {
                        reached = self.call(0, gang, x..x + lanes, [y, z, resume])?;
                        gang += 1;
                    }
                }
            }
            if reached == FINISHED {
                return Ok(());
            }
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        // SAFETY: a job is a validated launch, and outlives its workers.
        self.bins.iter().for_each(|bins| unsafe { bins.flush() });
    }
}
