//! A kernel on a device.

use std::sync::Arc;
use std::time::Duration;

use trilby_ir::limits;
use trilby_passes::Compiled;

use crate::backend::{Dispatch, Program};
use crate::{Completion, Device, Error, Launch, Report};

/// A compiled kernel that is ready to run on one device.
pub struct Executable {
    device: Device,
    compiled: Arc<Compiled>,
    source: bool,
}

/// The work of making an executable's code so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compilation {
    /// How many variants were made. They differ in their group and in the checks that they keep.
    pub variants: usize,
    /// The time that they took.
    pub time: Duration,
}

impl Executable {
    pub(crate) fn new(device: Device, compiled: Arc<Compiled>) -> Executable {
        Executable { device, compiled, source: false }
    }

    /// The kernel as it was before any pass, on `interpreter`: what all else is judged by.
    pub(crate) fn of_source(interpreter: Device, compiled: Arc<Compiled>) -> Executable {
        Executable { device: interpreter, compiled, source: true }
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its kernel.
    pub fn compiled(&self) -> &Arc<Compiled> {
        &self.compiled
    }

    /// The work of making its code so far.
    pub fn compilation(&self) -> Compilation {
        Compilation::default()
    }

    /// Checks `launch`, makes the code for it, and gives its range, without running it.
    pub fn prepare(&self, launch: Launch) -> Result<[u32; 3], Error> {
        Ok(self.dispatch(launch)?.map_or([0; 3], |(_, dispatch)| dispatch.range))
    }

    /// Runs the kernel, or queues it on a device with its own memory.
    pub fn launch(&self, launch: Launch) -> Result<Completion, Error> {
        match self.dispatch(launch)? {
            Some((program, dispatch)) => program.launch(dispatch),
            None => Ok(Completion::done(Report::default())),
        }
    }

    /// From now on, leaves out every check of an index or a sub-range.
    ///
    /// # Safety
    ///
    /// No launch may reach outside a view.
    #[allow(unsafe_code)]
    pub unsafe fn without_bounds_checks(self) -> Executable {
        self
    }

    pub(crate) fn dispatch<'a, 'm>(
        &self,
        launch: Launch<'a, 'm>,
    ) -> Result<Option<(Arc<dyn Program>, Dispatch<'a, 'm>)>, Error> {
        let Launch { range, scalars, buffers, timed, .. } = launch;
        let kernel = if self.source { self.compiled.source() } else { self.compiled.kernel() };
        let program = limits::with_deep_stack(|| self.device.0.compile(kernel))?;
        Ok(range.map(|range| (program, Dispatch { range, scalars, buffers, timed })))
    }
}
