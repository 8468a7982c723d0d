//! Launches that are checked once, and run many times.

use super::cache::Occasion;
use super::{Executable, Visit};
use crate::backend::{Dispatch, Program, Replay};
use crate::{Completion, Device, Error, Launch};

/// How often a recording is expected to be replayed.
const REPLAYS: u32 = 64;

/// Launches recorded once. They keep their code and their memory alive.
pub struct Recording(Box<dyn Replay>);

impl Device {
    /// Records launches on a device with its own memory, to replay them at little cost.
    pub fn record(&self, launches: Vec<(&Executable, Launch)>) -> Result<Recording, Error> {
        let (mut recorder, mut recorded) = (self.queue()?.recorder(), 0);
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
            let each = &mut |program: &dyn Program, dispatch: Dispatch| {
                recorder.add(recorded, program, &dispatch)
            };
            let range = executable
                .visit(launch, &mut Visit { occasion: Occasion::Recording(REPLAYS), each })?;
            recorded += usize::from(!range.contains(&0));
        }
        recorder.finish().map(Recording)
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
