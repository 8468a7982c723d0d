//! The Vulkan back end.
//!
//! `codegen` prints a shader as SPIR-V for a device's `profile`, and needs no driver.
//! `runtime` runs that.

mod codegen;
mod options;
mod profile;
mod runtime;

pub use self::options::{Feature, Options, Simulation};
use self::profile::{Profile, Spirv};
use crate::gpu::Model;
pub use crate::gpu::Reshape;
use crate::{Device, DeviceInfo, Error};

impl Device {
    /// The Vulkan device with this number in [`devices`], with [`Options::from_env`].
    pub fn vulkan(number: usize) -> Result<Device, Error> {
        Device::vulkan_with(number, &Options::from_env()?)
    }

    /// The Vulkan device with this number in [`devices`].
    pub fn vulkan_with(number: usize, options: &Options) -> Result<Device, Error> {
        runtime::Vulkan::open(number, options).map(Device::with_queue)
    }

    /// A usual GPU, which needs no driver. Kernels go through its passes, and the interpreter runs
    /// the result. Of `options` it heeds the reshaping, and the quirks of what is simulated.
    pub fn usual_gpu(options: &Options) -> Device {
        let mut profile = Profile::usual(Spirv::usual());
        profile.quirks.extend(options.simulate.into_iter().flat_map(Simulation::quirks));
        profile.target.flushing_mul_add = options.simulate == Some(Simulation::Nvidia);
        Device::on_host(Model::new("gpu", "a usual GPU", 48 << 10, profile, options.reshape))
    }
}

/// Every Vulkan device, hardware first, or else why it cannot be used. If there is none, the one
/// item says why.
pub fn devices() -> Vec<Result<DeviceInfo, Error>> {
    Options::from_env()
        .and_then(|options| runtime::devices(&options))
        .unwrap_or_else(|reason| vec![Err(reason)])
}

/// The first GPU that opens, and that keeps NaN, infinities and signed zeros.
pub(crate) fn open_best() -> Option<Device> {
    let options = Options::from_env().ok()?;
    runtime::trusted_gpus(&options).into_iter().find_map(|number| {
        let opened = Device::vulkan_with(number, &options);
        opened.inspect_err(|reason| log::info!("`auto` passes over a GPU: {reason}")).ok()
    })
}
