//! A plan's tasks, in runs that each go to one device at once.

use trilby_backends::Recording;

use super::batch::Batch;
use super::{Frozen, in_task};
use crate::profile::Log;
use crate::run::{Mode, Places, Step, wait};
use crate::storage::{Access, Locked, Window};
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
    /// What they have wholly overwritten so far.
    overwritten: Vec<Window>,
    /// The recording without timestamps, and the one with them.
    recorded: [Option<Recorded>; 2],
}

struct Recorded {
    recording: Recording,
    /// Where each task's arrays were. If one has moved since, the recording is out of date.
    places: Vec<Places>,
    /// Whether each task has work-items. The others are not in the recording.
    runs: Vec<bool>,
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
        for number in frozen.dependencies.schedule() {
            let (task, accelerator) = (&frozen.graph.tasks[number], &devices[number]);
            let made = task.launches(accelerator.info(), batch_bytes);
            let made = made.map_err(|error| in_task(&task.name, error))?;
            launches.extend(made.into_iter().map(|launch| (launch, accelerator)));
        }
        for (task, accelerator) in launches {
            let largest = accelerator.info().max_buffer_bytes;
            let limit = largest.min(batch_bytes);
            let windows = || task.arrays.iter().map(|(window, _)| window);
            // Slices of an oversized array have separate mirrors, which only the host can reconcile.
            let can_record = accelerator.queue().device.has_own_memory()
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
            if self.overwritten.iter().any(|earlier| earlier.covers(window)) {
                *access = Access::Overwrite;
            } else if *access == Access::Overwrite {
                self.overwritten.push(window.clone());
            }
        }
        self.tasks.push(task);
    }

    fn run(&mut self, accelerator: &Accelerator, mode: Mode, log: &mut Log) -> Result<()> {
        let calls: Vec<_> = self.tasks.iter().map(Launch::call).collect();
        let steps = self.tasks.iter().zip(&calls);
        let steps: Vec<_> = steps.map(|(task, call)| accelerator.step(&task.name, call)).collect();
        accelerator.queue().poll()?;

        let arrays = calls.iter().flat_map(|call| &call.arrays);
        let (mut locked, mut inputs) = (Locked::new(arrays), Vec::new());
        let place = |step: &Step| {
            step.place(&mut locked, &mut inputs, log).map_err(|error| in_task(step.name, error))
        };
        let places = steps.iter().map(place).collect::<Result<Vec<_>>>()?;
        self.recorded.iter_mut().for_each(|slot| drop(slot.take_if(|old| old.places != places)));
        let recorded = match &mut self.recorded[usize::from(log.is_on())] {
            Some(recorded) => recorded,
            none => none.insert(record(accelerator, &steps, places, log)?),
        };
        if mode == Mode::Prepare {
            return Ok(());
        }

        let completion = recorded.recording.replay().map_err(Error::device)?;
        let work = accelerator.queue().push(completion.clone(), inputs, [0; 3]);
        steps
            .iter()
            .zip(&recorded.places)
            .for_each(|(step, places)| step.wrote(&mut locked, places, &work));
        drop(locked);
        let report = wait(&work, &completion)?;
        let mut times = report.times.iter();
        for (step, &runs) in steps.iter().zip(&recorded.runs) {
            step.log_time(if runs { times.next() } else { None }, log);
        }
        Ok(())
    }
}

fn record(
    accelerator: &Accelerator,
    steps: &[Step],
    places: Vec<Places>,
    log: &mut Log,
) -> Result<Recorded> {
    let mut buffers: Vec<_> =
        steps.iter().zip(&places).map(|(step, places)| step.buffers(places)).collect();
    let (mut launches, mut runs) = (Vec::new(), Vec::new());
    for (step, buffers) in steps.iter().zip(&mut buffers) {
        let range = step.prepare(buffers, log).map_err(|error| in_task(step.name, error))?;
        runs.push(!range.contains(&0));
        launches.push((&*step.executable, step.call.launch(buffers, log.is_on())));
    }
    let recording = accelerator.queue().device.record(launches).map_err(Error::device)?;
    drop(buffers);
    Ok(Recorded { recording, places, runs })
}
