//! Runs shaders on a CUDA device.
//!
//! Each object holds its context, and queued work holds all that it uses. So anything may be
//! dropped at any time, and the order of destruction follows by itself.

#![allow(unsafe_code)]

mod blas;
mod call;
mod card;
mod context;
mod driver;
mod graph;
mod interop;
mod kernel;
mod memory;
mod program;
mod results;
mod reuse;
mod stream;
mod transfer;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use trilby_passes::map::Machine;
use trilby_passes::{Compiled, Runner};

use self::blas::Blas;
use self::card::Card;
use self::context::Context;
use self::graph::Calls;
pub use self::interop::Interop;
use self::memory::{Buffer, Span};
use self::program::Loaded;
use self::stream::Stream;
use super::ptx::Profile;
use super::{Options, Reshape};
use crate::allocation::{Block, Heap};
use crate::backend::{Backend, Dispatch, Program, Queue, Recorder, Specialisation};
use crate::gpu::{Buffer as _, Bus, Cache, Lowered, Timeline, Transfers, tuning};
use crate::key::{Key, Layout, Request};
use crate::trace::{self, Code};
use crate::{DeviceInfo, Error, Pinned, Product};

/// Each device, or else why it cannot be used.
pub(super) fn devices(options: &Options) -> Result<Vec<Result<DeviceInfo, Error>>, Error> {
    Ok(Card::all(options)?.into_iter().map(|card| Ok(card?.info)).collect())
}

/// An open device.
pub(super) struct Cuda {
    profile: Arc<Profile>,
    reshape: Reshape,
    /// It keeps the winners of tuning.
    cache: Option<Cache>,
    stream: Arc<Stream>,
    transfers: Transfers<Buffer>,
    /// cuBLASLt is large, so it is opened for the first product that it might take.
    blas: OnceLock<Option<Arc<Blas>>>,
}

impl Cuda {
    pub(super) fn open(number: usize, options: &Options) -> Result<Cuda, Error> {
        let absent = |reason| Error::Unavailable(format!("there is no `cuda:{number}`: {reason}"));
        let all = Card::all(options).map_err(|reason| absent(reason.to_string()))?;
        let last = format!("the last is `cuda:{}`", all.len() - 1);
        let card = all.into_iter().nth(number).ok_or_else(|| absent(last))??;
        let identity = (&card.info.name, card.capability, card.driver.version());
        let cache = options.cache.as_ref().map(|folder| Cache::new(folder.join("cuda"), identity));
        log::info!("opened {}, with code for {:?}", card.info, card.architecture);
        Ok(Cuda {
            profile: Arc::new(Profile { cores: card.cores, ..card.architecture.profile() }),
            reshape: options.reshape,
            cache,
            stream: Arc::new(Stream::new(Context::open(card)?)?),
            transfers: Transfers::new(),
            blas: if options.without_blas { None.into() } else { OnceLock::new() },
        })
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.stream.context.card.info
    }

    fn specialisation(&self) -> Specialisation {
        self.reshape.specialisation()
    }

    fn machine(&self) -> Option<Machine> {
        Some(self.profile.machine(self.info()))
    }

    fn alignment(&self) -> u64 {
        self.profile.alignment
    }

    fn layout(
        &self,
        compiled: &Compiled,
        request: &Request,
        range: [u32; 3],
        group: Option<[u32; 3]>,
    ) -> Layout {
        // Every kernel takes its first group, so a range that is split needs no other code.
        Layout { is_split: false, ..self.profile.layout(compiled, request, range, group) }
    }

    fn generate(
        &self,
        runner: Runner,
        key: &Key,
        trial: Option<&Dispatch>,
    ) -> Result<Box<dyn Code>, Error> {
        let lowered = Lowered::new(runner, &self.profile, key)?;
        Ok(Box::new(lowered.shader(self.reshape, |tiler| match self.reshape {
            Reshape::Tune => tuning::choose(self, self.cache.as_ref(), &lowered, tiler, trial),
            _ => Ok(tiler.best()?),
        })?))
    }

    fn load(&self, code: &dyn Code) -> Result<Arc<dyn Program>, Error> {
        Ok(Arc::new(Loaded::new(&self.stream, trace::own(code))?))
    }

    fn product(&self, product: Product) -> Option<Arc<dyn Program>> {
        blas::has_aligned_rows(&product).then_some(())?;
        let blas = self.blas.get_or_init(|| Blas::open(&self.stream.context)).as_ref()?;
        Some(Arc::new(blas::Loaded::new(&self.stream, blas, product)?))
    }
}

impl Heap for Cuda {
    fn allocate(&self, bytes: u64) -> Result<Block, Error> {
        let allocate = || Buffer::on_device(&self.stream.context, bytes, true);
        self.stream.poll();
        // Queued work may be all that holds some memory.
        Ok(allocate().or_else(|_| self.stream.finish().and_then(|()| allocate()))?)
    }

    fn upload(&self, to: &Block, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.transfers.upload(&*self.stream, &Buffer::of(to), offset, bytes)
    }

    fn zero(&self, to: &Block, offset: u64, bytes: u64) -> Result<(), Error> {
        if bytes == 0 {
            Ok(())
        } else {
            self.stream.queue_zeros(Span::new(&Buffer::of(to), offset, bytes))
        }
    }

    fn copy(&self, to: &Block, offset: u64, from: &Block, bytes: Range<u64>) -> Result<(), Error> {
        let from = Span { buffer: Buffer::of(from), bytes };
        self.stream.copy(&from, &Span::new(&Buffer::of(to), offset, from.length())).map(drop)
    }

    fn download(&self, from: &Block, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.transfers.download(&*self.stream, &Buffer::of(from), offset, bytes)
    }

    fn allocated_bytes(&self) -> u64 {
        self.stream.poll();
        self.stream.context.array_bytes.load(Ordering::Relaxed)
    }

    unsafe fn pin(&self, host: NonNull<[u8]>, owner: Arc<dyn Send + Sync>) -> Option<Pinned> {
        // SAFETY: it is given `host`, which `owner` keeps.
        let pin = |start, bytes| unsafe { Buffer::pin(&self.stream.context, start, bytes, owner) };
        // All of it is pinned, because CUDA refuses other code a copy of memory that is pinned in part.
        Some(Pinned { _block: self.transfers.pins.pin(host, 1, u64::MAX, pin)? })
    }

    fn pinned_bytes(&self) -> u64 {
        self.transfers.pins.bytes()
    }
}

impl Queue for Cuda {
    fn recorder(&self) -> Box<dyn Recorder> {
        Box::new(Calls::new(self.stream.clone()))
    }
}
