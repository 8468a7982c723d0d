//! Neighbouring jobs on a device with its own memory, which are recorded once and replayed.

use std::collections::HashSet;
use std::sync::Arc;

use trilby_backends::{Allocation, Completion, Recording};
use trilby_ir::Constant;

use super::in_task;
use super::job::Job;
use crate::blame::Blame;
use crate::profile::Log;
use crate::queue::Work;
use crate::run::{Mode, Step, wait};
use crate::storage::{Access, Locked, Ranges, UseKey, Window};
use crate::{Accelerator, Error, Result};

pub(super) struct Sequence {
    accelerator: Accelerator,
    jobs: Vec<Job>,
    /// What they have wholly overwritten so far, by address.
    overwritten: Ranges,
    /// The job and the position of each argument that is unlike all before it. A replay looks
    /// only at these, so it costs the host no more for a long chain than for a short one.
    distinct: Vec<(usize, usize)>,
    keys: HashSet<UseKey>,
    /// The recording without timestamps, and the one with them.
    recorded: [Option<Recorded>; 2],
    /// Whether it has changed since it last ran. It may then change again, and is not worth recording.
    pub(super) has_changed: bool,
    /// The table of its recording, if that is [stoppable](trilby_backends::Device::record_stoppable).
    table: Option<Window>,
}

struct Recorded {
    recording: Recording,
    /// Where the distinct arguments were. If one has moved since, the recording is out of date.
    places: Vec<(Allocation, u64)>,
    /// Whether each job has work-items. The others are not in the recording.
    runs: Vec<bool>,
    blame: Blame,
}

/// The last of what has been queued. It fails if any of that does.
pub(super) struct Queued(Arc<Work>, Completion);

/// How to start a sequence.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// Launch each job once.
    Launch,
    /// Record it if that has not been done, and replay it so many times.
    Replay(usize),
}

impl Queued {
    pub(super) fn wait(&self) -> Result<()> {
        wait(&self.0, &self.1).map(drop)
    }
}

impl Sequence {
    pub(super) fn new(accelerator: &Accelerator) -> Sequence {
        let (jobs, overwritten, distinct, keys, recorded, has_changed, table) = Default::default();
        let accelerator = accelerator.clone();
        Sequence { accelerator, jobs, overwritten, distinct, keys, recorded, has_changed, table }
    }

    /// A sequence that one of its jobs can stop, by setting `table` to zeros.
    ///
    /// # Safety
    ///
    /// `table` is a whole array, which one of the jobs takes. Nothing but zeros is ever written to it.
    #[allow(unsafe_code)]
    pub(super) unsafe fn stoppable(accelerator: &Accelerator, table: Window) -> Sequence {
        Sequence { table: Some(table), ..Sequence::new(accelerator) }
    }

    pub(super) fn accelerator(&self) -> &Accelerator {
        &self.accelerator
    }

    pub(super) fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    pub(super) fn push(&mut self, mut job: Job) {
        // All arrays are placed before any job runs, so this one must not ask for an upload of
        // what an earlier one will have replaced.
        for (window, access) in &mut job.launch.arrays {
            if window.byte_size() > 0 && self.overwritten.gaps(&window.addresses()).is_empty() {
                *access = Access::Overwrite;
            } else if *access == Access::Overwrite {
                self.overwritten.insert(&window.addresses());
            }
        }
        for (position, array) in job.launch.call().arrays.iter().enumerate() {
            self.distinct
                .extend(self.keys.insert(array.key()).then_some((self.jobs.len(), position)));
        }
        self.jobs.push(job);
    }

    /// The scalars of one job. They are about to change, so the recordings are dropped.
    pub(super) fn scalars_mut(&mut self, job: usize) -> &mut [Constant] {
        (self.recorded, self.has_changed) = ([None, None], true);
        &mut self.jobs[job].launch.scalars
    }

    pub(super) fn barriers(&self) -> usize {
        self.recorded.iter().flatten().next().map_or(0, |one| one.recording.barriers())
    }

    /// Prepares the jobs, or runs them and waits.
    pub(super) fn run(&mut self, mode: Mode, log: &mut Log) -> Result<()> {
        self.accelerator.interrupt().check()?;
        let start = match std::mem::take(&mut self.has_changed) {
            _ if mode == Mode::Prepare => Start::Replay(0),
            true if !log.is_on() => Start::Launch,
            _ => Start::Replay(1),
        };
        let Some(Queued(work, completion)) = self.start(start, None, log)? else { return Ok(()) };
        let report = wait(&work, &completion)?;
        if let Some(recorded) = self.recorded[1].as_ref().filter(|_| log.is_on()) {
            let (mut times, device) = (report.times.iter(), &self.accelerator.queue().device);
            for (job, &runs) in self.jobs.iter().zip(&recorded.runs) {
                log.ran(job.name(), device, if runs { times.next() } else { None });
            }
        }
        Ok(())
    }

