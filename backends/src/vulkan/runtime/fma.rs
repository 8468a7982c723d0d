//! `VK_KHR_shader_fma`, which is newer than ash.

use std::ffi::{CStr, c_void};

use ash::vk;

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`.
#[repr(C)]
pub(super) struct FmaFeatures {
    structure_type: vk::StructureType,
    next: *mut c_void,
    float16: vk::Bool32,
    pub(super) float32: vk::Bool32,
    pub(super) float64: vk::Bool32,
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
