//! Finds devices, and opens one by name.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use crate::{Device, DeviceInfo, DeviceKind, Error, Format};

/// Which device to use, as `--device` spells it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Selector {
    /// `auto`: a hardware GPU whose floats can be trusted, else the CPU. CUDA comes before Vulkan.
    #[default]
    Auto,
    /// `cpu`.
    Cpu,
    /// `vulkan:N`. Plain `vulkan` is number 0, which is hardware if there is any.
    Vulkan(usize),
    /// `cuda:N`. Plain `cuda` is number 0.
    Cuda(usize),
    /// `interp`.
    Interpreter,
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(name: &str) -> Result<Selector, Error> {
        let numbered = || match name.split_once(':')? {
            ("vulkan", number) => number.parse().ok().map(Selector::Vulkan),
            ("cuda", number) => number.parse().ok().map(Selector::Cuda),
            _ => None,
        };
        let unknown = || {
            format!(
                "there is no device `{name}`: choose `auto`, `cpu`, `vulkan`, `vulkan:N`, `cuda`, `cuda:N` or `interp`"
            )
        };
        match name {
            "auto" => Ok(Selector::Auto),
            "cpu" => Ok(Selector::Cpu),
            "vulkan" => Ok(Selector::Vulkan(0)),
            "cuda" => Ok(Selector::Cuda(0)),
            "interp" => Ok(Selector::Interpreter),
            _ => numbered().ok_or_else(|| Error::Unavailable(unknown())),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Selector::Auto => f.write_str("auto"),
            Selector::Cpu => f.write_str("cpu"),
            Selector::Vulkan(number) => write!(f, "vulkan:{number}"),
            Selector::Cuda(number) => write!(f, "cuda:{number}"),
            Selector::Interpreter => f.write_str("interp"),
        }
    }
}

impl Device {
    /// Opens a device. One that is asked for by name is never replaced by another. `threads` is
    /// for the CPU, which by default has one for each core.
    pub fn open(selector: Selector, threads: Option<NonZeroUsize>) -> Result<Device, Error> {
        match selector {
            Selector::Auto => {
                best_of_cuda().or_else(best_of_vulkan).map_or_else(|| open_cpu(threads), Ok)
            }
            Selector::Cpu => open_cpu(threads),
            Selector::Vulkan(number) => open_vulkan(number),
            Selector::Cuda(number) => open_cuda(number),
            Selector::Interpreter => Ok(Device::interpreter()),
        }
    }

    /// A usual GPU that needs no driver, with the options that the environment gives its back end. That is
    /// CUDA's if the `format` of its code is to be PTX, and else Vulkan's.
    pub fn open_usual_gpu(format: Format) -> Result<Device, Error> {
        if format == Format::Ptx {
            return cfg_select! {
                feature = "cuda" => Ok(Device::usual_cuda_gpu(&crate::cuda::Options::from_env()?)),
                _ => not_built("cuda"),
            };
        }
        cfg_select! {
            feature = "vulkan" => Ok(Device::usual_gpu(&crate::vulkan::Options::from_env()?)),
            _ => not_built("vulkan"),
        }
    }

    /// Every device, the fastest sort first. One that cannot be used, or a back end that has none,
    /// gives the reason in its place.
    pub fn list() -> Vec<Result<DeviceInfo, Error>> {
        let (mut devices, others): (Vec<_>, Vec<_>) = cuda_devices()
            .into_iter()
            .chain(vulkan_devices())
            .partition(|found| found.as_ref().is_ok_and(|info| info.kind == DeviceKind::Gpu));
        devices.push(open_cpu(None).map(|cpu| cpu.info().clone()));
        devices.extend(others);
        devices.push(Ok(Device::interpreter().info().clone()));
        devices
    }
}

#[cfg(not(all(feature = "cpu", feature = "cuda", feature = "vulkan")))]
fn not_built<T>(feature: &str) -> Result<T, Error> {
    Err(Error::Unavailable(format!("this build of trilby lacks the `{feature}` feature")))
}

fn open_cpu(_threads: Option<NonZeroUsize>) -> Result<Device, Error> {
    cfg_select! {
        feature = "cpu" => Device::cpu(_threads),
        _ => not_built("cpu"),
    }
}

fn open_vulkan(_number: usize) -> Result<Device, Error> {
    cfg_select! {
        feature = "vulkan" => Device::vulkan(_number),
        _ => not_built("vulkan"),
    }
}

fn best_of_vulkan() -> Option<Device> {
    cfg_select! {
        feature = "vulkan" => crate::vulkan::open_best(),
        _ => None,
    }
}

fn vulkan_devices() -> Vec<Result<DeviceInfo, Error>> {
    cfg_select! {
        feature = "vulkan" => crate::vulkan::devices(),
        _ => vec![not_built("vulkan")],
    }
}

fn open_cuda(_number: usize) -> Result<Device, Error> {
    cfg_select! {
        feature = "cuda" => Device::cuda(_number),
        _ => not_built("cuda"),
    }
}

fn best_of_cuda() -> Option<Device> {
    cfg_select! {
        feature = "cuda" => crate::cuda::open_best(),
        _ => None,
    }
}

fn cuda_devices() -> Vec<Result<DeviceInfo, Error>> {
    cfg_select! {
        feature = "cuda" => crate::cuda::devices(),
        _ => vec![not_built("cuda")],
    }
}
