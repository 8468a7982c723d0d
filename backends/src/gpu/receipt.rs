//! What the caller of some queued work holds, to wait for it and to hear of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::log::Findings;
use crate::launch::Ticket;
use crate::{Completion, Error, Report};

/// A queue whose work has rising numbers, and finishes in their order.
pub(crate) trait Timeline: Send + Sync {
    /// Waits until the work with this number has finished, and has been read. Other threads may go on meanwhile.
    fn wait(&self, number: u64) -> Result<(), Error>;

    /// Whether [`wait`](Timeline::wait) is known to return at once.
    fn has_finished(&self, number: u64) -> bool;

    /// Waits for all work.
    fn finish(&self) -> Result<(), Error>;
}

/// Where a queue puts what some work has to tell, once that has finished.
pub(crate) type Outcome = Arc<OnceLock<Result<Vec<Reading>, Error>>>;

/// The ticket for work with some numbers.
pub(crate) struct Receipt {
    timeline: Arc<dyn Timeline>,
    /// The last of them.
    number: u64,
    outcomes: Vec<Outcome>,
}

impl Receipt {
    /// One for no work yet.
    pub(crate) fn new(timeline: Arc<dyn Timeline>) -> Receipt {
        Receipt { timeline, number: 0, outcomes: Vec::new() }
    }

    pub(crate) fn add(&mut self, number: u64, outcome: Option<Outcome>) {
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
        self.timeline.has_finished(self.number)
    }

    fn wait(&self) -> Result<Report, Error> {
        self.timeline.wait(self.number)?;
        let read = self
            .outcomes
            .iter()
            .map(|outcome| outcome.get().expect("its work has been read").as_ref());
        report(read.collect::<Result<Vec<_>, _>>().map_err(Error::clone)?.into_iter().flatten())
    }
}

/// What some parts of one launch have to tell.
#[derive(Clone, Default)]
pub(crate) struct Reading {
    /// The launch's place in its recording.
    pub(crate) launch: usize,
    pub(crate) findings: Findings,
    pub(crate) time: Option<Duration>,
}

/// The report of the launches whose parts gave these `readings`, in order, or the first fault.
fn report<'r>(readings: impl Iterator<Item = &'r Reading>) -> Result<Report, Error> {
    let (mut report, mut readings) = (Report::default(), readings.peekable());
    while let Some(first) = readings.next() {
        let Reading { launch, mut findings, mut time } = first.clone();
        while let Some(part) = readings.next_if(|part| part.launch == launch) {
            findings.extend(&part.findings);
            time = time.into_iter().chain(part.time).reduce(Duration::saturating_add);
        }
        findings.fault.iter_mut().for_each(|fault| fault.recorded_launch = launch);
        findings.add_to(&mut report)?;
        report.times.extend(time);
    }
    Ok(report)
}
