//! What a shader takes for granted: of its device, and of its launches.

use std::collections::BTreeSet;

use rspirv::spirv::ExecutionMode;
use trilby_ir::Lens;
use trilby_ir::subgroup::LANES;
use trilby_passes::lower::Target;

use crate::vulkan::Feature;

/// The bytes of the widest load or store.
pub(in crate::vulkan) const WIDEST_ACCESS: u64 = 16;

/// What code generation must know of a device.
#[derive(Clone, Debug)]
pub(in crate::vulkan) struct Profile {
    pub(in crate::vulkan) features: BTreeSet<Feature>,
    pub(in crate::vulkan) target: Target,
    /// The invocations in the hardware's subgroups, if the target uses those: 32, or else 8.
    pub(in crate::vulkan) subgroup_width: u32,
    /// The modes that make floats of a width behave as IEEE asks.
    pub(in crate::vulkan) float_modes: Vec<(ExecutionMode, u32)>,
    /// The words of arguments that fit in push constants.
    pub(in crate::vulkan) push_words: usize,
}

impl Profile {
    pub(in crate::vulkan) fn usual() -> Profile {
        Profile {
            features: Feature::all().filter(|&feature| feature != Feature::PromisedFma).collect(),
            target: Target::GPU,
            subgroup_width: LANES,
            float_modes: [32, 64]
                .map(|width| (ExecutionMode::SignedZeroInfNanPreserve, width))
                .into(),
            push_words: 64,
        }
    }

    pub(in crate::vulkan) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

/// How far buffers may start from the start of their bindings, which Vulkan aligns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::vulkan) enum Skew {
    None,
    /// By a multiple of [`WIDEST_ACCESS`].
    Wide,
    /// By any amount that keeps their scalars aligned.
    Narrow,
}

/// What a shader assumes of its launches. Unusual launches pay for what they need, and others do not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::vulkan) struct Variant {
    pub(in crate::vulkan) group: [u32; 3],
    /// Whether the range may take several dispatches.
    pub(in crate::vulkan) split: bool,
    pub(in crate::vulkan) skew: Skew,
    /// Whether a buffer of fragments starts where cooperative matrices cannot reach its rows.
    pub(in crate::vulkan) misaligns_fragments: bool,
    /// The lenses that show nothing of a buffer. Not even index 0 is safe, so their accesses go.
    pub(in crate::vulkan) vacant: Vec<(usize, Lens)>,
}

impl Variant {
    pub(in crate::vulkan) fn usual(group: [u32; 3]) -> Variant {
        Variant {
            group,
            split: false,
            skew: Skew::None,
            misaligns_fragments: false,
            vacant: Vec::new(),
        }
    }
}
