//! What is known of each driver beyond what it reports.

use ash::vk;
use trilby_passes::gpu::Quirk;

/// The ways in which a driver departs from what Vulkan says of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Driver {
    /// The faults of its compiler, which the `quirks` pass works round.
    pub(super) quirks: &'static [Quirk],
    /// Whether it may run a destroyed pipeline in place of a new one: see `eviction`.
    pub(super) runs_stale_pipelines: bool,
    /// Whether it may obey `DenormPreserve` for `f32` without reporting that, and then perhaps not in a
    /// multiply-add. A probe decides.
    pub(super) hides_denorm_preserve: bool,
    /// Whether it is known to unroll a loop of unknown length in part, when asked to unroll it.
    pub(super) unrolls_in_part: bool,
}

impl Driver {
    pub(super) fn of(id: vk::DriverId) -> Driver {
        match id {
            vk::DriverId::NVIDIA_PROPRIETARY => Driver {
                quirks: Quirk::NVIDIA,
                runs_stale_pipelines: true,
                hides_denorm_preserve: true,
                unrolls_in_part: true,
            },
            vk::DriverId::MESA_LLVMPIPE => {
                Driver { quirks: &[Quirk::TruncatedDouble], ..Driver::default() }
            }
            vk::DriverId::MOLTENVK => Driver { quirks: Quirk::MOLTENVK, ..Driver::default() },
            _ => Driver::default(),
        }
    }
}
