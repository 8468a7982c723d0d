//! The arrays of a launch, from their locks to the note of what it wrote.

use std::sync::Arc;

use smallvec::SmallVec;
use trilby_backends::{Allocation, Buffer, Memory};

use super::record::Held;
use super::{Access, Window};
use crate::profile::Log;
use crate::queue::{Queue, Work};
use crate::{Error, Reason, Result};

pub(crate) type Buffers<'a> = SmallVec<[Buffer<'a>; 4]>;

/// An array as a kernel's argument.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub(crate) window: &'a Window,
    pub(crate) name: &'a str,
    shape: [u32; 3],
    /// Whether the parameter is `&mut`. The kernel may still only read it.
    mutable: bool,
    pub(crate) access: Access,
}

impl<'a> Use<'a> {
    pub(crate) fn new(window: &'a Window, name: &'a str, mutable: bool, access: Access) -> Use<'a> {
        let shape = std::array::from_fn(|axis| window.shape.get(axis).map_or(1, |&n| n as u32));
        Use { window, name, shape, mutable, access }
    }

    pub(crate) fn writes(&self) -> bool {
        self.access != Access::Read
    }

    pub(crate) fn buffer<'m>(&'m self, memory: Memory<'m>) -> Buffer<'m> {
        Buffer { memory, shape: &self.shape[..self.window.shape.len()] }
    }
}

/// Refuses arguments of one launch that overlap, if either is `&mut`.
pub(crate) fn check_overlap(uses: &[Use]) -> Result<()> {
    for (position, second) in uses.iter().enumerate() {
        let conflicts = |first: &&Use| {
            (first.mutable || second.mutable) && first.window.overlaps(second.window)
        };
        if let Some(first) = uses[..position].iter().find(conflicts) {
            let mutable = if first.mutable { first.name } else { second.name };
            return Err(Error::Argument(format!(
                "the arguments `{}` and `{}` overlap, and `{mutable}` is `&mut`",
                first.name, second.name
            )));
        }
    }
    Ok(())
}

/// The locks of several storages. All takers go by address, so no two wait for each other.
pub(crate) struct Locked<'a>(SmallVec<[Held<'a>; 4]>);

impl<'a> Locked<'a> {
    pub(crate) fn new(windows: impl Iterator<Item = &'a Window>) -> Locked<'a> {
        let mut windows: SmallVec<[&Window; 4]> = windows.collect();
        windows.sort_unstable_by_key(|window| Arc::as_ptr(&window.storage));
        windows.dedup_by_key(|window| Arc::as_ptr(&window.storage));
        Locked(windows.into_iter().map(Window::hold).collect())
    }

    /// The latest values of one launch's arguments, in host memory.
    pub(crate) fn on_host<'m>(
        &'m mut self,
        task: &str,
        uses: &'m [Use],
        log: &mut Log,
    ) -> Result<Buffers<'m>> {
        check_overlap(uses)?;
        for Use { window, name, mutable, access, .. } in uses {
            let held = self.held(window);
            held.record.check_loans(&window.bytes, *mutable, Some(name))?;
            if *access != Access::Overwrite {
                held.record.check_writers(&window.bytes, |_| false)?;
                log.about(task, Some(name));
                held.fetch(&window.bytes, Reason::OtherDevice, log)?;
            }
        }
        let buffer = |argument: &'m Use| {
            let (host, bytes) = (&argument.window.storage.host, &argument.window.bytes);
            // SAFETY: no loan and no other argument conflicts, and the locks outlive `'m`.
            argument.buffer(unsafe {
                match argument.mutable {
                    true => Memory::Write(host.bytes_mut(bytes)),
                    false => Memory::Read(host.bytes(bytes)),
                }
            })
        };
        Ok(uses.iter().map(buffer).collect())
    }

    /// The place of an argument on the queue's device, with its latest values. Work in that queue
    /// which writes them is added to `inputs`, and any other is waited for.
    pub(crate) fn on_device(
        &mut self,
        queue: &Arc<Queue>,
        argument: &Use,
        inputs: &mut Vec<Arc<Work>>,
        log: &mut Log,
    ) -> Result<(Allocation, u64)> {
        let Use { window, name, mutable, access, .. } = *argument;
        let (bytes, info) = (window.bytes.len(), queue.device.info());
        if bytes as u64 > info.max_buffer_bytes {
            return Err(Error::Limit(format!(
                "`{name}` has {bytes} bytes, and a buffer on {info} holds at most {}; \
                 a task graph can run an element-wise kernel in batches",
                info.max_buffer_bytes
            )));
        }
        let held = self.held(window);
        held.record.check_loans(&window.bytes, mutable, Some(name))?;
        if access != Access::Overwrite {
            held.record.check_writers(&window.bytes, |work| {
                let is_pending = work.is_pending_in(queue);
                inputs.extend(is_pending.then(|| work.clone()));
                is_pending
            })?;
        }
        let whole = !window.is_chunk && window.storage_fits(info.max_buffer_bytes);
        let extent = if whole { 0..window.storage.host.len } else { window.bytes.clone() };
        held.place(queue, &window.bytes, extent, access, log)
    }

    /// Notes that a kernel has written `argument`, in `allocation` or else on the host. `work` is
    /// its launch, unless that is known to have succeeded.
    pub(crate) fn wrote(
        &mut self,
        argument: &Use,
        allocation: Option<&Allocation>,
        work: Option<&Arc<Work>>,
    ) {
        if argument.writes() {
            let (record, bytes) = (&mut self.held(argument.window).record, &argument.window.bytes);
            match allocation {
                Some(allocation) => record.wrote_in(allocation, bytes),
                None => record.wrote_on_host(bytes),
            }
            record.set_writer(bytes, work);
        }
    }

    fn held(&mut self, window: &Window) -> &mut Held<'a> {
        let host = std::ptr::from_ref(&window.storage.host);
        let found = self.0.binary_search_by_key(&host, |held| held.host);
        &mut self.0[found.expect("the storage was locked")]
    }
}
