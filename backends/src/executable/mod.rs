//! A kernel on a device: the one way to launch, and so the place that makes launching safe.

mod arguments;
mod cache;
mod chain;
mod default_range;
mod geometry;
mod outline;
mod phases;
mod product;
mod recording;
mod specialisation;
mod subject;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use smallvec::SmallVec;
use trilby_ir::limits;
use trilby_passes::map::Policy;
use trilby_passes::{Compiled, History};

pub use self::cache::Compilation;
use self::cache::{Cache, Occasion};
pub use self::chain::{Chain, Windows};
use self::phases::{Phases, Stores};
pub use self::product::LoadedProduct;
pub use self::recording::Recording;
use self::specialisation::{Steadiness, launches_to_earn};
use self::subject::{Checking, Subject};
use crate::backend::{Dispatch, Program};
use crate::key::Request;
use crate::{Completion, Device, Error, Launch, Trace};

/// A compiled kernel that is ready to run on one device.
///
/// Each launch proves what checks it can from its range, scalars and lengths, and runs code
/// without those. Launches that prove the same share their code, until a large one is repeated and
/// earns code for its own sizes. A launch that is [mapped](trilby_passes::map) runs as several others.
pub struct Executable {
    subject: Subject,
    cache: Cache,
    missing_feature: OnceLock<Option<String>>,
    /// What runs in place of the kernel.
    product: Option<LoadedProduct>,
}

/// What is to be done with a launch that has been checked.
struct Visit<'v> {
    occasion: Occasion,
    /// Takes its dispatch and the code for that, or those of each phase in turn.
    each: &'v mut Visitor<'v>,
}

type Visitor<'v> = dyn FnMut(&Arc<dyn Program>, Dispatch) -> Result<(), Error> + 'v;

fn history(is_kept: bool) -> History {
    if is_kept { History::Kept } else { History::Dropped }
}

impl Device {
    /// Readies a kernel to run here. Code is made at its first launch.
    pub fn load(&self, kernel: Arc<Compiled>) -> Executable {
        Executable::new(self.clone(), kernel, Checking::Unproved)
    }
}

impl Executable {
    fn new(device: Device, compiled: Arc<Compiled>, checking: Checking) -> Executable {
        let (cache, missing_feature, policy, is_interruptible, remarks, proved) =
            Default::default();
        Executable {
            subject: Subject {
                device,
                compiled,
                checking,
                policy,
                is_interruptible,
                remarks,
                proved,
            },
            cache,
            missing_feature,
            product: None,
        }
    }

    /// The kernel as it was before any pass, on the interpreter: what all else is judged by.
    pub fn reference(compiled: Arc<Compiled>) -> Executable {
        Executable::new(Device::interpreter(), compiled, Checking::Source)
    }

    /// The same, but a data race is a fault, and so is a read of shared memory that nothing wrote.
    pub fn sanitized(compiled: Arc<Compiled>) -> Executable {
        Executable::new(Device::sanitizer(), compiled, Checking::Source)
    }

    /// From now on, leaves out every check of an index or a sub-range. The reference keeps its own.
    ///
    /// # Safety
    ///
    /// No launch may reach outside a view.
    #[allow(unsafe_code)]
    pub unsafe fn without_bounds_checks(self) -> Executable {
        let Subject { device, compiled, checking, policy, is_interruptible, .. } = self.subject;
        let checking = if checking == Checking::Source { checking } else { Checking::NoBounds };
        Executable::new(device, compiled, checking)
            .with_policy(policy)
            .interruptible(is_interruptible)
    }

    /// From now on, maps its launches as `policy` says.
    pub fn with_policy(mut self, policy: Policy) -> Executable {
        self.subject.policy = policy;
        self
    }

    /// Says whether a launch on the host is to notice an [interrupt](crate::interrupt) soon, however long its
    /// work-items are. One that may have very long ones then gets the code for a time limit.
    pub fn interruptible(mut self, is_interruptible: bool) -> Executable {
        self.subject.is_interruptible = is_interruptible;
        self
    }

    /// From now on, keeps a trace of each code that is made, until [`take_traces`](Self::take_traces).
    pub fn with_traces(mut self) -> Executable {
        self.cache.traces = true;
        self
    }

    /// The traces that have been kept since the last call.
    pub fn take_traces(&self) -> Vec<Trace> {
        self.cache.take_traces()
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.subject.device
    }

