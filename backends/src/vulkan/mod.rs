//! The Vulkan back end.

use trilby_passes::Compiled;

use crate::{Device, DeviceInfo, Error};

impl Device {
    /// The Vulkan device with this number in [`devices`].
    pub fn vulkan(_number: usize) -> Result<Device, Error> {
        Err(Error::Unavailable("no Vulkan back end".into()))
    }
}

/// Every Vulkan device, hardware first; or why there is none.
pub fn devices() -> Result<Vec<DeviceInfo>, Error> {
    Err(Error::Unavailable("no Vulkan back end".into()))
}

/// The kernel as SPIR-V for a usual GPU. It needs no driver.
pub fn spirv(_kernel: &Compiled) -> Result<Vec<u32>, Error> {
    Err(Error::Unavailable("no Vulkan back end".into()))
}

/// The same, disassembled.
pub fn spirv_text(_kernel: &Compiled) -> Result<String, Error> {
    Err(Error::Unavailable("no Vulkan back end".into()))
}

/// The naga module behind that, as WGSL to read.
pub fn wgsl(_kernel: &Compiled) -> Result<String, Error> {
    Err(Error::Unavailable("no Vulkan back end".into()))
}
