//! The queue of a device: one CUDA stream, with an event after each piece of work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::context::{Context, Owned};
use super::driver::{Driver, Status};
use super::memory::Buffer;
use super::results::{Results, Supplies};
use super::reuse::{Lease, Pool, Ring};
use crate::Error;
use crate::gpu::{Outcome, Timeline};
use crate::sync::lock;

/// With this much work in flight, the next waits. That bounds the memory that queued work holds.
const MAX_IN_FLIGHT: u64 = 256;

/// To ask the driver about an event takes half as long as a launch, so a run of launches asks only so often.
const QUERY_PERIOD: Duration = Duration::from_micros(100);

/// What some work uses, and so keeps alive.
pub(super) type Held = SmallVec<[Arc<dyn Send + Sync>; 6]>;
/// The results of some launches, each after its number in its recording.
pub(super) type AllResults = Arc<[(usize, Results)]>;

struct Work {
    done: Arc<Lease<Owned>>,
    /// With the place for what they have to tell.
    results: Option<(AllResults, Outcome)>,
    _held: Held,
}

#[derive(Default)]
struct State {
    in_flight: VecDeque<Work>,
    /// How much has been queued. Each work has its place in that count as its number.
    queued: u64,
    /// How much was seen to have finished at the last query, and when that was.
    finished: u64,
    queried: Option<Instant>,
    /// Whether a query has failed. Every wait then returns at once, with the error.
    is_broken: bool,
}

impl State {
    /// How much has finished, and has been read.
    fn retired(&self) -> u64 {
        self.queued - self.in_flight.len() as u64
    }

    fn is_finished(&self, number: u64) -> bool {
        number <= self.finished.max(self.retired())
    }

    /// The event after the work with this number, unless that is known to have finished.
    fn event(&self, number: u64) -> Option<Arc<Lease<Owned>>> {
        let position = || (number - self.retired() - 1) as usize;
        (!self.is_finished(number)).then(|| self.in_flight[position()].done.clone())
    }

    /// Finds how much has finished. Nothing does in a broken context, which the next wait or launch reports.
    fn query(&mut self, context: &Context) {
        let has_finished = |work: &Work| {
            // SAFETY: the event is this context's, and is not recorded again while its work is in flight.
            let status = context.enter(|driver| unsafe { (driver.query_event)(work.done.handle) });
            self.is_broken |= status != Status::SUCCESS && status != Status::NOT_READY;
            status == Status::SUCCESS
        };
        let done = self.in_flight.partition_point(has_finished);
        self.finished = self.retired() + done as u64;
        self.queried = Some(Instant::now());
    }
}

pub(super) struct Stream {
    pub(super) context: Arc<Context>,
    state: Mutex<State>,
    events: Pool<Owned>,
    pub(super) supplies: Supplies,
    /// The host memory that short uploads are copied to, each buffer with how much of it is taken.
    pub(super) uploads: Mutex<Ring<(Arc<Buffer>, u64)>>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.wait_until_idle();
    }
}

impl Stream {
    pub(super) fn new(context: Arc<Context>) -> Result<Stream, Error> {
        let (state, supplies) = (Mutex::default(), Supplies::new(&context)?);
        Ok(Stream {
            context,
            state,
            events: Pool::new(),
            supplies,
            uploads: Mutex::new(Ring::new()),
        })
    }

    /// Has `enqueue` put some work in the context's stream. Gives its number, and where its results will be.
    ///
    /// # Safety
    ///
    /// No other work with these `results` is in flight.
    pub(super) unsafe fn queue_with_results(
        &self,
        held: Held,
        results: Option<AllResults>,
        enqueue: impl FnOnce(&Context) -> Result<(), Error>,
    ) -> Result<(u64, Option<Outcome>), Error> {
        let (context, queued) = (&self.context, lock(&self.state).queued);
        self.wait(queued.saturating_sub(MAX_IN_FLIGHT))?;
        let done = Arc::new(self.events.take(|| Ok([context.event(false)?]))?);
        let mut state = lock(&self.state);
        // SAFETY: by the caller's promise, and the event is one of this context.
        let queued = unsafe {
            (results
                .iter()
                .flat_map(|all| all.iter())
                .try_for_each(|(_, one)| one.prepare(context)))
            .and_then(|()| enqueue(context))
            .and_then(|()| {
                context
                    .call("queue work", |driver| (driver.record_event)(done.handle, context.stream))
            })
        };
        // Some of it may be in the stream, and what it uses is about to be dropped.
        queued.inspect_err(|_| self.wait_until_idle())?;
        let results = results.map(|results| (results, Outcome::default()));
        let outcome = results.as_ref().map(|(_, outcome)| outcome.clone());
        state.in_flight.push_back(Work { done, results, _held: held });
        state.queued += 1;
        Ok((state.queued, outcome))
    }

    /// The same for work that has nothing to tell.
    pub(super) fn queue(
        &self,
        held: Held,
        enqueue: impl FnOnce(&Context) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        // SAFETY: there are no results.
        unsafe { self.queue_with_results(held, None, enqueue) }.map(|(number, _)| number)
    }

    /// Waits for what has been queued, whatever has failed.
    pub(super) fn wait_until_idle(&self) {
        // SAFETY: the stream is the context's. If this fails the context is broken, and so idle.
        _ = self.context.enter(|driver| unsafe { (driver.wait_for_stream)(self.context.stream) });
    }

    /// Frees what finished work holds.
    pub(super) fn poll(&self) {
        let mut state = lock(&self.state);
        state.query(&self.context);
        let finished = state.finished;
        drop(state);
        self.retire(finished);
    }

    /// Reads the results of all work up to this number, which has finished, and frees it.
    fn retire(&self, number: u64) {
        let mut state = lock(&self.state);
        let count = number.saturating_sub(state.retired()) as usize;
        let finished: SmallVec<[Work; 2]> = state.in_flight.drain(..count).collect();
        for (results, outcome) in finished.iter().filter_map(|work| work.results.as_ref()) {
            // SAFETY: their work has finished, and until the lock is released nobody knows that it has retired.
            let read = |(launch, results): &(usize, Results)| unsafe {
                self.supplies.read(results, *launch)
            };
            outcome.get_or_init(|| results.iter().map(read).collect());
        }
        // The owner of foreign memory may run any code when it is dropped.
        drop(state);
    }
}

impl Timeline for Stream {
    fn wait(&self, number: u64) -> Result<(), Error> {
        let pending = lock(&self.state).event(number);
        if let Some(done) = pending {
            // SAFETY: the event is this context's, and is not recorded again while we hold it.
            let wait = |driver: &Driver| unsafe { (driver.wait_for_event)(done.handle) };
            self.context.call("finish its work", wait)?;
        }
        self.retire(number);
        Ok(())
    }

    fn has_finished(&self, number: u64) -> bool {
        let mut state = lock(&self.state);
        if !state.is_finished(number) && state.queried.is_none_or(|at| at.elapsed() >= QUERY_PERIOD)
        {
            state.query(&self.context);
        }
        state.is_broken || state.is_finished(number)
    }

    fn finish(&self) -> Result<(), Error> {
        let last = lock(&self.state).queued;
        self.wait(last)
    }
}
