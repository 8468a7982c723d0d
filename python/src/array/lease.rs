//! Lets other libraries keep a view of an array's memory, on the host or on a CUDA device.
//!
//! Nothing says when they read or write it. So while a view lives, each use of the array starts by taking the
//! view's values to be the latest, and ends by bringing the latest values there. On a CUDA device that moves
//! nothing, and orders our stream after theirs and theirs after ours.

#![allow(unsafe_code, reason = "other libraries' streams cannot be checked")]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use smallvec::SmallVec;
use trilby::cuda::{Cuda, DevicePointer};
use trilby::{Accelerator, AnyArray, Error, Result};

use crate::process::{Local, detached, lock};

/// Those of an array and of all its slices.
#[derive(Default)]
pub(crate) struct Leases {
    /// They are all on one side. To lock them may be to wait for a launch.
    views: Mutex<Vec<View>>,
    /// The one CUDA device that views may be on.
    gpu: OnceLock<Local<Accelerator>>,
    /// What to add to an address on the host for the same byte there, or 0 if no view is there.
    shift: AtomicUsize,
}

struct View {
    array: Local<AnyArray>,
    lease: Weak<Lease>,
    /// Its address, if it is on the device.
    on_gpu: Option<u64>,
}

/// Keeps the memory of a view alive.
pub(crate) struct Lease {
    _memory: Local<(AnyArray, Option<DevicePointer>)>,
    pub(crate) address: usize,
}

/// The streams of other libraries that are current on this thread.
type Streams = Vec<usize>;

/// Another handle on all of `array`.
pub(crate) fn alias(array: &AnyArray) -> Result<AnyArray> {
    array.slice(0, array.shape()[0])
}

/// Does `work` on an array even if launches that wrote that have faulted, and then gives the first fault.
fn despite_faults(mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let first = work();
    // A thread hears of each fault once.
    let mut last = first.clone();
    while let Err(Error::Fault(_)) = last {
        last = work();
    }
    first.and(last)
}

/// Does `work`, without the GIL. It uses the arrays that have these `leases`.
pub(crate) fn with_arrays<'l, T: Send>(
    py: Python,
    leases: impl Iterator<Item = &'l Leases>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let mut shared = SmallVec::<[_; 4]>::new();
    for leases in leases {
        shared.push((leases, leases.streams(py)?));
    }
    detached(py, || {
        shared.iter().try_for_each(|(leases, streams)| leases.before_use(streams))?;
        let result = work();
        let after =
            shared.iter().map(|(it, streams)| it.after_use(streams)).fold(Ok(()), Result::and);
        result.and_then(|value| after.map(|()| value))
    })
}

impl Leases {
    /// Starts one on `array`, which starts at `first` on the host. It is there, or else on `gpu`, where a
    /// stream may be given that is to wait for the array's latest values.
    ///
    /// # Safety
    ///
    /// That stream is as [`Cuda::make_wait`] needs it.
    pub(crate) unsafe fn grant(
        &self,
        py: Python,
        (array, first): (&AnyArray, usize),
        gpu: Option<(&Accelerator, Option<usize>)>,
    ) -> PyResult<Arc<Lease>> {
        let granted = with_arrays(py, [self].into_iter(), || {
            let mut views = lock(&self.views);
            if views.iter().any(|view| view.on_gpu.is_some() != gpu.is_some()) {
                return Ok(None);
            }
            let pointer = match gpu {
                None => alias(array)?.as_mut_ptr().map(|_| None)?,
                Some((accelerator, stream)) => {
                    self.gpu.get_or_init(|| Local::new(accelerator.clone()));
                    let pointer = self.cuda().lend_mut(array)?;
                    // SAFETY: by the caller's promise.
                    stream.map_or(Ok(()), |stream| unsafe { self.cuda().make_wait(stream) })?;
                    self.shift.store((pointer.address() as usize).wrapping_sub(first), SeqCst);
                    Some(pointer)
                }
            };
            let on_gpu = pointer.as_ref().map(DevicePointer::address);
            let address = on_gpu.map_or(first, |address| address as usize);
            let lease = Arc::new(Lease { _memory: Local::new((alias(array)?, pointer)), address });
            views.push(View {
                array: Local::new(alias(array)?),
                lease: Arc::downgrade(&lease),
                on_gpu,
            });
            Ok(Some(lease))
        })?;
        let both = "an `Array` cannot have views on the host and on a GPU at once";
        granted.ok_or_else(|| PyBufferError::new_err(both))
    }

    /// What to add to an address on the host for the same byte on a CUDA device, if a view may be there.
    pub(crate) fn shift(&self) -> Option<usize> {
        Some(self.shift.load(SeqCst)).filter(|&shift| shift != 0)
    }

    /// Whether an `Array` has them, or a view may have been written. If not, none ever will.
    pub(crate) fn matter(self: &Arc<Leases>) -> bool {
        // Only another owner could hold the lock.
        Arc::strong_count(self) > 1 || !lock(&self.views).is_empty()
    }

    /// Notes that the host has written to `array`, since it was given the latest values.
    pub(crate) fn note_write(&self, py: Python, array: &AnyArray) -> PyResult<()> {
        let streams = self.streams(py)?;
        detached(py, || alias(array)?.as_mut_ptr().and_then(|_| self.after_use(&streams)))
    }

    fn cuda(&self) -> Cuda<'_> {
        self.gpu.get().and_then(|gpu| gpu.cuda()).expect("a view is on a CUDA device")
    }

    fn streams(&self, py: Python) -> PyResult<Streams> {
        match self.shift() {
            None => Ok(Streams::new()),
            Some(_) => py
                .import("trilby._tensors")?
                .call_method1("current_streams", (self.cuda().ordinal(),))?
                .extract(),
        }
    }

    fn before_use(&self, streams: &Streams) -> Result<()> {
        // SAFETY: a library keeps its current stream alive, and only this thread can change which that is.
        streams.iter().try_for_each(|&stream| unsafe { self.cuda().wait_for(stream) })?;
        let (mut views, mut result) = (lock(&self.views), Ok(()));
        // A view that has gone since the last use may have been written too.
        views.retain(|View { array, lease, on_gpu }| {
            let is_alive = lease.strong_count() > 0;
            let noted = despite_faults(|| match on_gpu {
                Some(_) => self.cuda().lend_mut(array).map(drop),
                None => alias(array)?.as_mut_ptr().map(drop),
            });
            result = result.clone().and(noted);
            is_alive
        });
        if views.is_empty() {
            self.shift.store(0, SeqCst);
        }
        result
    }

    fn after_use(&self, streams: &Streams) -> Result<()> {
        let update = |View { array, on_gpu, .. }: &View| {
            despite_faults(|| match *on_gpu {
                None => array.as_ptr().map(drop),
                Some(address) if self.cuda().lend(array)?.address() == address => Ok(()),
                Some(_) => {
                    let moved =
                        "an `Array` has run in batches, so its view on the GPU is out of date";
                    Err(Error::Borrowed(moved.into()))
                }
            })
        };
        // Each view must be brought up to date, whatever becomes of the others.
        let updated = lock(&self.views).iter().map(update).fold(Ok(()), Result::and);
        // SAFETY: as above.
        updated.and(streams.iter().try_for_each(|&stream| unsafe { self.cuda().make_wait(stream) }))
    }
}
