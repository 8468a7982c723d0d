//! The Vulkan back end.
//!
//! `codegen` turns a kernel into SPIR-V, and needs no driver. `runtime` runs that.

mod codegen;
mod explain;
mod log;
mod options;
mod runtime;

use rspirv::binary::Disassemble;
use trilby_ir::{Span, limits};
use trilby_passes::Compiled;
use trilby_passes::lower::subgroup_remarks;

use self::codegen::{Core, Profile, Variant, usual_group};
pub use self::options::{Feature, Options, Reshape};
use crate::{Device, DeviceInfo, Error, Listing};

impl Device {
    /// The Vulkan device with this number in [`devices`], with [`Options::from_env`].
    pub fn vulkan(number: usize) -> Result<Device, Error> {
        Device::vulkan_with(number, &Options::from_env()?)
    }

    /// The Vulkan device with this number in [`devices`].
    pub fn vulkan_with(number: usize, options: &Options) -> Result<Device, Error> {
        runtime::Vulkan::open(number, options).map(Device::with_queue)
    }
}

/// Every Vulkan device, hardware first; or why there is none.
pub fn devices() -> Result<Vec<DeviceInfo>, Error> {
    runtime::devices()
}

/// The kernel as SPIR-V for a usual GPU. It needs no driver.
pub fn spirv(kernel: &Compiled) -> Result<Vec<u32>, Error> {
    for_usual_gpu(kernel, |core, profile, variant| Ok(core.shader(profile, variant)?.words))
}

/// The same, disassembled.
pub fn spirv_text(kernel: &Compiled) -> Result<String, Error> {
    Ok(codegen::parse(&spirv(kernel)?)?.disassemble() + "\n")
}

/// The same code, with names for numbers and the source of each line.
pub fn spirv_listing(kernel: &Compiled) -> Result<Listing, Error> {
    for_usual_gpu(kernel, Core::listing)
}

/// The naga module behind that, as WGSL to read. In it, `i16` stands for a byte of memory.
pub fn wgsl(kernel: &Compiled) -> Result<String, Error> {
    for_usual_gpu(kernel, Core::wgsl)
}

/// Remarks on how the kernel runs on a usual GPU, and on how each device of this machine does what
/// its subgroups do together. Those on the whole kernel have [`Span::NONE`].
pub fn explain(kernel: &Compiled) -> Result<Vec<(Span, String)>, Error> {
    let mut remarks = for_usual_gpu(kernel, |core, _, _| Ok(explain::remarks(&core.kernel)))?;
    let function = &kernel.kernel().function;
    if function.insts().any(|inst| inst.op.is_collective()) {
        let usual = ("a usual GPU".to_string(), Profile::usual().target);
        for (device, target) in [usual].into_iter().chain(runtime::targets(&Options::from_env()?)) {
            let own = subgroup_remarks(function, &target).into_iter();
            remarks.extend(own.map(|(span, remark)| (span, format!("{remark} on {device}"))));
        }
    }
    Ok(remarks)
}

fn for_usual_gpu<T: Send>(
    kernel: &Compiled,
    emit: impl FnOnce(&Core, &Profile, &Variant) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    limits::with_deep_stack(|| {
        let profile = Profile::usual();
        let mut source = kernel.kernel().clone();
        if kernel.usage().sees_groups {
            source.options.group = Some(usual_group(&source));
        }
        let core = Core::lower(&source, &profile)?;
        emit(&core, &profile, &Variant::usual(usual_group(&core.kernel)))
    })
}
