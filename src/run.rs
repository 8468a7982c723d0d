//! One launch: its arrays are locked and brought to the device, it runs, and its writes are noted.

use std::sync::Arc;

use smallvec::SmallVec;
use trilby_backends::{Allocation, Buffer, Completion, Executable, Memory, Report, interrupt};

use crate::profile::Log;
use crate::queue::{self, Queue, Work};
use crate::storage::{Buffers, Claimed, Locked, Use, check_overlap};
use crate::{Call, Error, EventKind, Result, inspect};

/// How far to take a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Make its code and place its arrays.
    Prepare,
    /// Start it as well.
    Queue,
    /// Wait for it as well.
    Wait,
}

/// What says when an accelerator's work is to stop, if anything does.
#[derive(Clone, Copy)]
pub(crate) struct Interrupt(pub(crate) Option<fn() -> bool>);

impl Interrupt {
    /// Does `work`, unless or until it is to stop.
    pub(crate) fn watch<T>(self, work: impl FnOnce() -> T) -> Result<T> {
        let Some(should_stop) = self.0 else { return Ok(work()) };
        interrupt::watch(should_stop, work).ok_or(Error::Interrupted)
    }

    /// An error if the work is to stop.
    pub(crate) fn check(self) -> Result<()> {
        self.watch(|| ())
    }
}

/// Where each array of a call is on a device.
type Places = SmallVec<[(Allocation, u64); 4]>;

/// A call on its way to an accelerator.
pub(crate) struct Step<'a, 'c> {
    pub(crate) queue: &'a Arc<Queue>,
    pub(crate) interrupt: Interrupt,
    pub(crate) executable: Arc<Executable>,
    pub(crate) name: &'a str,
    pub(crate) call: &'a Call<'c>,
}

impl<'a, 'c> Step<'a, 'c> {
    pub(crate) fn run(&self, mode: Mode, log: &mut Log) -> Result<()> {
        self.call.check()?;
        if !self.queue.device.has_own_memory() {
            // SAFETY: it has just been found to borrow nothing.
            #[allow(unsafe_code)]
            return unsafe { self.run_directly(mode, log) };
        }
        let outcome = self.run_on_device(mode, log);
        self.dump_new_code();
        outcome
    }

    /// Runs on the host a call whose borrowed memory the kernel can take as it is.
    ///
    /// # Safety
    ///
    /// As for [`Call::lend_directly`], if the call borrows memory.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn run_directly(&self, mode: Mode, log: &mut Log) -> Result<()> {
        // SAFETY: by the caller's promise.
        let outcome = unsafe { self.run_on_host(mode, log) };
        self.dump_new_code();
        outcome
    }

    /// Writes the code that has been made for the call, if `TRILBY_DUMP` asks for that.
    pub(crate) fn dump_new_code(&self) {
        for trace in self.executable.take_traces() {
            inspect::dump_launch(self.call.kernel, trace);
        }
    }

    /// # Safety
    ///
    /// As for [`run_directly`](Self::run_directly).
    #[allow(unsafe_code)]
    unsafe fn run_on_host(&self, mode: Mode, log: &mut Log) -> Result<()> {
        let mut claimed = Claimed::new(self.name, &self.call.arrays, log)?;
        let mut buffers = claimed.buffers();
        // SAFETY: by the caller's promise.
        unsafe { self.call.lend_directly(&mut buffers) };
        if mode == Mode::Prepare || log.is_on() {
            self.prepare(&mut buffers, log)?;
        }
        if mode == Mode::Prepare {
            return Ok(());
        }
        let launch = self.call.launch(&mut buffers, log.is_on());
        let launched = self.interrupt.watch(|| self.executable.launch(launch));
        drop(buffers);
        let blame = |error| self.call.blame.complete(self.call.kernel.error(error));
        let result = match launched {
            Ok(Err(refusal)) => return Err(self.call.kernel.error(refusal)),
            Ok(Ok(completion)) => completion.wait().map_err(blame),
            Err(interrupted) => Err(interrupted),
        };
        claimed.wrote(result.as_ref().err().map(|error| self.queue.failed(error.clone())));
        result.map(|report| {
            queue::print(&report);
            log.ran(self.name, &self.queue.device, report.times.first());
        })
    }

    fn run_on_device(&self, mode: Mode, log: &mut Log) -> Result<()> {
        check_overlap(&self.call.arrays)?;
        self.interrupt.check()?;
        self.queue.poll()?;
        let (mut locked, mut inputs) = (Locked::new(self.call.arrays.iter()), Vec::new());
        let places = self.place(&mut locked, &mut inputs, log)?;
        let mut buffers = self.buffers(&places);
        if mode == Mode::Prepare || log.is_on() {
            self.prepare(&mut buffers, log)?;
        }
        if mode == Mode::Prepare {
            return Ok(());
        }
        let launched = self.executable.launch(self.call.launch(&mut buffers, log.is_on()));
        let completion = launched.map_err(|error| self.call.kernel.error(error))?;
        let work = self.queue.push(completion.clone(), inputs, self.call.blame.clone());
        for (array, (allocation, _)) in self.call.arrays.iter().zip(&places) {
            locked.wrote(array, allocation, &work);
        }
        drop(locked);
        if mode == Mode::Wait {
            log.ran(self.name, &self.queue.device, wait(&work, &completion)?.times.first());
        }
        Ok(())
    }

    /// Brings the arrays to the device.
    pub(crate) fn place(
        &self,
        locked: &mut Locked,
        inputs: &mut Vec<Arc<Work>>,
        log: &mut Log,
    ) -> Result<Places> {
        let place = |array: &Use| {
            log.about(self.name, Some(array.name));
            locked.on_device(self.queue, array, inputs, log)
        };
        self.call.arrays.iter().map(place).collect()
    }

    pub(crate) fn buffers<'m>(&'m self, places: &'m Places) -> Buffers<'m> {
        let placed = self.call.arrays.iter().zip(places);
        placed
            .map(|(array, (memory, offset))| array.buffer(Memory::Device(memory, *offset)))
            .collect()
    }

    /// Checks the launch, makes its code, and gives its range.
    pub(crate) fn prepare(&self, buffers: &mut [Buffer], log: &mut Log) -> Result<[u32; 3]> {
        let before = self.executable.compilation();
        let prepared = self.executable.prepare(self.call.launch(buffers, log.is_on()));
        let range = prepared.map_err(|error| self.call.kernel.error(error))?;
        let after = self.executable.compilation();
        if after.codes > before.codes {
            log.about(self.name, None);
            log.record(EventKind::Compile, &self.queue.device, after.time - before.time, None);
        }
        Ok(range)
    }
}

/// Waits for `work`, whose completion this is.
pub(crate) fn wait(work: &Work, completion: &Completion) -> Result<Report> {
    work.check()?;
    completion.wait().map_err(Error::device)
}
