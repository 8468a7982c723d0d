//! What a device's subgroups can do.

use ash::{ext, khr, vk};
use trilby_ir::subgroup::{LANES, SIDE};

use super::instance::{Adapter, entry};

/// The widths of subgroups that the code generator can use, the best first.
const WIDTHS: [u32; 2] = [LANES, SIDE / 2];

/// Subgroups that a pipeline can ask to be full, and all of one width.
#[derive(Clone, Copy)]
pub(super) struct Subgroups {
    pub(super) width: u32,
    /// Whether the device has other widths too, so that a pipeline must name this one.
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

        use vk::SubgroupFeatureFlags as Flags;
        let offered = sizes.min_subgroup_size..=sizes.max_subgroup_size;
        let width = WIDTHS.into_iter().find(|width| offered.contains(width))?;
        let is_choice = offered.start() != offered.end();
        let compute = vk::ShaderStageFlags::COMPUTE;
        let items = limits.max_compute_work_group_invocations;
        let can_choose = sizes.required_subgroup_size_stages.contains(compute)
            && sizes.max_compute_workgroup_subgroups >= items / width;
        let operations =
            Flags::BASIC | Flags::VOTE | Flags::ARITHMETIC | Flags::BALLOT | Flags::SHUFFLE;
        let serves = control.subgroup_size_control & control.compute_full_subgroups == vk::TRUE
            && basics.supported_stages.contains(compute)
            && basics.supported_operations.contains(operations)
            && limits.max_compute_work_group_size[0] >= items
            && (can_choose || !is_choice);
        serves.then_some(Subgroups { width, is_choice })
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
