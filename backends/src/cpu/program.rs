//! Cuts a launch into chunks, and hands them to threads.
//!
//! The calling thread always works. It calls for help at once if it expects the launch to be long,
//! and otherwise only when it finds that it is.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use trilby_ir::{IeeeMode, Table, limits};

use super::abi;
use super::jit::Code;
use super::log::Log;
use super::machine::Machine;
use super::plan::{Gang, Plan};
use super::worker::{Faulted, Job, Worker};
use crate::backend::{Dispatch, Program};
use crate::sites::Sites;
use crate::{Completion, Error, Report};

/// Work that is not worth waking another thread for.
const SHORT: Duration = Duration::from_micros(60);

/// Enough chunks that threads end together, however uneven the work is.
const CHUNKS_PER_THREAD: u64 = 32;

/// The least work in a chunk, where work can be estimated.
const CHUNK_CYCLES: f64 = 20_000.0;

/// A fault ends the launch only between chunks, so they stay small in any range.
const MAX_CHUNK_TILES: u128 = 1 << 12;

const CYCLES_PER_SECOND: f32 = 3e9;

/// What code may take of the stack of a thread that is not ours.
const BORROWED_STACK_BYTES: usize = 64 << 10;

pub(super) struct CpuProgram {
    code: Code,
    gangs: Vec<Gang>,
    /// The group, if its gangs must run together.
    group: Option<[u32; 3]>,
    tables: Vec<Arc<Table>>,
    sites: Arc<Sites>,
    is_bounded: bool,
    /// The bits of an `f32`: the seconds that a work-item took on one thread in the last launch.
    pace: AtomicU32,
    pool: Arc<ThreadPool>,
}

impl CpuProgram {
    pub(super) fn new(
        machine: &Machine,
        plan: &Plan,
        pool: Arc<ThreadPool>,
    ) -> Result<CpuProgram, Error> {
        let gangs = plan.gangs();
        let is_bounded = plan.versions[0].estimate.is_bounded;
        let cycles = gangs[0].cycles as f32 / (gangs[0].lanes * gangs[0].rows) as f32;
        let pace = if is_bounded { cycles / CYCLES_PER_SECOND } else { f32::INFINITY };
        Ok(CpuProgram {
            code: Code::new(machine, plan)?,
            gangs,
            group: plan.cooperates.then_some(plan.group),
            tables: plan.tables.iter().map(|table| table.1.clone()).collect(),
            sites: plan.sites.clone(),
            is_bounded,
            pace: AtomicU32::new(pace.to_bits()),
            pool,
        })
    }

    /// The work-items along x of its widest gang.
    pub(super) fn lanes(&self) -> u32 {
        self.gangs[0].lanes
    }

    fn run(&self, job: &Job, range: [u32; 3]) -> Result<Duration, Error> {
        let started = Instant::now();
        let items = range.iter().map(|&length| length as f32).product::<f32>();
        let is_short = items * f32::from_bits(self.pace.load(Relaxed)) < SHORT.as_secs_f32();
        let threads = self.pool.current_num_threads() as u64;
        let version = first_version(&self.gangs, range, if is_short { 1 } else { threads });
        let grid = Grid::new(self, version, range, threads);

        let mut worker = Worker::new(job)?;
        if is_short {
            while grid.run_chunk(&mut worker) && started.elapsed() < SHORT {}
        }
        let helpers = grid.chunks_left().min(threads).saturating_sub(1);
        // The wait for helpers is left out, or a short launch would seem to need them for ever.
        let mut work = || {
            while grid.run_chunk(&mut worker) {}
            let seconds = started.elapsed().as_secs_f32() * (helpers + 1) as f32;
            self.pace.store((seconds / items).to_bits(), Relaxed);
        };
        if helpers == 0 {
            work();
        } else {
            // A helper that finds no memory leaves its share to the others.
            let help = |_: &rayon::Scope| {
                if let Ok(mut helper) = Worker::new(job) {
                    while grid.run_chunk(&mut helper) {}
                }
            };
            let mut together = || {
                self.pool.in_place_scope(|scope| {
                    (0..helpers).for_each(|_| scope.spawn(help));
                    work();
                })
            };
            // A thread of the caller's own pool would run that pool's jobs while it waits, and one
            // of those might wait for this launch's arrays.
            match rayon::current_thread_index() {
                Some(_) => limits::with_deep_stack(together),
                None => together(),
            }
        }
        Ok(started.elapsed())
    }
}

/// The version that ends soonest. A few heavy work-items do better apart than in one gang.
pub(super) fn first_version(gangs: &[Gang], range: [u32; 3], threads: u64) -> usize {
    let time = |version: usize| {
        let Gang { lanes, rows, cycles } = gangs[version];
        let count = Grid::count(range, [lanes, rows, 1]).iter().product::<u128>();
        let fits = range[0] >= lanes && range[1] >= rows;
        if fits { count.div_ceil(threads.into()) as f64 * cycles } else { f64::INFINITY }
    };
    (0..gangs.len()).min_by(|&a, &b| time(a).total_cmp(&time(b))).unwrap_or(0)
}

