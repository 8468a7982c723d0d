//! What each device can do.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::hash::Hash;

use ash::{amd, ext, khr, nv, vk};
use rspirv::spirv::ExecutionMode;
use trilby_ir::subgroup::LANES;
use trilby_passes::gpu::UnrollHints;
use trilby_passes::lower::Target;
use trilby_passes::map::Machine;

use super::drivers::Driver;
use super::instance::{Adapter, instance, unavailable};
use super::subgroups::{self, Subgroups};
use super::{float_controls, fma::FmaFeatures, heaps};
use crate::gpu::Pace;
use crate::key::WIDEST_ACCESS;
use crate::vulkan::profile::{Profile, Spirv};
use crate::vulkan::{Feature, Options, Simulation};
use crate::{DeviceInfo, DeviceKind, Error};

/// A device that is not open.
pub(super) struct Physical {
    pub(super) adapter: Adapter,
    pub(super) info: DeviceInfo,
    pub(super) properties: vk::PhysicalDeviceProperties,
    pub(super) features: BTreeSet<Feature>,
    pub(super) subgroups: Option<Subgroups>,
    /// The mode with which a shader asks its subgroups to reconverge, if the device has one.
    pub(super) reconvergence: Option<ExecutionMode>,
    pub(super) driver: Driver,
    pub(super) simulation: Option<Simulation>,
    /// Its streaming multiprocessors or compute units, if it says.
    pub(super) cores: Option<u32>,
    /// Whether its memory is the host's.
    pub(super) is_integrated: bool,
    /// The bytes in one allocation.
    pub(super) max_allocation: u64,
    /// What the start and the size of pinned memory are multiples of.
    pub(super) page_bytes: u64,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    float_modes: Vec<(ExecutionMode, u32)>,
}

impl Physical {
    /// At least one, with hardware first, each as `options` would have it.
    pub(super) fn all(options: &Options) -> Result<Vec<Physical>, Error> {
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
            options.simulate.into_iter().for_each(|simulation| physical.simulate(simulation));
            physical.do_without(&options.without);
            if physical.is_recent() && !physical.features.contains(&Feature::SpecialFloats) {
                physical.info.detail +=
                    "; it may lose NaN, infinities and signed zeros, so `auto` passes it over";
            }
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
            vector_bytes: None,
            threads: None,
            has_subgroups: false,
            has_matrix_units: false,
            matrix_factors: &[],
            guards_mul_add: false,
        };
        let (features, float_modes, max_allocation, page_bytes, memory) = Default::default();
        let mut physical = Physical {
            adapter: Adapter { instance, handle, extensions },
            info,
            properties,
            features,
            subgroups: None,
            reconvergence: None,
            driver: Driver::default(),
            simulation: None,
            cores: None,
            is_integrated: properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU,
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

    fn is_recent(&self) -> bool {
        self.properties.api_version >= vk::API_VERSION_1_2
    }

    /// Whether its driver runs on the host's cores, whatever it simulates.
    pub(super) fn is_software(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    /// Itself, unless its properties alone show that it cannot be used.
    pub(super) fn usable(self) -> Result<Physical, Error> {
        match self.is_recent() {
            true => Ok(self),
            false => Err(self.refusal("is older than Vulkan 1.2: update its driver")),
        }
    }

    /// The error of a device that cannot be used. `reason` follows its name.
    pub(super) fn refusal(&self, reason: &str) -> Error {
        Error::Unavailable(format!("{} {reason} ({})", self.info, self.info.detail))
    }

    fn read_properties(&mut self) {
        let mut one = vk::PhysicalDeviceVulkan11Properties::default();
        let mut two = vk::PhysicalDeviceVulkan12Properties::default();
        let mut four =
            vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut amd = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let mut all =
            vk::PhysicalDeviceProperties2::default().push_next(&mut one).push_next(&mut two);
        if self.adapter.has(nv::shader_sm_builtins::NAME) {
            all = all.push_next(&mut nvidia);
        }
        if self.adapter.has(amd::shader_core_properties::NAME) {
            all = all.push_next(&mut amd);
        }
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
        self.driver = Driver::of(two.driver_id);
        self.info.guards_mul_add = self.driver.hides_denorm_preserve;
        let arrays = amd.shader_engine_count * amd.shader_arrays_per_engine_count;
        let cores = nvidia.shader_sm_count.max(arrays * amd.compute_units_per_shader_array);
        self.cores = (cores > 0).then_some(cores);
        let heap = heaps::largest_for_arrays(&self.memory, self.is_integrated);
        let (driver, version) =
            (text(two.driver_name_as_c_str()), text(two.driver_info_as_c_str()));
        self.info.detail = format!("{}, {driver} {version}", self.info.detail);
        self.max_allocation = one.max_memory_allocation_size.min(four.max_buffer_size).min(heap)
            & !(WIDEST_ACCESS - 1);
        self.info.max_buffer_bytes = self.info.max_buffer_bytes.min(self.max_allocation);
        self.float_modes = float_controls::modes(&two);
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
        self.reconvergence = subgroups::reconvergence(&self.adapter);
        let keeps =
            |width| self.float_modes.contains(&(ExecutionMode::SignedZeroInfNanPreserve, width));
        let keeps_specials = keeps(32) && (keeps(64) || core.shader_float64 == vk::FALSE);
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
            (Feature::PinnedMemory, (self.page_bytes > 0 && heaps::imports(&self.adapter)).into()),
            (Feature::Reconvergence, self.reconvergence.is_some().into()),
            (Feature::SpecialFloats, keeps_specials.into()),
        ];
        self.offer(offered.iter().filter(|row| row.1 != vk::FALSE).map(|row| row.0).collect());
    }

    fn offer(&mut self, features: BTreeSet<Feature>) {
        let needed = [Feature::Subgroups, Feature::Reconvergence];
        self.info.has_subgroups = needed.iter().all(|feature| features.contains(feature));
        let needed = [Feature::CooperativeMatrices, Feature::Storage16];
        self.info.has_matrix_units = needed.iter().all(|feature| features.contains(feature));
        self.info.matrix_factors =
            if self.info.has_matrix_units { Target::GPU.fragments } else { &[] };
        self.features = features;
    }

    /// Takes on the properties of another sort of device. Its own driver's quirks stay.
    fn simulate(&mut self, simulation: Simulation) {
        self.info.kind = DeviceKind::Gpu;
        self.simulation = Some(simulation);
        self.info.guards_mul_add |= simulation == Simulation::Nvidia;
        if simulation == Simulation::MoltenVk {
            self.do_without(&[Feature::Float64, Feature::PromisedFma].into());
        }
    }

    fn do_without(&mut self, features: &BTreeSet<Feature>) {
        self.offer(&self.features - features);
        if features.contains(&Feature::HighLimits) {
            let limits = &mut self.properties.limits;
            limits.max_push_constants_size = 128;
            limits.max_compute_work_group_count = [65_535; 3];
            limits.min_storage_buffer_offset_alignment = 256;
        }
        if features.contains(&Feature::Reconvergence) {
            self.reconvergence = None;
        }
        if features.contains(&Feature::SpecialFloats) {
            self.float_modes.retain(|&(mode, _)| mode != ExecutionMode::SignedZeroInfNanPreserve);
        }
    }

    pub(super) fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.properties.limits
    }

