//! A plan's tasks, in runs that each go to one device at once.

use std::collections::HashSet;

use trilby_backends::{Allocation, Recording};

use super::batch::Batch;
use super::{Frozen, in_task};
use crate::blame::Blame;
use crate::profile::Log;
use crate::run::{Mode, Step, wait};
use crate::storage::{Access, Locked, Ranges, UseKey};
use crate::task::Launch;
use crate::{Accelerator, Error, Result};

pub(super) struct Stage {
    accelerator: Accelerator,
    work: Kind,
}

enum Kind {
    /// A task that is launched anew each time.
    Launched(Launch),
    Batched(Batch),
    Replayed(Sequence),
}

/// Neighbouring tasks on a device with its own memory.
#[derive(Default)]
struct Sequence {
    tasks: Vec<Launch>,
    /// What they have wholly overwritten so far, by address.
    overwritten: Ranges,
    /// The task and the position of each argument that is unlike all before it. A replay looks
    /// only at these, so it costs the host no more for a long chain than for a short one.
    distinct: Vec<(usize, usize)>,
    keys: HashSet<UseKey>,
    /// The recording without timestamps, and the one with them.
    recorded: [Option<Recorded>; 2],
}

struct Recorded {
    recording: Recording,
    /// Where the distinct arguments were. If one has moved since, the recording is out of date.
    places: Vec<(Allocation, u64)>,
    /// Whether each task has work-items. The others are not in the recording.
    runs: Vec<bool>,
    blame: Blame,
}

impl Stage {
    /// The stages of a graph, in order. `devices` has one for each task.
    pub(super) fn plan(
        frozen: &Frozen,
        devices: &[Accelerator],
        batch_bytes: u64,
    ) -> Result<Vec<Stage>> {
        let mut stages: Vec<Stage> = Vec::new();
        let mut launches = Vec::new();
        for &number in &frozen.schedule {
            let (task, accelerator) = (&frozen.graph.tasks[number], &devices[number]);
            let made = task.launches(accelerator.info(), batch_bytes);
            let made = made.map_err(|error| in_task(&task.name, error))?;
            launches.extend(made.into_iter().map(|launch| (launch, accelerator)));
        }
        for (task, accelerator) in launches {
            let accelerator = accelerator.for_kernel(&task.kernel);
            let largest = accelerator.info().max_buffer_bytes;
            let limit = largest.min(batch_bytes);
            let windows = || task.arrays.iter().map(|(window, _)| window);
            // Slices of an oversized array have separate mirrors, which only the host can reconcile.
            let can_record = accelerator.queue().device.has_own_memory()
                && task.settings.timeout.is_none()
                && windows().all(|window| window.storage_fits(largest));
            let work = if windows().any(|window| window.byte_size() as u64 > limit) {
                Kind::Batched(Batch::new(&task, limit).map_err(|error| in_task(&task.name, error))?)
            } else if !can_record {
                Kind::Launched(task)
            } else if let Some(Stage { accelerator: last, work: Kind::Replayed(sequence) }) =
                stages.last_mut()
                && last == accelerator
            {
                sequence.push(task);
                continue;
            } else {
                let mut sequence = Sequence::default();
                sequence.push(task);
                Kind::Replayed(sequence)
            };
            stages.push(Stage { accelerator: accelerator.clone(), work });
        }
        Ok(stages)
    }

    /// Prepares the tasks, or runs them and waits.
    pub(super) fn run(&mut self, mode: Mode, log: &mut Log) -> Result<()> {
        let accelerator = &self.accelerator;
        match &mut self.work {
            Kind::Launched(task) => accelerator
                .step(&task.name, &task.call())
                .run(mode, log)
                .map_err(|error| in_task(&task.name, error)),
            Kind::Batched(batch) => batch.run(accelerator, mode, log),
            Kind::Replayed(sequence) => sequence.run(accelerator, mode, log),
        }
    }

    pub(super) fn barriers(&self) -> usize {
        let Kind::Replayed(sequence) = &self.work else { return 0 };
        sequence.recorded.iter().flatten().next().map_or(0, |one| one.recording.barriers())
    }
}

impl Sequence {
    fn push(&mut self, mut task: Launch) {
        // All arrays are placed before any task runs, so this one must not ask for an upload of
        // what an earlier one will have replaced.
        for (window, access) in &mut task.arrays {
            if window.byte_size() > 0 && self.overwritten.gaps(&window.addresses()).is_empty() {
                *access = Access::Overwrite;
            } else if *access == Access::Overwrite {
                self.overwritten.insert(&window.addresses());
            }
        }
        for (position, array) in task.call().arrays.iter().enumerate() {
            self.distinct
                .extend(self.keys.insert(array.key()).then_some((self.tasks.len(), position)));
        }
        self.tasks.push(task);
    }

    fn run(&mut self, accelerator: &Accelerator, mode: Mode, log: &mut Log) -> Result<()> {
        let queue = accelerator.queue();
        queue.poll()?;
        let argument = |&(task, position): &(usize, usize)| {
            let task = &self.tasks[task];
            (task.name.as_str(), task.call().arrays[position])
        };
        let arguments: Vec<_> = self.distinct.iter().map(argument).collect();
        let mut locked = Locked::new(arguments.iter().map(|(_, array)| array));
        let (mut places, mut inputs) = (Vec::new(), Vec::new());
        for (task, array) in &arguments {
            log.about(task, Some(array.name));
            let place = locked.on_device(queue, array, &mut inputs, log);
            places.push(place.map_err(|error| in_task(task, error))?);
        }
        self.recorded.iter_mut().for_each(|slot| drop(slot.take_if(|old| old.places != places)));
        let recorded = match &mut self.recorded[usize::from(log.is_on())] {
            Some(recorded) => recorded,
            none => {
                let (recording, runs) = record(accelerator, &self.tasks, &mut locked, log)?;
                let recorded = self.tasks.iter().zip(&runs).filter(|(_, runs)| **runs);
                let blame =
                    Blame::Replay(recorded.map(|(launch, _)| launch.task.clone()).collect());
                none.insert(Recorded { recording, places, runs, blame })
            }
        };
        if mode == Mode::Prepare {
            return Ok(());
        }

        let completion = recorded.recording.replay().map_err(Error::device)?;
        let work = queue.push(completion.clone(), inputs, recorded.blame.clone());
        for ((_, array), (allocation, _)) in arguments.iter().zip(&recorded.places) {
            locked.wrote(array, allocation, &work);
        }
        drop(locked);
        let report = wait(&work, &completion)?;
        let mut times = report.times.iter();
        for (task, &runs) in self.tasks.iter().zip(&recorded.runs) {
            log.ran(&task.name, &queue.device, if runs { times.next() } else { None });
        }
        Ok(())
    }
}

/// The recording of `tasks`, whose arrays have been placed, and whether each has work-items.
fn record(
    accelerator: &Accelerator,
    tasks: &[Launch],
    locked: &mut Locked,
    log: &mut Log,
) -> Result<(Recording, Vec<bool>)> {
    let calls: Vec<_> = tasks.iter().map(Launch::call).collect();
    let steps = tasks.iter().zip(&calls);
    let steps: Vec<_> = steps.map(|(task, call)| accelerator.step(&task.name, call)).collect();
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
    let recording = accelerator.queue().device.record(launches).map_err(Error::device)?;
    steps.iter().for_each(Step::dump_new_code);
    Ok((recording, runs))
}
