//! What a fault should say that its device cannot know.

use std::sync::Arc;

use trilby_ir::Name;

use crate::Error;

/// Whose work a device is doing.
#[derive(Clone)]
pub(crate) enum Blame {
    Launch {
        task: Option<Name>,
        /// Where its range starts, if it is a chunk of a batch.
        origin: [u32; 3],
    },
    /// The task of each launch in a recording.
    Replay(Arc<[Option<Name>]>),
}

impl Blame {
    /// A whole launch, which may be one of a task.
    pub(crate) fn of(task: Option<Name>) -> Blame {
        Blame::Launch { task, origin: [0; 3] }
    }

    /// `error`, with its task and its place in the whole range if it is a fault.
    pub(crate) fn complete(&self, mut error: Error) -> Error {
        let Error::Fault(fault) = &mut error else { return error };
        let (task, origin) = match self {
            Blame::Launch { task, origin } => (task, *origin),
            Blame::Replay(tasks) => (&tasks[std::mem::take(&mut fault.recorded_launch)], [0; 3]),
        };
        fault.task = task.clone();
        fault.shift(origin);
        error
    }
}
