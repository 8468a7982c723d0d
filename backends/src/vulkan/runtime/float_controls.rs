//! The execution modes that make a device's floats behave as IEEE 754 asks.

use ash::vk;
use rspirv::spirv::ExecutionMode;

/// The modes that the device has, for the widths on which it lets them be set together.
pub(super) fn modes(
    properties: &vk::PhysicalDeviceVulkan12Properties,
) -> Vec<(ExecutionMode, u32)> {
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
