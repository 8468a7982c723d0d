//! Launches that are checked once, and run many times.

use super::Executable;
use super::cache::Occasion;
use crate::backend::Replay;
use crate::{Completion, Device, Error, Launch};

/// How often a recording is expected to be replayed.
const REPLAYS: u32 = 64;

/// Launches recorded once. They keep their code and their memory alive.
pub struct Recording(Box<dyn Replay>);

impl Device {
    /// Records launches on a device with its own memory, to replay them at little cost.
    pub fn record(&self, launches: Vec<(&Executable, Launch)>) -> Result<Recording, Error> {
        let mut dispatches = Vec::new();
        for (executable, launch) in launches {
            if executable.device() != self {
                return Err(Error::Launch(format!(
                    "a kernel of another device cannot be recorded on {}",
                    self.info()
                )));
            }
            if launch.time_limit.is_some() {
                return Err(Error::Launch("a launch with a time limit cannot be recorded".into()));
            }
            dispatches.extend(executable.dispatch(launch, Occasion::Recording(REPLAYS))?);
        }
        self.queue()?.record(dispatches).map(Recording)
    }
}

impl Recording {
    /// Queues the launches, in their order.
    pub fn replay(&self) -> Result<Completion, Error> {
        self.0.replay()
    }

    /// How many barriers stand between them.
    pub fn barriers(&self) -> usize {
        self.0.barriers()
    }
}
