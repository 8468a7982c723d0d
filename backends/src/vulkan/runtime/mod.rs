//! Runs shaders on a Vulkan device.
//!
//! Each object holds what it was made from, and each batch of work holds all that it uses. So
//! anything may be dropped at any time, and the order of destruction follows by itself.

#![allow(unsafe_code)]

mod batch;
mod cache;
mod call;
mod context;
mod eviction;
mod feeder;
mod hazards;
mod instance;
mod memory;
mod physical;
mod pins;
mod pipeline;
mod probe;
mod recording;
mod results;
mod shape;
mod stream;
mod subgroups;
mod tiers;
mod transfer;
mod tuning;
mod variants;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use rspirv::spirv::ExecutionMode;
use trilby_ir::Kernel;
use trilby_passes::lower::Target;

use self::context::Context;
use self::feeder::Feeder;
use self::memory::Buffer;
use self::physical::Physical;
use self::recording::Recorded;
use self::stream::Stream;
use self::tiers::Tiers;
use self::transfer::Transfers;
use self::variants::Variants;
use super::codegen::{Core, Profile};
use super::{Options, Reshape};
use crate::allocation::{Block, Heap};
use crate::backend::{Backend, Dispatch, Program, Queue, Replay};
use crate::{DeviceInfo, DeviceKind, Error, Pinned};

pub(super) fn devices() -> Result<Vec<DeviceInfo>, Error> {
    Ok(Physical::all()?.iter().map(|physical| physical.info.clone()).collect())
}

/// Each device that there is, and what kernels are lowered to for it.
pub(super) fn targets(options: &Options) -> impl Iterator<Item = (String, Target)> {
    let all = Physical::all().unwrap_or_default().into_iter().filter(Physical::is_recent);
    all.map(|physical| {
        (physical.info.to_string(), physical.without(&options.without).profile().target)
    })
}

/// An open device.
pub(super) struct Vulkan {
    context: Arc<Context>,
    profile: Profile,
    reshape: Reshape,
    stream: Arc<Stream>,
    transfers: Transfers,
    _feeder: Feeder,
}

impl Vulkan {
    pub(super) fn open(number: usize, options: &Options) -> Result<Vulkan, Error> {
        let all = Physical::all()?;
        let count = all.len();
        let physical = all.into_iter().nth(number).ok_or_else(|| {
            let last = count - 1;
            Error::Unavailable(format!(
                "there is no `vulkan:{number}`: the last is `vulkan:{last}`"
            ))
        })?;
        let context = Context::open(physical.without(&options.without), options.cache.as_deref())?;
        let stream = Stream::new(&context)?;
        // A software device is slow to compile, and the cost model is not of it.
        let is_software = context.physical.info.kind == DeviceKind::SoftwareGpu;
        let reshape = match options.reshape {
            Reshape::Auto if is_software => Reshape::Off,
            other => other,
        };
        let mut device = Vulkan {
            reshape,
            profile: context.physical.profile(),
            _feeder: Feeder::start(&stream)?,
            stream,
            transfers: Transfers::default(),
            context,
        };
        probe::refuse_short_loops(&device)?;
        device.profile.target.fused_mul_add = probe::fuses(&device)?;
        let modes = device.profile.float_modes.clone();
        device.profile.float_modes.retain(|&(mode, _)| mode != ExecutionMode::RoundingModeRTE);
        if !probe::rounds_to_nearest(&device)? {
            device.profile.float_modes = modes;
        }
        Ok(device)
    }

    fn program(&self, core: Core) -> Result<Variants, Error> {
        Variants::new(core, self.profile.clone(), self.stream.clone())
    }

    fn buffer(&self, bytes: u64) -> Result<Arc<Buffer>, Error> {
        // Queued work may be all that holds some memory.
        Buffer::for_array(&self.context, bytes).or_else(|_| {
            self.stream.finish()?;
            Buffer::for_array(&self.context, bytes)
        })
    }
}

impl Backend for Vulkan {
    fn info(&self) -> &DeviceInfo {
        &self.context.physical.info
    }

    fn compile(&self, kernel: &Kernel) -> Result<Arc<dyn Program>, Error> {
        Ok(Arc::new(Tiers::new(self.program(Core::lower(kernel, &self.profile)?)?, self.reshape)))
    }
}

impl Heap for Vulkan {
    fn allocate(&self, bytes: u64) -> Result<Block, Error> {
        Ok(self.buffer(bytes)?)
    }

    fn upload(&self, to: &Block, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.transfers.upload(&self.stream, &Buffer::of(to), offset, bytes)
    }

    fn download(&self, from: &Block, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.transfers.download(&self.stream, &Buffer::of(from), offset, bytes)
    }

    fn allocated_bytes(&self) -> u64 {
        self.stream.poll();
        self.context.array_bytes.load(std::sync::atomic::Ordering::Relaxed)
    }

    unsafe fn pin(&self, host: NonNull<[u8]>, owner: Arc<dyn Send + Sync>) -> Option<Pinned> {
        // SAFETY: by the caller's promise.
        let buffer = unsafe { self.transfers.pins.pin(&self.context, host, owner) }?;
        Some(Pinned { _block: buffer })
    }

    fn pinned_bytes(&self) -> u64 {
        self.transfers.pins.bytes()
    }
}

impl Queue for Vulkan {
    fn record(
        &self,
        launches: Vec<(Arc<dyn Program>, Dispatch)>,
    ) -> Result<Box<dyn Replay>, Error> {
        let calls = launches.iter().map(|(program, dispatch)| {
            let program: &dyn Any = &**program;
            program
                .downcast_ref::<Tiers>()
                .expect("it is this device's program")
                .call(dispatch, true)
        });
        Ok(Box::new(Recorded::new(self.stream.clone(), calls.collect::<Result<_, _>>()?)?))
    }
}
