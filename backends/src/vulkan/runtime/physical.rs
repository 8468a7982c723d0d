//! What each device can do.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};

use ash::{ext, khr, vk};
use rspirv::spirv::ExecutionMode;
use trilby_ir::subgroup::LANES;
use trilby_passes::lower::Target;

use super::instance::{Adapter, instance, unavailable};
use super::subgroups::Subgroups;
use crate::vulkan::Feature;
use crate::vulkan::codegen::{Profile, WIDEST_ACCESS};
use crate::{DeviceInfo, DeviceKind, Error};

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`, which is newer than ash.
#[repr(C)]
pub(super) struct FmaFeatures {
    structure_type: vk::StructureType,
    next: *mut c_void,
    float16: vk::Bool32,
    float32: vk::Bool32,
    float64: vk::Bool32,
}

// SAFETY: it has the specification's layout, and `new` gives it the right structure type.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for FmaFeatures {}
// SAFETY: likewise.
unsafe impl vk::ExtendsDeviceCreateInfo for FmaFeatures {}

impl FmaFeatures {
    pub(super) const EXTENSION: &CStr = c"VK_KHR_shader_fma";

    pub(super) fn new(float32: bool, float64: bool) -> FmaFeatures {
        FmaFeatures {
            structure_type: vk::StructureType::from_raw(1_000_579_000),
            next: std::ptr::null_mut(),
            float16: vk::FALSE,
            float32: float32.into(),
            float64: float64.into(),
        }
    }
}

/// A device that is not open.
pub(super) struct Physical {
    pub(super) adapter: Adapter,
    pub(super) info: DeviceInfo,
    pub(super) properties: vk::PhysicalDeviceProperties,
    pub(super) features: BTreeSet<Feature>,
    pub(super) subgroups: Option<Subgroups>,
    /// The bytes in one allocation.
    pub(super) max_allocation: u64,
    /// What the start and the size of pinned memory are multiples of.
    pub(super) page_bytes: u64,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    float_modes: Vec<(ExecutionMode, u32)>,
}

impl Physical {
    /// At least one, with hardware first.
    pub(super) fn all() -> Result<Vec<Physical>, Error> {
        let instance = instance()?;
        // SAFETY: the instance lives for ever.
        let handles = unsafe { instance.enumerate_physical_devices() }.map_err(unavailable)?;
        let mut all: Vec<_> =
            handles.iter().map(|&handle| Physical::of(instance, handle)).collect();
        if all.is_empty() {
            return Err(Error::Unavailable("no Vulkan driver has a device".into()));
        }
        all.sort_by_key(|physical| match physical.properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        });
        for (number, physical) in all.iter_mut().enumerate() {
            physical.info.id = format!("vulkan:{number}");
        }
        Ok(all)
    }

    fn of(instance: &'static ash::Instance, handle: vk::PhysicalDevice) -> Physical {
        // SAFETY: the handle is from this instance.
        let (properties, extensions) = unsafe {
            let extensions = instance.enumerate_device_extension_properties(handle);
            (instance.get_physical_device_properties(handle), extensions.unwrap_or_default())
        };
        let software = properties.device_type == vk::PhysicalDeviceType::CPU;
        let (limits, version) = (&properties.limits, properties.api_version);
        let (major, minor) = (vk::api_version_major(version), vk::api_version_minor(version));
        let info = DeviceInfo {
            id: String::new(),
            kind: if software { DeviceKind::SoftwareGpu } else { DeviceKind::Gpu },
            name: text(properties.device_name_as_c_str()),
            detail: format!("Vulkan {major}.{minor}"),
            max_buffer_bytes: u64::from(limits.max_storage_buffer_range) & !3,
            max_group_items: limits.max_compute_work_group_invocations,
            max_shared_bytes: limits.max_compute_shared_memory_size.into(),
            has_matrix_units: false,
        };
        let (features, float_modes, max_allocation, page_bytes, memory) = Default::default();
        let mut physical = Physical {
            adapter: Adapter { instance, handle, extensions },
            info,
            properties,
            features,
            subgroups: None,
            max_allocation,
            page_bytes,
            memory,
            float_modes,
        };
        if physical.is_recent() {
            physical.read_properties();
            physical.read_features();
        }
        physical
    }

    pub(super) fn is_recent(&self) -> bool {
        self.properties.api_version >= vk::API_VERSION_1_2
    }

    fn read_properties(&mut self) {
        let mut one = vk::PhysicalDeviceVulkan11Properties::default();
        let mut two = vk::PhysicalDeviceVulkan12Properties::default();
        let mut four =
            vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut all =
            vk::PhysicalDeviceProperties2::default().push_next(&mut one).push_next(&mut two);
        if self.adapter.has(khr::maintenance4::NAME) {
            all = all.push_next(&mut four);
        }
        if self.adapter.has(ext::external_memory_host::NAME) {
            all = all.push_next(&mut host);
        }
        // SAFETY: the device has the version or the extension behind each structure.
        self.memory = unsafe {
            self.adapter.instance.get_physical_device_properties2(self.adapter.handle, &mut all);
            self.adapter.instance.get_physical_device_memory_properties(self.adapter.handle)
        };
        self.page_bytes = host.min_imported_host_pointer_alignment;
        let heap = array_heap_bytes(&self.memory);
        let (driver, version) =
            (text(two.driver_name_as_c_str()), text(two.driver_info_as_c_str()));
        self.info.detail = format!("{}, {driver} {version}", self.info.detail);
        self.max_allocation = one.max_memory_allocation_size.min(four.max_buffer_size).min(heap)
            & !(WIDEST_ACCESS - 1);
        self.info.max_buffer_bytes = self.info.max_buffer_bytes.min(self.max_allocation);
        self.float_modes = float_modes(&two);
    }

    fn read_features(&mut self) {
        let mut one = vk::PhysicalDeviceVulkan11Features::default();
        let mut two = vk::PhysicalDeviceVulkan12Features::default();
        let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        let mut fma = FmaFeatures::new(false, false);
        let mut all =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut one).push_next(&mut two);
        if self.adapter.has(ext::shader_atomic_float::NAME) {
            all = all.push_next(&mut atomics);
        }
        if self.adapter.has(FmaFeatures::EXTENSION) {
            all = all.push_next(&mut fma);
        }
        // SAFETY: the device has the version or the extension behind each structure.
        unsafe {
            self.adapter.instance.get_physical_device_features2(self.adapter.handle, &mut all)
        };
        let core = all.features;
        self.subgroups = Subgroups::of(&self.adapter, self.limits());
        let has_lanes = self.subgroups.is_some_and(|subgroups| subgroups.width == LANES);
        let multiplies = self.subgroups.is_some_and(|subgroups| subgroups.multiply(&self.adapter));
        let offered = [
            (Feature::Float64, core.shader_float64),
            (Feature::Int64, core.shader_int64),
            (Feature::Int64Atomics, two.shader_buffer_int64_atomics),
            (Feature::SharedInt64Atomics, two.shader_shared_int64_atomics),
            (Feature::Storage8, two.storage_buffer8_bit_access & two.shader_int8),
            (Feature::Storage16, one.storage_buffer16_bit_access & core.shader_int16),
            (Feature::FloatAtomics, atomics.shader_buffer_float32_atomic_add),
            (Feature::PromisedFma, fma.float32 & (fma.float64 | !core.shader_float64)),
            (Feature::Subgroups, has_lanes.into()),
            (Feature::CooperativeMatrices, multiplies.into()),
            (Feature::PinnedMemory, (self.page_bytes > 0).into()),
        ];
        self.offer(offered.iter().filter(|row| row.1 != vk::FALSE).map(|row| row.0).collect());
    }

    fn offer(&mut self, features: BTreeSet<Feature>) {
        let needed = [Feature::CooperativeMatrices, Feature::Storage16];
        self.info.has_matrix_units = needed.iter().all(|feature| features.contains(feature));
        self.features = features;
    }

    pub(super) fn without(mut self, features: &BTreeSet<Feature>) -> Physical {
        self.offer(&self.features - features);
        if features.contains(&Feature::HighLimits) {
            let limits = &mut self.properties.limits;
            limits.max_push_constants_size = 128;
            limits.max_compute_work_group_count = [65_535; 3];
            limits.min_storage_buffer_offset_alignment = 256;
        }
        self
    }

    pub(super) fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.properties.limits
    }

    /// What the start of every binding is a multiple of.
    pub(super) fn binding_alignment(&self) -> u64 {
        self.limits().min_storage_buffer_offset_alignment.max(WIDEST_ACCESS)
    }

    pub(super) fn profile(&self) -> Profile {
        let has = |feature| self.features.contains(&feature);
        let fragments = self.info.has_matrix_units;
        Profile {
            features: self.features.clone(),
            target: Target { subgroups: has(Feature::Subgroups), fragments, ..Target::GPU },
            subgroup_width: self.subgroups.map_or(LANES, |subgroups| subgroups.width),
            float_modes: self.float_modes.clone(),
            push_words: self.limits().max_push_constants_size as usize / 4,
        }
    }

    /// The error for work that `wants` more than the device's `limit`.
    pub(super) fn beyond(&self, wants: String, most: impl std::fmt::Display, limit: &str) -> Error {
        Error::Limit(format!("{wants}, but the limit of {} is {most} ({limit})", self.info))
    }
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// Arrays take the first type of memory that is local to the device. The host's heap, which is often
/// larger, is no room for them.
fn array_heap_bytes(memory: &vk::PhysicalDeviceMemoryProperties) -> u64 {
    let mut types = memory.memory_types_as_slice().iter();
    let local = types.find(|ty| ty.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
    local.map_or(0, |ty| memory.memory_heaps[ty.heap_index as usize].size)
}

/// The modes that the device has, for the widths on which it lets them be set together.
fn float_modes(properties: &vk::PhysicalDeviceVulkan12Properties) -> Vec<(ExecutionMode, u32)> {
    use vk::ShaderFloatControlsIndependence as Independence;
    let p = properties;
    let specials = [
        p.shader_signed_zero_inf_nan_preserve_float16,
        p.shader_signed_zero_inf_nan_preserve_float32,
        p.shader_signed_zero_inf_nan_preserve_float64,
    ];
    let subnormals = [
        p.shader_denorm_preserve_float16,
        p.shader_denorm_preserve_float32,
        p.shader_denorm_preserve_float64,
    ];
    let ties = [
        p.shader_rounding_mode_rte_float16,
        p.shader_rounding_mode_rte_float32,
        p.shader_rounding_mode_rte_float64,
    ];
    let offers = [
        (ExecutionMode::SignedZeroInfNanPreserve, specials, Independence::ALL),
        (ExecutionMode::DenormPreserve, subnormals, p.denorm_behavior_independence),
        (ExecutionMode::RoundingModeRTE, ties, p.rounding_mode_independence),
    ];
    let mut modes = Vec::new();
    for (mode, offered, independence) in offers {
        let [half, single, double] = offered.map(|flag| flag == vk::TRUE);
        let widths = match independence {
            Independence::ALL => [false, single, double],
            Independence::TYPE_32_ONLY => [half && double, single, half && double],
            _ => [half && single && double; 3],
        };
        let widths = [16, 32, 64].into_iter().zip(widths).filter(|row| row.1);
        modes.extend(widths.map(|(width, _)| (mode, width)));
    }
    modes
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Physical {
        /// The first device, unless there is none and the tests may do without.
        pub(crate) fn for_test() -> Option<Physical> {
            let is_needed = std::env::var_os("TRILBY_TEST_ALL_DEVICES").is_some();
            let all = Physical::all();
            (is_needed || all.is_ok()).then(|| all.unwrap().remove(0))
        }
    }

    #[test]
    fn the_hosts_heap_is_no_room_for_arrays() {
        let heaps = [2 << 30, 32 << 30].map(|size| vk::MemoryHeap::default().size(size));
        let types =
            [(1, vk::MemoryPropertyFlags::empty()), (0, vk::MemoryPropertyFlags::DEVICE_LOCAL)]
                .map(|(heap_index, property_flags)| vk::MemoryType { property_flags, heap_index });
        let memory =
            vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&heaps).memory_types(&types);
        assert_eq!(array_heap_bytes(&memory), 2 << 30);
    }
}
