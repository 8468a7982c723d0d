//! A task graph with a device for each task.

use std::fmt;
use std::sync::Arc;

use super::stage::Stage;
use super::{Download, Frozen, Node, Upload, dot};
use crate::profile::Log;
use crate::run::Mode;
use crate::{Accelerator, Error, Profile, Result};

/// A [`Snapshot`](crate::Snapshot) with a device for each task, ready to execute.
///
/// On a GPU its launches are recorded once and replayed, with barriers only between tasks that
/// depend on each other. What it leaves on a device stays there for other plans and launches.
pub struct ExecutionPlan {
    frozen: Arc<Frozen>,
    /// One for each task.
    devices: Vec<Accelerator>,
    batch_bytes: u64,
    /// Made at the first use after any change.
    stages: Option<Vec<Stage>>,
}

impl ExecutionPlan {
    pub(super) fn new(frozen: Arc<Frozen>, accelerator: &Accelerator) -> ExecutionPlan {
        let devices = vec![accelerator.clone(); frozen.graph.tasks.len()];
        ExecutionPlan { frozen, devices, batch_bytes: u64::MAX, stages: None }
    }

    /// Runs every task on `accelerator`.
    #[must_use]
    pub fn with_device(mut self, accelerator: &Accelerator) -> ExecutionPlan {
        self.devices.fill(accelerator.clone());
        ExecutionPlan { stages: None, ..self }
    }

    /// Runs the task called `task` on `accelerator`.
    pub fn with_task_device(
        mut self,
        task: &str,
        accelerator: &Accelerator,
    ) -> Result<ExecutionPlan> {
        let graph = &self.frozen.graph;
        let missing = || Error::Argument(format!("`{}` has no task `{task}`", graph.name));
        let number = *self.frozen.numbers.get(task).ok_or_else(missing)?;
        self.devices[number] = accelerator.clone();
        Ok(ExecutionPlan { stages: None, ..self })
    }

    /// Runs in chunks each task that has an array of more than `bytes`. Without this, the limit is
    /// the size of the device's largest buffer.
    ///
    /// Such a task must be element-wise: along one axis of the range, each work-item touches only
    /// its own element, row or plane of every array that is written or too large. Any other is
    /// refused. Work-item ids, lengths and faults are the same as without chunks.
    #[must_use]
    pub fn with_batches(self, bytes: u64) -> ExecutionPlan {
        ExecutionPlan { batch_bytes: bytes, stages: None, ..self }
    }

    /// Makes the code, places the arrays and records the launches. No task runs.
    pub fn warm_up(&mut self) -> Result<()> {
        self.run_stages(Mode::Prepare, &mut Log::default())
    }

    /// Runs the tasks and the transfers, and waits for them.
    pub fn execute(&mut self) -> Result<()> {
        self.run(&mut Log::default())
    }

    /// Executes once, and says where the time went and which bytes moved.
    pub fn profile(&mut self) -> Result<Profile> {
        let mut log = Log::on();
        self.run(&mut log)?;
        Ok(log.finish())
    }

    /// Copies back the arrays that were declared [`Download::OnDemand`].
    pub fn download(&self) -> Result<()> {
        self.transfer_to_host(Download::OnDemand, &mut Log::default())
    }

    /// Frees the device memory of its arrays. No value is lost, and the plan can execute again.
    ///
    /// Memory that another plan has recorded lasts until that plan executes, frees it or is dropped.
    pub fn free_device_memory(&mut self) -> Result<()> {
        self.stages = None;
        let mut arrays = self.frozen.graph.tasks.iter().flat_map(Node::arrays);
        arrays.try_for_each(|array| array.window.evict(&mut Log::default()))
    }

    /// The barriers between its recorded launches, once it has warmed up or executed.
    pub fn barriers(&self) -> usize {
        self.stages.iter().flatten().map(Stage::barriers).sum()
    }

    /// Its tasks, devices, dependencies and transfers, for Graphviz.
    pub fn to_dot(&self) -> String {
        dot::render(&self.frozen, &self.devices)
    }

    fn run(&mut self, log: &mut Log) -> Result<()> {
        let uploads = self.frozen.graph.uploads.iter();
        uploads
            .filter(|(_, when)| *when == Upload::EveryExecution)
            .for_each(|(array, _)| array.expire());
        self.run_stages(Mode::Wait, log)?;
        self.transfer_to_host(Download::EveryExecution, log)
    }

    fn run_stages(&mut self, mode: Mode, log: &mut Log) -> Result<()> {
        let stages = match &mut self.stages {
            Some(stages) => stages,
            none => none.insert(Stage::plan(&self.frozen, &self.devices, self.batch_bytes)?),
        };
        stages.iter_mut().try_for_each(|stage| stage.run(mode, log))
    }

    fn transfer_to_host(&self, now: Download, log: &mut Log) -> Result<()> {
        let Frozen { graph, writers, .. } = &*self.frozen;
        for ((array, _), writer) in
            graph.downloads.iter().zip(writers).filter(|((_, when), _)| *when == now)
        {
            // Arrays have no names, so a download takes that of the last parameter that wrote it.
            match writer.map(|(task, position)| (&graph.tasks[task], position)) {
                Some((task, position)) => log.about(&task.name, Some(task.arrays()[position].name)),
                None => log.about(&graph.name, None),
            }
            array.download(log)?;
        }
        Ok(())
    }
}

impl fmt::Debug for ExecutionPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {:?}", self.frozen.graph, self.devices)
    }
}
