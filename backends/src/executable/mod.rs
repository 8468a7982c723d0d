//! A kernel on a device: the one way to launch, and so the place that makes launching safe.

mod arguments;
mod cache;
mod default_range;
mod geometry;
mod recording;
mod specialisation;
mod subject;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use trilby_ir::limits;
use trilby_passes::{Compiled, History};

pub use self::cache::Compilation;
use self::cache::{Cache, Occasion};
pub use self::recording::Recording;
use self::specialisation::{Steadiness, launches_to_earn};
use self::subject::{Checking, Subject};
use crate::backend::{Dispatch, Program};
use crate::key::Request;
use crate::{Completion, Device, Error, Launch, Report, Trace};

/// A compiled kernel that is ready to run on one device.
///
/// Each launch proves what checks it can from its range, scalars and lengths, and runs code
/// without those. Launches that prove the same share their code, until a large one is repeated and
/// earns code for its own sizes.
pub struct Executable {
    subject: Subject,
    cache: Cache,
    missing_feature: OnceLock<Option<String>>,
}

/// A launch that may run, and the code for it.
type Ready<'a, 'm> = (Arc<dyn Program>, Dispatch<'a, 'm>);

impl Device {
    /// Readies a kernel to run here. Code is made at its first launch.
    pub fn load(&self, kernel: Arc<Compiled>) -> Executable {
        Executable::new(self.clone(), kernel, Checking::Unproved)
    }
}

impl Executable {
    fn new(device: Device, compiled: Arc<Compiled>, checking: Checking) -> Executable {
        let (cache, missing_feature) = Default::default();
        Executable { subject: Subject { device, compiled, checking }, cache, missing_feature }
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
        let Subject { device, compiled, checking } = self.subject;
        let checking = if checking == Checking::Source { checking } else { Checking::NoBounds };
        Executable::new(device, compiled, checking)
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
        let specialised_from = launches_to_earn(self.subject.backend().specialisation(), &analysed);
        let mut key = analysed.key.clone();
        key.known = specialised_from.map(|_| Steadiness::default().known(request, &analysed));
        let code = limits::with_deep_stack(|| self.subject.generate(&key, History::Kept, None))?;
        Ok(Some(Trace {
            device: self.device().info().clone(),
            range: analysed.range,
            specialised_from,
            code,
        }))
    }

    /// Checks `launch`, makes the code for it, and gives its range, without running it.
    pub fn prepare(&self, launch: Launch) -> Result<[u32; 3], Error> {
        let ready = self.dispatch(launch, Occasion::Preparation)?;
        Ok(ready.map_or([0; 3], |(_, dispatch)| dispatch.range))
    }

    /// Runs the kernel, or queues it on a device with its own memory. An error means that nothing
    /// has run: a fault is the completion's.
    pub fn launch(&self, launch: Launch) -> Result<Completion, Error> {
        let timed = launch.timed;
        match self.dispatch(launch, Occasion::Launch)? {
            Some((program, dispatch)) => program.launch(dispatch),
            None => {
                let times = vec![Default::default(); timed.into()];
                Ok(Completion::done(Ok(Report { times, ..Report::default() })))
            }
        }
    }

    /// Nothing is ready to run if the range is empty.
    fn dispatch<'a, 'm>(
        &self,
        launch: Launch<'a, 'm>,
        occasion: Occasion,
    ) -> Result<Option<Ready<'a, 'm>>, Error> {
        arguments::check_memory(self.device(), self.compiled(), launch.buffers)?;
        let Some(choice) = self.cache.choose(&self.subject, &launch)? else { return Ok(None) };
        let Launch { scalars, buffers, timed, time_limit, .. } = launch;
        let (range, workload) = (choice.analysed.range, choice.analysed.workload);
        let dispatch = Dispatch { range, scalars, buffers, timed, time_limit, workload };
        Ok(Some((self.cache.program(&self.subject, &choice, &dispatch, occasion)?, dispatch)))
    }
}
