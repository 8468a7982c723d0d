//! A task as its graph keeps it.

use smallvec::SmallVec;

use crate::storage::Use;
use crate::task::{Kind, Launch, Routine};
use crate::{DeviceInfo, Result, Task};

#[derive(Clone)]
pub(super) struct Node {
    pub(super) name: String,
    work: Work,
}

#[derive(Clone)]
enum Work {
    Launch(Launch),
    Routine(Routine),
}

impl Node {
    pub(super) fn of(name: &str, task: Task) -> Result<Node> {
        let work = match task.0 {
            Kind::Call(call) => Work::Launch(Launch::of(name, &call)?),
            Kind::Routine(routine) => Work::Routine(routine?),
        };
        Ok(Node { name: name.into(), work })
    }

    /// The name of its kernel or its routine.
    pub(super) fn title(&self) -> &str {
        match &self.work {
            Work::Launch(launch) => launch.kernel.name(),
            Work::Routine(routine) => routine.name,
        }
    }

    pub(super) fn arrays(&self) -> SmallVec<[Use<'_>; 4]> {
        match &self.work {
            Work::Launch(launch) => launch.call().arrays,
            Work::Routine(routine) => routine.arrays().collect(),
        }
    }

    /// What `device` must run. A routine keeps its scratch within `batch_bytes`.
    pub(super) fn launches(&self, device: &DeviceInfo, batch_bytes: u64) -> Result<Vec<Launch>> {
        let routine = match &self.work {
            Work::Launch(launch) => return Ok(vec![launch.clone()]),
            Work::Routine(routine) => routine,
        };
        let mut device = device.clone();
        device.max_buffer_bytes = device.max_buffer_bytes.min(batch_bytes);
        routine.launches(&self.name, &device)
    }
}