    /// Its kernel.
    pub fn compiled(&self) -> &Arc<Compiled> {
        &self.subject.compiled
    }

    /// The work of making its code so far.
    pub fn compilation(&self) -> Compilation {
        self.cache.compilation()
    }

    /// A feature that the kernel may need, and that its device lacks.
    pub fn missing_feature(&self) -> Option<&str> {
        let find = || self.subject.backend().missing_feature(self.compiled());
        self.missing_feature.get_or_init(find).as_deref()
    }

    /// The code that launches like `request` run once they have been repeated, made anew with its
    /// history. Nothing runs. An empty range has no code.
    pub fn trace(&self, request: &Request) -> Result<Option<Trace>, Error> {
        arguments::check_extents(self.device(), self.compiled(), &request.buffers)?;
        let Some(analysed) = self.subject.analyse(request)? else { return Ok(None) };
        if let Some(plan) = &analysed.plan {
            let phases =
                limits::with_deep_stack(|| Phases::new(&self.subject, &analysed, plan, true))?;
            let (main, request) = phases.main(plan, request);
            return Ok(main.trace(&request)?.map(|trace| Trace { range: analysed.range, ..trace }));
        }
        let specialised_from = launches_to_earn(self.subject.backend().specialisation(), &analysed);
        let mut key = analysed.key.clone();
        key.known = specialised_from.map(|_| Steadiness::default().known(request, &analysed));
        let code = limits::with_deep_stack(|| self.subject.generate(&key, History::Kept, None))?;
        Ok(Some(self.subject.trace(&analysed, specialised_from, code)))
    }

    /// Checks `launch`, makes the code for it, and gives its range, without running it.
    pub fn prepare(&self, launch: Launch) -> Result<[u32; 3], Error> {
        self.visit(launch, &mut Visit { occasion: Occasion::Preparation, each: &mut |_, _| Ok(()) })
    }

    /// Runs the kernel, or queues it on a device with its own memory. An error means that nothing
    /// has run: a fault is the completion's.
    pub fn launch(&self, launch: Launch) -> Result<Completion, Error> {
        let (timed, mut time_left, mut started) =
            (launch.timed, launch.time_limit, SmallVec::new());
        let each = &mut |program: &Arc<dyn Program>, dispatch: Dispatch| {
            if !started.last().is_some_and(Completion::has_failed) {
                let start = time_left.map(|_| Instant::now());
                started.push(program.launch(Dispatch { time_limit: time_left, ..dispatch })?);
                time_left =
                    time_left.zip(start).map(|(left, start)| left.saturating_sub(start.elapsed()));
            }
            Ok(())
        };
        match self.visit(launch, &mut Visit { occasion: Occasion::Launch, each }) {
            Err(error) if started.is_empty() => return Err(error),
            Err(error) => started.push(Completion::done(Err(error))),
            Ok(_) => {}
        }
        Ok(Completion::of_phases(started, timed))
    }

    /// Checks `launch`, and gives its range. If that is empty there is nothing to visit.
    fn visit(&self, mut launch: Launch, visit: &mut Visit) -> Result<[u32; 3], Error> {
        arguments::check_memory(self.device(), self.compiled(), launch.buffers)?;
        if let Some(product) = &self.product {
            return product.visit(self.compiled(), launch, visit);
        }
        let Some(choice) = self.cache.choose(&self.subject, &launch)? else { return Ok([0; 3]) };
        let (range, workload) = (choice.analysed.range, choice.analysed.workload);
        if let Some(plan) = &choice.analysed.plan
            && let Some(mut stores) = Stores::new(self.device(), plan)
            && let Some(phases) = self.cache.phases(&self.subject, &choice, |phases| {
                let prepare =
                    &mut Visit { occasion: Occasion::Preparation, each: &mut |_, _| Ok(()) };
                phases.visit(plan, &mut stores, &mut launch, prepare)
            })?
        {
            return phases.visit(plan, &mut stores, &mut launch, visit).map(|()| range);
        }
        let Launch { scalars, buffers, timed, time_limit, .. } = launch;
        let dispatch = Dispatch { range, scalars, buffers, timed, time_limit, workload };
        let program = self.cache.program(&self.subject, &choice, &dispatch, visit.occasion)?;
        (visit.each)(&program, dispatch).map(|()| range)
    }
}
