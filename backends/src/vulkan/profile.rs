//! What the compiler must know of a GPU.

use std::collections::BTreeSet;

use rspirv::spirv::ExecutionMode;
use trilby_ir::subgroup::LANES;
use trilby_passes::gpu::Quirk;
use trilby_passes::lower::Target;
use trilby_passes::map::Machine;

use super::Feature;
use crate::DeviceInfo;

#[derive(Clone, Debug)]
pub(super) struct Profile {
    pub(super) features: BTreeSet<Feature>,
    pub(super) target: Target,
    /// The faults of its driver's compiler.
    pub(super) quirks: Vec<Quirk>,
    /// The invocations in the hardware's subgroups, if the target uses those: 32, or else 8.
    pub(super) subgroup_width: u32,
    /// The mode that makes a subgroup meet again after a branch, if there is one.
    pub(super) reconvergence: Option<ExecutionMode>,
    /// The modes that make floats of a width behave as IEEE asks.
    pub(super) float_modes: Vec<(ExecutionMode, u32)>,
    /// The words of arguments that fit in push constants.
    pub(super) push_words: usize,
    /// What the start of every binding is a multiple of.
    pub(super) binding_alignment: u64,
    /// The most threads of a group on each axis, and in all.
    pub(super) max_group: [u32; 3],
    pub(super) max_group_threads: u32,
    /// The most groups of a dispatch on each axis.
    pub(super) max_groups: [u32; 3],
}

impl Profile {
    /// A recent desktop GPU, whose driver has no known faults.
    pub(super) fn usual() -> Profile {
        Profile {
            features: Feature::all().filter(|&feature| feature != Feature::PromisedFma).collect(),
            target: Target::GPU,
            quirks: Vec::new(),
            subgroup_width: LANES,
            reconvergence: Some(ExecutionMode::SubgroupUniformControlFlowKHR),
            float_modes: [32, 64]
                .map(|width| (ExecutionMode::SignedZeroInfNanPreserve, width))
                .into(),
            push_words: 64,
            binding_alignment: 16,
            max_group: [1024, 1024, 64],
            max_group_threads: 1024,
            max_groups: [i32::MAX as u32, 65_535, 65_535],
        }
    }

    /// What mappings must know of it. Lowering may need some of its shared memory.
    pub(super) fn machine(&self, info: &DeviceInfo) -> Machine {
        Machine {
            largest_team: self.max_group_threads.min(self.max_group[0]),
            shared_bytes: Machine::GPU.shared_bytes.min(info.max_shared_bytes * 3 / 4),
            block_bytes: info.max_shared_bytes,
            has_long_shared_atomics: self.has(Feature::SharedInt64Atomics),
            has_free_subgroups: self.target.subgroups && self.reconvergence.is_some(),
            ..Machine::GPU
        }
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}
