//! Runs a chain of launches by [`Tiles`].
//!
//! Each link runs the code that it has by itself, on a few rows at a time. A temporary that is only a window is given to
//! that code at the address where it would start if it were whole. So no index changes, and neither does any check.

#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;
use trilby_ir::IeeeMode;
use trilby_passes::fuse::{Band, Tiles};

use super::abi;
use super::grid::Grid;
use super::interchanged::Interchanged;
use super::log::Log;
use super::program::{CpuProgram, on_own_stack};
use super::worker::{Faulted, Job, Worker};
use crate::Error;
use crate::backend::{Dispatch, Program};

/// One link, as a validated launch with its code.
pub(crate) struct Readied {
    program: Arc<dyn Program>,
    range: [u32; 3],
    words: SmallVec<[u64; 32]>,
}

impl Readied {
    /// There is none unless `program` is the CPU's.
    pub(crate) fn new(program: &Arc<dyn Program>, mut dispatch: Dispatch) -> Option<Readied> {
        let words = along_x(&**program)?.words(&mut dispatch);
        Some(Readied { program: program.clone(), range: dispatch.range, words })
    }

    fn program(&self) -> &CpuProgram {
        along_x(&*self.program).expect("it is the CPU's")
    }
}

/// The code whose gangs lie along x. A band is too low for any others.
fn along_x(program: &dyn Program) -> Option<&CpuProgram> {
    let program: &dyn Any = program;
    program.downcast_ref().or_else(|| program.downcast_ref().map(|it: &Interchanged| &it.original))
}

/// Where an array of a chain is.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    /// The address of the array, or of the first thread's window on it.
    pub(crate) address: usize,
    /// The bytes from one thread's window to the next.
    pub(crate) stride: usize,
}

/// Runs all the chunks. An error comes with the number of its link, and of several faults it is the first link's.
///
/// # Safety
///
/// `links` are the launches that `tiles` describes. An array that is whole is at its location, and is borrowed as those
/// need it. For one with a window, the caller has an exclusive borrow of a window for each thread, and of
/// the whole array's size before and after those. Code may take all of a buffer to be readable.
pub(crate) unsafe fn run(
    tiles: &Tiles,
    links: &mut [Readied],
    locations: &[Location],
) -> Result<(), (usize, Error)> {
    for (readied, link) in links.iter_mut().zip(tiles.links()) {
        for (buffer, &array) in link.arrays.iter().enumerate() {
            readied.words[abi::buffer_words(buffer).start] = locations[array].address as u64;
        }
    }
    let logs: Vec<_> = links.iter().map(|link| link.program().log(None)).collect();
    let job = |number: usize| {
        // SAFETY: each link is a validated launch, and the caller has borrowed the arrays at which its words
        // now point. A band is part of its link's range.
        let job = unsafe { links[number].program().job(&links[number].words, &logs[number]) };
        // A gang that ends a row by overlapping the one before must not leave its band.
        let has_whole_rows = tiles.links()[number].launch.band_axis() > 0;
        Job { is_repeatable: job.is_repeatable && has_whole_rows, ..job }
    };
    let jobs: Vec<_> = (0..links.len()).map(job).collect();
    let grids = links.iter().map(|link| link.program().grid(link.range, 1)).collect();
    let chain = Chain { tiles, links, locations, grids, next: AtomicUsize::new(0) };
    let workers = || {
        let worker = |(number, job)| Worker::new(job).map_err(|error| (number, error));
        jobs.iter().enumerate().map(worker).collect::<Result<Vec<_>, _>>()
    };
    // Once one log has heard of an interrupt, each must be asked, so that the threads in every link hear too.
    let is_over = &|| logs.iter().any(Log::is_time_up) && logs.iter().all(Log::is_time_up);
    let run = || {
        let mut own = workers()?;
        // A helper that finds no memory leaves its share to the others.
        let help = |thread| _ = workers().map(|mut workers| chain.work(1 + thread, &mut workers));
        links[0]
            .program()
            .with_helpers(tiles.threads() - 1, is_over, help, || chain.work(0, &mut own));
        Ok(())
    };
    match links.iter().any(|link| link.program().needs_deep_stack()) {
        true => on_own_stack(is_over, run),
        false => run(),
    }?;
    let mut reports = logs.into_iter().map(|log| log.finish()).enumerate();
    reports.try_for_each(|(number, report)| report.map(drop).map_err(|error| (number, error)))
}

/// What the threads share. Only `run` makes one, so its promises hold.
struct Chain<'a> {
    tiles: &'a Tiles,
    links: &'a [Readied],
    locations: &'a [Location],
    grids: Vec<Grid>,
    /// The first chunk that no thread has taken. They go in order, so those below a fault all run.
    next: AtomicUsize,
}

impl Chain<'_> {
    fn work(&self, thread: usize, workers: &mut [Worker]) {
        let (chunks, _mode) = (self.tiles.chunks(), IeeeMode::enter());
        while let Some(bands) = chunks.get(self.next.fetch_add(1, Relaxed)) {
            let mut before = None;
            let outcome = bands.iter().try_for_each(|band| {
                before
                    .replace(band)
                    .into_iter()
                    .for_each(|before| self.slide(thread, before, band));
                self.band(thread, workers, band)
            });
            if outcome.is_err() {
                self.next.fetch_max(chunks.len(), Relaxed);
            }
        }
    }

    /// The address of the window that `thread` has on `array`, if there is any.
    fn window(&self, thread: usize, array: usize) -> Option<usize> {
        let Location { address, stride } = self.locations[array];
        self.tiles.windows()[array].map(|_| address + thread * stride)
    }

    /// Moves what `band` needs of the one `before` to the start of each window.
    fn slide(&self, thread: usize, before: &Band, band: &Band) {
        for (array, (old, new)) in before.held.iter().zip(&band.held).enumerate() {
            if let Some(window) = self.window(thread, array)
                && (old.start + 1..old.end).contains(&new.start)
            {
                let window = std::ptr::with_exposed_provenance_mut::<u8>(window);
                let [dropped, kept] = [new.start - old.start, old.end - new.start];
                // SAFETY: the window holds `old`, and is this thread's alone.
                unsafe { window.copy_from(window.add(dropped as usize), kept as usize) };
            }
        }
    }

    fn band(&self, thread: usize, workers: &mut [Worker], band: &Band) -> Result<(), Faulted> {
        for (number, (link, worker)) in self.tiles.links().iter().zip(workers).enumerate() {
            if worker.log().expire() {
                return Err(Faulted);
            }
            for (buffer, &array) in link.arrays.iter().enumerate() {
                if let Some(window) = self.window(thread, array) {
                    // SAFETY: a window lies within its array, so all of that is in the memory round it. What
                    // the band needs of it is in the window.
                    unsafe { worker.relocate(buffer, window as u64 - band.held[array].start) };
                }
            }
            let mut items: [Range<u32>; 3] = self.links[number].range.map(|items| 0..items);
            items[link.launch.band_axis()] = band.rows[number].clone();
            self.grids[number].run_items(worker, items)?;
        }
        Ok(())
    }
}