    /// Places the arrays, and queues the jobs `after` some earlier work. Nothing is queued if there are no
    /// replays, or if it is stoppable and cannot be recorded so.
    pub(super) fn start(
        &mut self,
        start: Start,
        after: Option<&Queued>,
        log: &mut Log,
    ) -> Result<Option<Queued>> {
        let queue = self.accelerator.queue();
        queue.poll()?;
        let argument = |&(job, position): &(usize, usize)| {
            let job = &self.jobs[job];
            (job.name(), job.launch.call().arrays[position])
        };
        let arguments: Vec<_> = self.distinct.iter().map(argument).collect();
        let mut locked = Locked::new(arguments.iter().map(|(_, array)| array));
        let (mut places, mut inputs) = (Vec::new(), Vec::from_iter(after.map(|it| it.0.clone())));
        for (task, array) in &arguments {
            log.about(task, Some(array.name));
            let place = locked.on_device(queue, array, &mut inputs, log);
            places.push(place.map_err(|error| in_task(task, error))?);
        }
        self.recorded.iter_mut().for_each(|slot| drop(slot.take_if(|old| old.places != places)));

        let mut last = None;
        let mut push = |completion: Completion, blame: &Blame| {
            let work = queue.push(completion.clone(), std::mem::take(&mut inputs), blame.clone());
            inputs.push(work.clone());
            last = Some(Queued(work, completion));
        };
        let outcome = match start {
            Start::Launch => {
                with_launches(&self.accelerator, &self.jobs, &mut locked, log, |launches, _| {
                    launches.into_iter().zip(&self.jobs).try_for_each(
                        |((executable, launch), job)| {
                            let launched = executable.launch(launch);
                            push(
                                launched.map_err(|error| job.launch.kernel.error(error))?,
                                &job.blame,
                            );
                            Ok(())
                        },
                    )
                })
            }
            Start::Replay(times) => {
                let slot = usize::from(log.is_on());
                if self.recorded[slot].is_none() {
                    let is_table =
                        |window| self.table.as_ref().is_some_and(|it| it.is_same(window));
                    let table = arguments.iter().position(|(_, array)| is_table(array.window));
                    self.recorded[slot] = self.record(&places, table, &mut locked, log)?;
                }
                let Some(Recorded { recording, blame, .. }) = &self.recorded[slot] else {
                    return Ok(None);
                };
                let replay = |_| recording.replay().map(|completion| push(completion, blame));
                recording
                    .resume()
                    .and_then(|()| (0..times).try_for_each(replay))
                    .map_err(Error::device)
            }
        };
        // Even after an error, what has been queued will write.
        if let Some(Queued(work, _)) = &last {
            for ((_, array), (allocation, _)) in arguments.iter().zip(&places) {
                locked.wrote(array, allocation, work);
            }
        }
        outcome.map(|()| last)
    }

    /// Records the jobs. The distinct arguments have these `places`, and `table` is the position of the table of sizes among them.
    fn record(
        &self,
        places: &[(Allocation, u64)],
        table: Option<usize>,
        locked: &mut Locked,
        log: &mut Log,
    ) -> Result<Option<Recorded>> {
        let device = &self.accelerator.queue().device;
        with_launches(&self.accelerator, &self.jobs, locked, log, |launches, runs| {
            #[allow(unsafe_code)]
            let recording = match table {
                None => device.record(launches).map(Some),
                // SAFETY: by the promise of `stoppable`.
                Some(table) => unsafe { device.record_stoppable(launches, &places[table].0) },
            };
            let recorded = self.jobs.iter().zip(&runs).filter(|(_, runs)| **runs);
            let blame = Blame::Replay(recorded.map(|(job, _)| job.blame.clone()).collect());
            let places = places.into();
            Ok(recording.map_err(Error::device)?.map(|recording| Recorded {
                recording,
                places,
                runs,
                blame,
            }))
        })
    }
}

type Launches<'a, 'm> = Vec<(&'a trilby_backends::Executable, trilby_backends::Launch<'a, 'm>)>;

/// Checks all of `jobs`, whose arrays have been placed, and makes their code. Then gives `act` their launches,
/// and whether each has work-items.
fn with_launches<T>(
    accelerator: &Accelerator,
    jobs: &[Job],
    locked: &mut Locked,
    log: &mut Log,
    act: impl FnOnce(Launches, Vec<bool>) -> Result<T>,
) -> Result<T> {
    let calls: Vec<_> = jobs.iter().map(Job::call).collect();
    let steps = jobs.iter().zip(&calls);
    let steps: Vec<_> = steps.map(|(job, call)| accelerator.step(job.name(), call)).collect();
    let place = |step: &Step| step.place(locked, &mut Vec::new(), log);
    let places = steps.iter().map(place).collect::<Result<Vec<_>>>()?;
    let mut buffers: Vec<_> =
        steps.iter().zip(&places).map(|(step, places)| step.buffers(places)).collect();
    let (mut launches, mut runs) = (Vec::new(), Vec::new());
    for (step, buffers) in steps.iter().zip(&mut buffers) {
        let range = step.prepare(buffers, log).map_err(|error| in_task(step.name, error))?;
        runs.push(!range.contains(&0));
        launches.push((&*step.executable, step.call.launch(buffers, log.is_on())));
    }
    let outcome = act(launches, runs);
    steps.iter().for_each(Step::dump_new_code);
    outcome
}
