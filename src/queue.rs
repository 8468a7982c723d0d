//! The work in flight on one accelerator, and who has heard of its faults.
//!
//! Each launch is a [`Work`], whose outcome is its own failure or those of the work that made its
//! inputs. A [`Failure`] is told once to each thread that touches what it spoiled, and to the
//! thread that launched it. One that nobody has heard goes to standard error in the end.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, ThreadId};

use trilby_backends::{Completion, Device, Report};

use crate::blame::Blame;
use crate::profile::Meter;
use crate::{Error, Result};

/// A launch past this many waits for the oldest, so that memory stays flat.
const IN_FLIGHT: usize = 1024;

/// Locks `mutex`. No user code runs under our locks, so a poisoned one has no more to tell.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Queue {
    pub(crate) device: Device,
    pub(crate) uploads: Meter,
    pub(crate) downloads: Meter,
    closed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_flight: VecDeque<InFlight>,
    /// Failures that the thread that launched them may not have heard.
    failures: Vec<Arc<Failure>>,
}

struct InFlight {
    work: Arc<Work>,
    completion: Completion,
    /// The work that wrote its arrays. All of it is earlier in this queue.
    inputs: Vec<Arc<Work>>,
    blame: Blame,
    launcher: Launcher,
}

/// A launch, as the arrays that it writes remember it.
pub(crate) struct Work {
    queue: Arc<Queue>,
    outcome: OnceLock<Vec<Arc<Failure>>>,
}

struct Failure {
    error: Error,
    launcher: Launcher,
    told: Mutex<Vec<ThreadId>>,
}

/// The thread that launched some work.
struct Launcher {
    id: ThreadId,
    life: Weak<()>,
}

impl Launcher {
    fn current() -> Launcher {
        thread_local!(static LIFE: Arc<()> = Arc::new(()));
        Launcher {
            id: thread::current().id(),
            life: LIFE.try_with(Arc::downgrade).unwrap_or_default(),
        }
    }
}

impl Queue {
    pub(crate) fn new(device: Device) -> Arc<Queue> {
        let (uploads, downloads, closed, state) = Default::default();
        Arc::new(Queue { device, uploads, downloads, closed, state })
    }

    /// Follows queued work.
    pub(crate) fn push(
        self: &Arc<Queue>,
        completion: Completion,
        inputs: Vec<Arc<Work>>,
        blame: Blame,
    ) -> Arc<Work> {
        let work = Arc::new(Work { queue: self.clone(), outcome: OnceLock::new() });
        let launcher = Launcher::current();
        let entry = InFlight { work: work.clone(), completion, inputs, blame, launcher };
        lock(&self.state).in_flight.push_back(entry);
        work
    }

    /// Work that failed at once, with an error that this thread is about to get.
    pub(crate) fn failed(self: &Arc<Queue>, error: Error) -> Arc<Work> {
        let launcher = Launcher::current();
        let failure = Arc::new(Failure { error, told: Mutex::new(vec![launcher.id]), launcher });
        Arc::new(Work { queue: self.clone(), outcome: vec![failure].into() })
    }

    /// Makes room for a launch, and gives a known failure of this thread's earlier ones.
    pub(crate) fn poll(&self) -> Result<()> {
        self.retire_while(|state, oldest| {
            state.in_flight.len() >= IN_FLIGHT || oldest.completion.is_done()
        });
        self.report(Failure::is_mine)
    }

    /// Waits for all that is queued. Gives a failure of this thread's, or one that nobody has heard.
    pub(crate) fn finish(&self) -> Result<()> {
        self.drain();
        self.report(|failure| failure.is_mine() || lock(&failure.told).is_empty())
    }

