//! Keeps NVIDIA's driver from running a pipeline that is gone in place of a new one.
//!
//! If work is submitted to a compute queue while another thread makes a pipeline, the device may go
//! on running what was at that address before. Making one more pipeline, with no submission beside
//! it, ends that. This one is empty and cached, so launches do not wait for a compilation.

use std::sync::Arc;

use ash::vk;
use rspirv::binary::Assemble;
use rspirv::spirv;

use super::context::{Context, Owned};
use crate::Error;

const ACTION: &str = "evict old code";

/// What the empty pipeline is made from.
pub(super) struct Evictor {
    module: Owned<vk::ShaderModule>,
    layout: Owned<vk::PipelineLayout>,
    cache: Owned<vk::PipelineCache>,
}

impl Evictor {
    pub(super) fn if_needed(context: &Arc<Context>) -> Result<Option<Evictor>, Error> {
        context.physical.driver.runs_stale_pipelines.then(|| Evictor::new(context)).transpose()
    }

    fn new(context: &Arc<Context>) -> Result<Evictor, Error> {
        let (device, words) = (&context.device, empty_shader());
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the SPIR-V is valid, and needs no feature. No submitted work uses these objects.
        unsafe {
            let created = device.create_shader_module(&info, None);
            let module = context.own(ACTION, created, ash::Device::destroy_shader_module)?;
            let created = device.create_pipeline_layout(&Default::default(), None);
            let layout = context.own(ACTION, created, ash::Device::destroy_pipeline_layout)?;
            let created = device.create_pipeline_cache(&Default::default(), None);
            let cache = context.own(ACTION, created, ash::Device::destroy_pipeline_cache)?;
            Ok(Evictor { module, layout, cache })
        }
    }

    /// It has its effect only if no work is submitted meanwhile.
    pub(super) fn evict(&self) -> Result<(), Error> {
        let Evictor { module, layout, cache } = self;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.handle)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.handle);
        let context = &module.context;
        // SAFETY: the shader has no bindings, as the layout says. The pipeline is never used.
        unsafe {
            let created = context.device.create_compute_pipelines(cache.handle, &[info], None);
            let created = created.map(|pipelines| pipelines[0]).map_err(|(_, result)| result);
            context.own(ACTION, created, ash::Device::destroy_pipeline).map(drop)
        }
    }
}

fn empty_shader() -> Vec<u32> {
    let build = || {
        let mut builder = rspirv::dr::Builder::new();
        builder.set_version(1, 3);
        builder.capability(spirv::Capability::Shader);
        builder.memory_model(spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, spirv::FunctionControl::NONE, signature)?;
        builder.begin_block(None)?;
        builder.ret()?;
        builder.end_function()?;
        builder.entry_point(spirv::ExecutionModel::GLCompute, main, "main", []);
        builder.execution_mode(main, spirv::ExecutionMode::LocalSize, [1, 1, 1]);
        Ok::<_, rspirv::dr::Error>(builder.module().assemble())
    };
    build().expect("the function has one whole block")
}

#[cfg(test)]
mod tests {
    use super::super::instance::validated;
    use super::super::physical::Physical;
    use super::*;

    #[test]
    fn any_driver_takes_the_empty_pipeline() {
        let Some(physical) = Physical::for_test() else { return };
        let evictor = Evictor::new(&Context::open(physical, None).unwrap()).unwrap();
        assert_eq!(evictor.evict().and_then(|()| validated()), Ok(()));
    }
}
