//! A kernel on a device: the one way to launch, and so the place that makes launching safe.

mod arguments;
mod default_range;
mod geometry;
mod recording;
mod variants;

use std::sync::{Arc, Mutex, PoisonError};

use trilby_passes::Compiled;

pub use self::recording::Recording;
pub use self::variants::Compilation;
use self::variants::{Checking, Variants};
use crate::backend::{Dispatch, Program};
use crate::{Completion, Device, Error, Launch, Report};

/// A compiled kernel that is ready to run on one device.
///
/// Each launch proves what checks it can from its range, scalars and lengths, and runs code
/// without those. Launches that prove the same share their code.
pub struct Executable {
    device: Device,
    compiled: Arc<Compiled>,
    variants: Mutex<Variants>,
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
        Executable { device, compiled, variants: Variants::new(checking).into() }
    }

    /// The kernel as it was before any pass, on the interpreter: what all else is judged by.
    pub fn reference(compiled: Arc<Compiled>) -> Executable {
        Executable::new(Device::interpreter(), compiled, Checking::Source)
    }

    /// The same, but a data race is a fault, and so is a read of shared memory that nothing wrote.
    pub fn sanitized(compiled: Arc<Compiled>) -> Executable {
        Executable::new(Device::sanitizer(), compiled, Checking::Source)
    }

    /// From now on, leaves out every check of an index or a sub-range.
    ///
    /// # Safety
    ///
    /// No launch may reach outside a view.
    #[allow(unsafe_code)]
    pub unsafe fn without_bounds_checks(self) -> Executable {
        Executable { variants: Variants::new(Checking::NoBounds).into(), ..self }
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
        self.variants.lock().unwrap_or_else(PoisonError::into_inner).compilation
    }

    /// Checks `launch`, makes the code for it, and gives its range, without running it.
    pub fn prepare(&self, launch: Launch) -> Result<[u32; 3], Error> {
        Ok(self.dispatch(launch)?.map_or([0; 3], |(_, dispatch)| dispatch.range))
    }

    /// Runs the kernel, or queues it on a device with its own memory.
    pub fn launch(&self, launch: Launch) -> Result<Completion, Error> {
        let timed = launch.timed;
        match self.dispatch(launch)? {
            Some((program, dispatch)) => program.launch(dispatch),
            None => Ok(Completion::done(Report {
                times: vec![Default::default(); timed.into()],
                ..Report::default()
            })),
        }
    }

    /// Nothing is ready to run if the range is empty.
    fn dispatch<'a, 'm>(&self, launch: Launch<'a, 'm>) -> Result<Option<Ready<'a, 'm>>, Error> {
        arguments::check_memory(&self.device, &self.compiled, launch.buffers)?;
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        let chosen = variants.choose(&self.device, &self.compiled, &launch)?;
        let Launch { scalars, buffers, timed, .. } = launch;
        Ok(chosen.map(|(program, range)| (program, Dispatch { range, scalars, buffers, timed })))
    }
}