    /// Ends the queue's use. Arrays may outlive it, and still download from its device.
    pub(crate) fn close(&self) {
        self.drain();
        self.closed.store(true, Relaxed);
        lock(&self.state).failures.clear();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    fn report(&self, concerns: impl Fn(&Failure) -> bool) -> Result<()> {
        let found = {
            let failures = &mut lock(&self.state).failures;
            failures.retain(|failure| failure.awaits_a_hearer());
            failures.iter().find(|failure| concerns(failure)).cloned()
        };
        found.map_or(Ok(()), |failure| Err(self.tell(&failure)))
    }

    fn tell(&self, failure: &Failure) -> Error {
        // What was queued in ignorance of the failure must inherit it before it counts as heard.
        self.drain();
        lock(&failure.told).push(thread::current().id());
        failure.error.clone()
    }

    fn drain(&self) {
        let newest = lock(&self.state).in_flight.back().map(|entry| entry.work.clone());
        if let Some(work) = newest {
            work.wait();
        }
    }

    /// Settles work from the oldest on. No lock is held while it waits.
    fn retire_while(&self, wanted: impl Fn(&State, &InFlight) -> bool) {
        let mut state = lock(&self.state);
        while let Some(oldest) = state.in_flight.front().filter(|oldest| wanted(&state, oldest)) {
            let (work, completion) = (oldest.work.clone(), oldest.completion.clone());
            drop(state);
            let result = completion.wait().map_err(Error::device);
            state = lock(&self.state);
            if let Some(entry) =
                state.in_flight.pop_front_if(|entry| Arc::ptr_eq(&entry.work, &work))
            {
                state.failures.extend(entry.settle(result));
            }
        }
    }
}

impl InFlight {
    /// Sets the outcome, and gives the failure if it is a new one.
    fn settle(self, result: Result<Report>) -> Option<Arc<Failure>> {
        let InFlight { work, inputs, blame, launcher, .. } = self;
        let mut failures: Vec<Arc<Failure>> = Vec::new();
        for inherited in inputs.iter().filter_map(|input| input.outcome.get()).flatten() {
            if !failures.iter().any(|known| Arc::ptr_eq(known, inherited)) {
                failures.push(inherited.clone());
            }
        }
        // A device that had stopped at the earlier fault would never have run this launch.
        let follows = failures.iter().any(|failure| !failure.is_known_to(launcher.id));
        let error = result.map(|report| print(&report)).err().filter(|_| !follows);
        let error = error.map(|error| blame.complete(error));
        let own = error.map(|error| Arc::new(Failure { error, launcher, told: Mutex::default() }));
        failures.extend(own.clone());
        work.outcome.get_or_init(|| failures);
        own
    }
}

impl Work {
    /// Whether it is still in `queue`, so that what is queued there next runs after it.
    pub(crate) fn is_pending_in(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue) && self.outcome.get().is_none()
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.outcome.get().is_some_and(Vec::is_empty)
    }

    /// Waits for it, and gives a failure behind it that this thread has not heard.
    pub(crate) fn check(&self) -> Result<()> {
        let unheard = |failure: &&Arc<Failure>| !failure.is_known_to(thread::current().id());
        self.wait().iter().find(unheard).map_or(Ok(()), |failure| Err(self.queue.tell(failure)))
    }

    fn wait(&self) -> &[Arc<Failure>] {
        if self.outcome.get().is_none() {
            self.queue.retire_while(|_, _| self.outcome.get().is_none());
        }
        self.outcome.get().expect("work leaves its queue with an outcome")
    }
}

/// Two are equal only if they are one.
impl PartialEq for Work {
    fn eq(&self, other: &Work) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Work {}

impl Failure {
    fn is_mine(&self) -> bool {
        self.launcher.id == thread::current().id()
    }

    /// Its launcher must hear of it or, once that has ended, any one thread.
    fn awaits_a_hearer(&self) -> bool {
        let (told, has_ended) = (lock(&self.told), self.launcher.life.strong_count() == 0);
        if has_ended { told.is_empty() } else { !told.contains(&self.launcher.id) }
    }

    fn is_known_to(&self, thread: ThreadId) -> bool {
        lock(&self.told).contains(&thread)
    }
}

impl Drop for Failure {
    fn drop(&mut self) {
        if lock(&self.told).is_empty() {
            let _ = writeln!(
                io::stderr(),
                "error: {}\n  in a launch that nobody waited for",
                self.error
            );
        }
    }
}

/// Writes what a launch printed. A closed output is no reason to fail the launch.
pub(crate) fn print(report: &Report) {
    if !report.printed.is_empty() {
        let _ = writeln!(io::stdout(), "{}", report.printed.join("\n"));
    }
    if report.printed_cut {
        let kept = report.printed.len();
        let _ = writeln!(io::stderr(), "note: the kernel's output was cut after {kept} lines");
    }
}
