//! Hands the chunks of a launch to threads.
//!
//! The calling thread always works. It calls for help at once if it expects the launch to be long,
//! and otherwise only when it finds that it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use smallvec::SmallVec;
use trilby_ir::{Table, limits};
use trilby_passes::map::ThreadBins;

use super::abi;
use super::grid::{Grid, Tiling};
use super::jit::Code;
use super::log::Log;
use super::machine::Machine;
use super::plan::{Gang, Plan};
use super::worker::{Job, Worker};
use crate::backend::{Dispatch, Program};
use crate::interrupt::Vigil;
use crate::sites::Sites;
use crate::{Completion, Error, Report};

/// Work that is not worth waking another thread for.
const SHORT: Duration = Duration::from_micros(60);

const CYCLES_PER_SECOND: f32 = 3e9;

/// What code may take of the stack of a thread that is not ours.
const BORROWED_STACK_BYTES: usize = 64 << 10;

pub(super) struct CpuProgram {
    code: Code,
    gangs: Vec<Gang>,
    tiling: Tiling,
    is_repeatable: bool,
    bins: Vec<ThreadBins>,
    tables: Vec<Arc<Table>>,
    sites: Arc<Sites>,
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
            tiling: Tiling {
                group: plan.cooperates.then_some(plan.group),
                blocking: plan.blocking,
                is_bounded,
            },
            is_repeatable: plan.is_repeatable,
            bins: plan.versions[0].core.runner.thread_bins().into(),
            tables: plan.tables.iter().map(|table| table.1.clone()).collect(),
            sites: plan.sites.clone(),
            pace: AtomicU32::new(pace.to_bits()),
            pool,
        })
    }

    /// That of each version.
    pub(super) fn gangs(&self) -> &[Gang] {
        &self.gangs
    }

    pub(super) fn threads(&self) -> u64 {
        self.pool.current_num_threads() as u64
    }

    pub(super) fn words(&self, dispatch: &mut Dispatch) -> SmallVec<[u64; 32]> {
        abi::words(dispatch, &self.tables)
    }

    pub(super) fn log(&self, time_limit: Option<Duration>) -> Log<'_> {
        Log::new(&self.sites, time_limit)
    }

    /// The launch with these `words`.
    ///
    /// # Safety
    ///
    /// They are those of a validated launch of this program, whose buffers stay borrowed while the job lives.
    /// Its workers are given only work-items of that launch's range.
    #[allow(unsafe_code)]
    pub(super) unsafe fn job<'a>(&'a self, words: &'a [u64], log: &'a Log) -> Job<'a> {
        let CpuProgram { code, gangs, tiling, is_repeatable, bins, .. } = self;
        Job { code, gangs, group: tiling.group, is_repeatable: *is_repeatable, bins, words, log }
    }

    /// That of `range`, for the version that is quickest on so many `threads`.
    pub(super) fn grid(&self, range: [u32; 3], threads: u64) -> Grid {
        let version = Gang::quickest(&self.gangs, range, threads).0;
        Grid::new(self.tiling, (version, self.gangs[version]), range, self.threads())
    }

    pub(super) fn needs_deep_stack(&self) -> bool {
        self.code.stack_bytes > BORROWED_STACK_BYTES
    }

    /// Does `work`, while so many `helpers` each `help` under their number. Waits for them all, and meanwhile
    /// asks whether the launch `is_over`, which passes an interrupt on.
    pub(super) fn with_helpers(
        &self,
        helpers: usize,
        is_over: &(dyn Fn() -> bool + Sync),
        help: impl Fn(usize) + Sync,
        work: impl FnOnce() + Send,
    ) {
        if helpers == 0 {
            return work();
        }
        let help = &help;
        let together = || {
            self.pool.in_place_scope(|scope| {
                let vigil = Vigil::new();
                for (number, token) in (0..helpers).map(|number| (number, vigil.token())) {
                    scope.spawn(move |_| {
                        help(number);
                        drop(token);
                    });
                }
                work();
                vigil.keep(is_over);
            })
        };
        // A thread of the caller's own pool would run that pool's jobs while it waits, and one
        // of those might wait for this launch's arrays.
        match rayon::current_thread_index() {
            Some(_) => on_own_stack(is_over, together),
            None => together(),
        }
    }

    fn run(&self, job: &Job, range: [u32; 3]) -> Result<Duration, Error> {
        let started = Instant::now();
        let items = range.iter().map(|&length| length as f32).product::<f32>();
        let is_short = items * f32::from_bits(self.pace.load(Relaxed)) < SHORT.as_secs_f32();
        let grid = self.grid(range, if is_short { 1 } else { self.threads() });

        let mut worker = Worker::new(job)?;
        if is_short {
            while grid.run_chunk(&mut worker) && started.elapsed() < SHORT {}
        }
        let helpers = grid.chunks_left().min(self.threads()).saturating_sub(1);
        // A helper that finds no memory leaves its share to the others.
        let help = |_| {
            if let Ok(mut helper) = Worker::new(job) {
                while grid.run_chunk(&mut helper) {}
            }
        };
        // The wait for helpers is left out, or a short launch would seem to need them for ever.
        self.with_helpers(helpers as usize, &|| job.log.is_time_up(), help, || {
            while grid.run_chunk(&mut worker) {}
            drop(worker);
            let seconds = started.elapsed().as_secs_f32() * (helpers + 1) as f32;
            self.pace.store((seconds / items).to_bits(), Relaxed);
        });
        Ok(started.elapsed())
    }
}

/// Does `work` on a thread with a deep stack, while this one watches for an interrupt.
pub(super) fn on_own_stack<T: Send>(
    is_over: &dyn Fn() -> bool,
    work: impl FnOnce() -> T + Send,
) -> T {
    let vigil = Vigil::new();
    let Some(token) = vigil.token() else { return limits::on_deep_thread(work) };
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || (limits::on_deep_thread(work), drop(token)).0);
        vigil.keep(is_over);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Program for CpuProgram {
    fn launch(&self, mut dispatch: Dispatch) -> Result<Completion, Error> {
        let (words, log) = (self.words(&mut dispatch), self.log(dispatch.time_limit));
        // SAFETY: the executable has validated `dispatch`, which borrows its buffers until this returns.
        // `run` deals out its range.
        #[allow(unsafe_code)]
        let job = unsafe { self.job(&words, &log) };
        let run = || self.run(&job, dispatch.range);
        let time =
            if self.needs_deep_stack() { on_own_stack(&|| log.is_time_up(), run) } else { run() }?;
        let times = dispatch.timed.then_some(time).into_iter().collect();
        Ok(Completion::done(log.finish().map(|report| Report { times, ..report })))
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
