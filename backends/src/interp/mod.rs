//! The reference interpreter: it runs any valid IR, and all other devices are judged by it.
//!
//! [`code`] lays a kernel's regions and helpers out as one list of steps, and changes nothing
//! else. A [`machine`] runs those steps for one work-item; its whole state is data, so it can stop
//! at a barrier without a thread of its own. [`schedule`] runs the work-items in order, and
//! lets the lanes of a subgroup meet for what [`subgroups`] and [`fragments`] do.
//!
//! It trusts no pass: [`place`] checks every index again, and every access goes through [`memory`].
//! On request, the [`sanitizer`] sees each access too.

mod code;
mod datum;
mod fragments;
mod machine;
mod memory;
mod parallel;
mod place;
mod sanitizer;
mod schedule;
mod shadow;
mod subgroups;
#[cfg(test)]
mod tests;
mod trap;

use std::sync::Arc;
use std::time::Instant;

use trilby_ir::{IeeeMode, Kernel};
use trilby_passes::{Runner, Stage};

use self::code::Code;
use crate::backend::{Backend, Dispatch, Program};
use crate::key::Key;
use crate::{Completion, Device, DeviceInfo, DeviceKind, Error, Report, trace};

impl Device {
    /// The reference interpreter. It runs work-items one after another, on the calling thread.
    pub fn interpreter() -> Device {
        Interpreter::device(false)
    }

    pub(crate) fn sanitizer() -> Device {
        Interpreter::device(true)
    }
}

struct Interpreter {
    info: DeviceInfo,
    sanitizes: bool,
}

impl Interpreter {
    fn device(sanitizes: bool) -> Device {
        let (name, detail) = ("reference interpreter".into(), "1 thread".into());
        let info = DeviceInfo::host("interp", DeviceKind::Interpreter, name, detail);
        Device::on_host(Interpreter { info, sanitizes })
    }
}

impl Backend for Interpreter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn generate(
        &self,
        runner: Runner,
        _: &Key,
        _: Option<&Dispatch>,
    ) -> Result<Box<dyn trace::Code>, Error> {
        Ok(Box::new(runner))
    }

    fn load(&self, code: &dyn trace::Code) -> Result<Arc<dyn Program>, Error> {
        Ok(Arc::new(Interpreted::new(trace::own::<Runner>(code).kernel(), self.sanitizes)))
    }
}

/// The interpreter's code is the kernel itself.
impl trace::Code for Runner {
    fn stages(&self, _: [u32; 3]) -> &[Arc<Stage>] {
        self.stages()
    }
}

pub(crate) struct Interpreted {
    code: Code,
    sanitizes: bool,
}

impl Interpreted {
    pub(crate) fn new(kernel: &Kernel, sanitizes: bool) -> Interpreted {
        Interpreted { code: Code::of(kernel), sanitizes }
    }
}

impl Program for Interpreted {
    fn launch(&self, dispatch: Dispatch) -> Result<Completion, Error> {
        let _mode = IeeeMode::enter();
        let start = dispatch.timed.then(Instant::now);
        let outcome = schedule::run(&self.code, dispatch, self.sanitizes);
        let times = start.iter().map(Instant::elapsed).collect();
        Ok(Completion::done(outcome.map(|report| Report { times, ..report })))
    }
}