    /// What tells its compiled pipelines from those of another device or driver.
    pub(super) fn identity(&self) -> impl Hash {
        let device = &self.properties;
        (device.vendor_id, device.device_id, device.driver_version, device.pipeline_cache_uuid)
    }

    /// The pace of a pipeline that has not been timed.
    pub(super) fn pace(&self) -> Pace {
        // A GPU that does not say is taken to be a modest one.
        let modest = if self.is_integrated { 6 } else { 32 };
        match self.simulation {
            Some(Simulation::Slow) => Pace::simulated(),
            _ if self.is_software() => Pace::new(1),
            _ => Pace::new(self.cores.unwrap_or(modest)),
        }
    }

    /// The most buffers of one shader.
    pub(super) fn max_bindings(&self) -> u32 {
        let limits = self.limits();
        (limits.max_per_stage_descriptor_storage_buffers)
            .min(limits.max_descriptor_set_storage_buffers)
            .min(limits.max_per_stage_resources)
    }

    /// What the start of every binding is a multiple of.
    pub(super) fn binding_alignment(&self) -> u64 {
        self.limits().min_storage_buffer_offset_alignment.max(WIDEST_ACCESS)
    }

    pub(super) fn profile(&self) -> Profile {
        let has = |feature| self.features.contains(&feature);
        let (fragments, flushing_mul_add) = (self.info.matrix_factors, self.info.guards_mul_add);
        Profile {
            target: Target {
                subgroups: has(Feature::Subgroups),
                fragments,
                flushing_mul_add,
                wide_types: has(Feature::Float64) && has(Feature::Int64),
                ..Target::GPU
            },
            quirks: [self.driver.quirks, self.simulation.map_or(&[], Simulation::quirks)].concat(),
            reconverges: self.reconvergence.is_some(),
            unrolls: if self.driver.unrolls_in_part {
                UnrollHints::All
            } else {
                UnrollHints::Short
            },
            has_long_shared_atomics: has(Feature::SharedInt64Atomics),
            cores: self.cores.unwrap_or(Machine::GPU.cores),
            alignment: self.binding_alignment(),
            max_group: self.limits().max_compute_work_group_size,
            max_group_threads: self.info.max_group_items,
            max_groups: self.limits().max_compute_work_group_count,
            dialect: Spirv {
                features: self.features.clone(),
                subgroup_width: self.subgroups.map_or(LANES, |subgroups| subgroups.width),
                reconvergence: self.reconvergence,
                float_modes: self.float_modes.clone(),
                push_words: self.limits().max_push_constants_size as usize / 4,
            },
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

#[cfg(test)]
mod tests {
    use super::*;

    impl Physical {
        /// The first device, unless there is none and the tests may do without.
        pub(crate) fn for_test() -> Option<Physical> {
            let is_needed =
                std::env::var("TRILBY_TEST_NEEDS").is_ok_and(|it| it.contains("vulkan"));
            let all = Physical::all(&Options::default());
            let first = all.map(|mut all| all.remove(0)).and_then(Physical::usable);
            (is_needed || first.is_ok()).then(|| first.unwrap())
        }
    }
}
