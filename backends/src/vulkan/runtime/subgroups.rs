//! What a device's subgroups can do.

use ash::{ext, khr, vk};
use rspirv::spirv::ExecutionMode;
use trilby_ir::subgroup::{LANES, SIDE};

use super::instance::{Adapter, entry};

/// The widths of subgroups that the code generator can use, the best first.
const WIDTHS: [u32; 2] = [LANES, SIDE / 2];

/// Subgroups that a pipeline can ask to be full, and all of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subgroups {
    pub(super) width: u32,
    /// Whether a pipeline must name this width. Otherwise it gets it by default.
    pub(super) is_choice: bool,
}

impl Subgroups {
    /// Those of `adapter`, if they have every operation that the code generator uses.
    pub(super) fn of(adapter: &Adapter, limits: &vk::PhysicalDeviceLimits) -> Option<Subgroups> {
        adapter.has(ext::subgroup_size_control::NAME).then_some(())?;
        let mut basics = vk::PhysicalDeviceSubgroupProperties::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut properties =
            vk::PhysicalDeviceProperties2::default().push_next(&mut basics).push_next(&mut sizes);
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut control);
        // SAFETY: the device has the version or the extension behind each structure.
        unsafe {
            adapter.instance.get_physical_device_properties2(adapter.handle, &mut properties);
            adapter.instance.get_physical_device_features2(adapter.handle, &mut features);
        }
        let can_be_full = control.subgroup_size_control & control.compute_full_subgroups;
        Subgroups::among(&basics, &sizes, limits).filter(|_| can_be_full == vk::TRUE)
    }

    fn among(
        basics: &vk::PhysicalDeviceSubgroupProperties,
        sizes: &vk::PhysicalDeviceSubgroupSizeControlProperties,
        limits: &vk::PhysicalDeviceLimits,
    ) -> Option<Subgroups> {
        use vk::SubgroupFeatureFlags as Flags;
        let (compute, items) =
            (vk::ShaderStageFlags::COMPUTE, limits.max_compute_work_group_invocations);
        let operations =
            Flags::BASIC | Flags::VOTE | Flags::ARITHMETIC | Flags::BALLOT | Flags::SHUFFLE;
        let serves = basics.supported_stages.contains(compute)
            && basics.supported_operations.contains(operations)
            && limits.max_compute_work_group_size[0] >= items;
        let offered = sizes.min_subgroup_size..=sizes.max_subgroup_size;
        let with_width = |width: u32| {
            let is_choice = offered.start() != offered.end()
                && offered.contains(&width)
                && sizes.required_subgroup_size_stages.contains(compute)
                && sizes.max_compute_workgroup_subgroups >= items / width;
            // A pipeline that asks for full subgroups and no width gets the device's default.
            (is_choice || basics.subgroup_size == width).then_some(Subgroups { width, is_choice })
        };
        WIDTHS.into_iter().find_map(with_width).filter(|_| serves)
    }

    /// Whether they multiply square matrices of `f16` into `f32`, of the side that suits their width.
    pub(super) fn multiply(self, adapter: &Adapter) -> bool {
        let is_listed = adapter.has(khr::cooperative_matrix::NAME);
        let Some(entry) = entry().filter(|_| is_listed) else { return false };
        let mut two = vk::PhysicalDeviceVulkan12Features::default();
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
        let mut features =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut two).push_next(&mut matrices);
        let functions = khr::cooperative_matrix::Instance::new(entry, adapter.instance);
        // SAFETY: the device has the extension.
        let shapes = unsafe {
            adapter.instance.get_physical_device_features2(adapter.handle, &mut features);
            functions.get_physical_device_cooperative_matrix_properties(adapter.handle)
        };
        let needed = [
            matrices.cooperative_matrix,
            two.shader_float16,
            two.vulkan_memory_model,
            two.vulkan_memory_model_device_scope,
        ];
        let (half, single) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
        let suits = |shape: &vk::CooperativeMatrixPropertiesKHR| {
            [shape.m_size, shape.n_size, shape.k_size] == [self.width.min(SIDE); 3]
                && [shape.a_type, shape.b_type] == [half; 2]
                && [shape.c_type, shape.result_type] == [single; 2]
                && shape.saturating_accumulation == vk::FALSE
                && shape.scope == vk::ScopeKHR::SUBGROUP
        };
        needed == [vk::TRUE; 4] && shapes.is_ok_and(|shapes| shapes.iter().any(suits))
    }
}

/// The execution mode that makes a subgroup meet again after a branch, wherever the rest of its
/// group is. Without one, Vulkan promises that only where the whole group meets.
pub(super) fn reconvergence(adapter: &Adapter) -> Option<ExecutionMode> {
    let mut uniform = vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR::default();
    let mut maximal = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default();
    let mut features = vk::PhysicalDeviceFeatures2::default();
    if adapter.has(khr::shader_subgroup_uniform_control_flow::NAME) {
        features = features.push_next(&mut uniform);
    }
    if adapter.has(khr::shader_maximal_reconvergence::NAME) {
        features = features.push_next(&mut maximal);
    }
    // SAFETY: the device has the extension behind each structure.
    unsafe { adapter.instance.get_physical_device_features2(adapter.handle, &mut features) };
    // The first is all that we need, and leaves the driver more freedom.
    let offered = [
        (
            uniform.shader_subgroup_uniform_control_flow,
            ExecutionMode::SubgroupUniformControlFlowKHR,
        ),
        (maximal.shader_maximal_reconvergence, ExecutionMode::MaximallyReconvergesKHR),
    ];
    offered.into_iter().find(|&(has, _)| has == vk::TRUE).map(|(_, mode)| mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(default: u32, least: u32, most: u32, can_choose: bool) -> Option<Subgroups> {
        let compute = vk::ShaderStageFlags::COMPUTE;
        let basics = vk::PhysicalDeviceSubgroupProperties::default()
            .subgroup_size(default)
            .supported_stages(compute)
            .supported_operations(vk::SubgroupFeatureFlags::from_raw(0xFF));
        let sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default()
            .min_subgroup_size(least)
            .max_subgroup_size(most)
            .max_compute_workgroup_subgroups(128)
            .required_subgroup_size_stages(if can_choose { compute } else { Default::default() });
        let limits = vk::PhysicalDeviceLimits::default()
            .max_compute_work_group_invocations(1024)
            .max_compute_work_group_size([1024; 3]);
        Subgroups::among(&basics, &sizes, &limits)
    }

    #[test]
    fn a_width_of_32_is_chosen_or_taken_as_the_default() {
        let wide = |is_choice| Some(Subgroups { width: 32, is_choice });
        // As MoltenVK, NVIDIA, and AMD's RDNA and GCN report them.
        assert_eq!(chosen(32, 4, 32, false), wide(false));
        assert_eq!(chosen(32, 32, 32, true), wide(false));
        assert_eq!(chosen(64, 32, 64, true), wide(true));
        assert_eq!(chosen(64, 64, 64, true), None);
        assert_eq!(chosen(64, 32, 64, false), None);
    }
}