impl Program for CpuProgram {
    fn launch(&self, mut dispatch: Dispatch) -> Result<Completion, Error> {
        let (words, log) =
            (abi::words(&mut dispatch, &self.tables), Log::new(&self.sites, dispatch.time_limit));
        let job = Job {
            code: &self.code,
            gangs: &self.gangs,
            group: self.group,
            words: &words,
            log: &log,
        };
        let run = || self.run(&job, dispatch.range);
        let time = if self.code.stack_bytes > BORROWED_STACK_BYTES {
            limits::with_deep_stack(run)
        } else {
            run()
        }?;
        let times = dispatch.timed.then_some(time).into_iter().collect();
        Ok(Completion::done(log.finish().map(|report| Report { times, ..report })))
    }
}

/// A range as *tiles*, each a gang or a group, that are numbered with x fastest.
struct Grid {
    range: [u32; 3],
    tile: [u32; 3],
    /// The first version to try, unless tiles are groups.
    version: Option<usize>,
    /// Tiles along each axis.
    counts: [u128; 3],
    /// Tiles in a chunk.
    chunk: u128,
    chunks: u64,
    /// The first chunk that no thread has taken. They go in order, so those below a fault all run.
    next: AtomicU64,
}

impl Grid {
    fn count(range: [u32; 3], tile: [u32; 3]) -> [u128; 3] {
        [0, 1, 2].map(|axis| range[axis].div_ceil(tile[axis]).into())
    }

    fn new(program: &CpuProgram, version: usize, range: [u32; 3], threads: u64) -> Grid {
        let gang = program.gangs[version];
        let tile = program.group.unwrap_or([gang.lanes, gang.rows, 1]);
        let counts = Grid::count(range, tile);
        let tiles: u128 = counts.iter().product();
        let gangs = f64::from(tile.iter().product::<u32>() / (gang.lanes * gang.rows));
        let least =
            if program.is_bounded { (CHUNK_CYCLES / (gang.cycles * gangs)) as u128 } else { 0 };
        let even = tiles.div_ceil((threads * CHUNKS_PER_THREAD).into());
        let chunk = even.min(MAX_CHUNK_TILES).max(least).max(1);
        let chunks = tiles.div_ceil(chunk).min(u64::MAX as u128 / 2) as u64;
        let version = program.group.is_none().then_some(version);
        Grid { range, tile, version, counts, chunk, chunks, next: AtomicU64::new(0) }
    }

    fn chunks_left(&self) -> u64 {
        self.chunks.saturating_sub(self.next.load(Relaxed))
    }

    /// Takes a chunk and runs it. Says whether there may be another.
    fn run_chunk(&self, worker: &mut Worker) -> bool {
        let chunk = self.next.fetch_add(1, Relaxed);
        if chunk >= self.chunks {
            return false;
        }
        let (first, _mode) = (u128::from(chunk) * self.chunk, IeeeMode::enter());
        let tiles = first..(first + self.chunk).min(self.counts.iter().product());
        if (chunk > 0 && worker.log().expire()) || self.run_tiles(worker, tiles).is_err() {
            self.next.fetch_max(self.chunks, Relaxed);
        }
        self.chunks_left() > 0
    }

    fn run_tiles(&self, worker: &mut Worker, mut tiles: Range<u128>) -> Result<(), Faulted> {
        let ([across, down, _], [width, height, _]) = (self.counts, self.tile);
        while !tiles.is_empty() {
            let (row, column) = (tiles.start / across, tiles.start % across);
            let position = [column, row % down, row / down];
            let corner @ [x, y, z] = [0, 1, 2].map(|axis| position[axis] as u32 * self.tile[axis]);
            let Some(version) = self.version else {
                worker.group(corner, self.tile)?;
                tiles.start += 1;
                continue;
            };
            // Whole rows go together, so that short ones are not slowed by these divisions.
            let left = tiles.end - tiles.start;
            let count = left.min(across - column);
            let rows = if count == across { (left / across).min(down - row % down) } else { 1 };
            let (right, bottom) = (x + count as u32 * width, y + rows as u32 * height);
            worker.block(version, x..right.min(self.range[0]), y..bottom.min(self.range[1]), z)?;
            tiles.start += rows * count;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;
    use crate::{Buffer, Device, Launch, Memory};

    /// The calling thread finishes first, and waits for the other.
    const UNEVEN: &str = "#[kernel] fn uneven(kc: KernelContext, arrived: &mut Array<i32>) {
        let v = arrived.array_view();
        let place = v.atomic_add(0, 1);
        for _ in 0..i32::MAX { if v.atomic_add(0, 0) == 2 { break; } }
        for _ in 0..place * 5_000_000 { v.atomic_add(0, 0); }
    }";

    #[test]
    fn a_waiting_launch_runs_no_job_of_the_callers_pool() {
        let source = trilby_frontends::kir::parse("uneven.kir", UNEVEN, &[]).unwrap().remove(0);
        let kernel = Arc::new(trilby_passes::compile(source).unwrap());
        let executable = Device::cpu(2.try_into().ok()).unwrap().load(kernel);
        let has_run = AtomicBool::new(false);
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().scope(|scope| {
            scope.spawn(|_| has_run.store(true, Relaxed));
            let mut arrived = 0_i32;
            let buffers = &mut [Buffer {
                memory: Memory::Write(bytemuck::bytes_of_mut(&mut arrived)),
                shape: &[1],
            }];
            let launch = Launch { range: Some([2, 1, 1]), buffers, ..Launch::default() };
            executable.launch(launch).unwrap().wait().unwrap();
            assert!(!has_run.load(Relaxed));
        });
    }
}
