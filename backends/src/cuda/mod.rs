//! The CUDA back end. It needs NVIDIA's driver when it runs, and no toolkit.
//!
//! `ptx` prints a shader for an [`Architecture`], and `runtime` runs that.

mod ptx;
mod runtime;

use std::path::PathBuf;

pub use self::ptx::Architecture;
pub use self::runtime::Interop;
pub use crate::gpu::Reshape;
use crate::gpu::{Cache, Model};
use crate::{Device, DeviceInfo, Error};

/// How to open a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// When to make code for the sizes of a launch.
    pub reshape: Reshape,
    /// The newest architecture to use, so as to see what an older GPU would do.
    pub architecture: Option<Architecture>,
    /// The folder that keeps the winners of tuning between runs. The driver keeps the compiled code.
    pub cache: Option<PathBuf>,
    /// Whether to do without cuBLASLt even if it is installed.
    pub without_blas: bool,
}

impl Options {
    /// What `TRILBY_CUDA_RESHAPE`, `TRILBY_CUDA_BLAS` and `TRILBY_CACHE_DIR` ask for. The cache is
    /// otherwise in the user's cache folder.
    pub fn from_env() -> Result<Options, Error> {
        let reshape = Reshape::from_env("TRILBY_CUDA_RESHAPE")?;
        let blas = std::env::var_os("TRILBY_CUDA_BLAS").unwrap_or_default();
        let without_blas = match &*blas.to_string_lossy() {
            "" | "on" => false,
            "off" => true,
            other => {
                let message = format!("TRILBY_CUDA_BLAS is `{other}`, and not `on` or `off`");
                return Err(Error::Unavailable(message));
            }
        };
        Ok(Options { reshape, architecture: None, cache: Cache::root_from_env(), without_blas })
    }
}

impl Device {
    /// The CUDA device with this number, with [`Options::from_env`].
    pub fn cuda(number: usize) -> Result<Device, Error> {
        Device::cuda_with(number, &Options::from_env()?)
    }

    /// The CUDA device with this number, which is the one that other CUDA code gives it.
    pub fn cuda_with(number: usize, options: &Options) -> Result<Device, Error> {
        runtime::Cuda::open(number, options).map(Device::with_queue)
    }

    /// A recent NVIDIA GPU, which needs no driver. Kernels go through its passes, and the interpreter
    /// runs the result.
    pub fn usual_cuda_gpu(options: &Options) -> Device {
        let architecture = options.architecture.unwrap_or(Architecture::Hopper);
        let (shared_bytes, profile) = (architecture.shared_bytes(), architecture.profile());
        Device::on_host(Model::new(
            "ptx",
            "a usual GPU with CUDA",
            shared_bytes,
            profile,
            options.reshape,
        ))
    }
}

/// Every CUDA device, or else why it cannot be used. If there is none, the one item says why.
pub fn devices() -> Vec<Result<DeviceInfo, Error>> {
    Options::from_env()
        .and_then(|options| runtime::devices(&options))
        .unwrap_or_else(|reason| vec![Err(reason)])
}

/// The first GPU that opens.
pub(crate) fn open_best() -> Option<Device> {
    (0..devices().len()).find_map(|number| {
        Device::cuda(number)
            .inspect_err(|reason| log::info!("`auto` passes over CUDA: {reason}"))
            .ok()
    })
}
