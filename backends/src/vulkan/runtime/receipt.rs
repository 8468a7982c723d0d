//! What the caller of some queued work holds, to wait for it and to hear of it.

use std::sync::{Arc, OnceLock};

use super::results::{self, Reading};
use super::stream::Stream;
use crate::launch::Ticket;
use crate::{Completion, Error, Report};

/// Where the stream puts what some work has to tell, once its batch has finished.
pub(super) type Outcome = Arc<OnceLock<Result<Vec<Reading>, Error>>>;

/// The ticket for work in some batches.
pub(super) struct Receipt {
    stream: Arc<Stream>,
    /// That of the last.
    number: u64,
    outcomes: Vec<Outcome>,
}

impl Receipt {
    /// One for no work yet.
    pub(super) fn new(stream: &Arc<Stream>) -> Receipt {
        Receipt { stream: stream.clone(), number: 0, outcomes: Vec::new() }
    }

    pub(super) fn add(&mut self, number: u64, outcome: Option<Outcome>) {
        self.number = number;
        self.outcomes.extend(outcome);
    }
}

impl From<Receipt> for Completion {
    fn from(receipt: Receipt) -> Completion {
        Completion::queued(Arc::new(receipt))
    }
}

impl Ticket for Receipt {
    fn is_done(&self) -> bool {
        self.stream.has_finished(self.number)
    }

    fn wait(&self) -> Result<Report, Error> {
        self.stream.wait(self.number)?;
        let read = self
            .outcomes
            .iter()
            .map(|outcome| outcome.get().expect("its batch has been read").as_ref());
        results::report(
            read.collect::<Result<Vec<_>, _>>().map_err(Error::clone)?.into_iter().flatten(),
        )
    }
}
