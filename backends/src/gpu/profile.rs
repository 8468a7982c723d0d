//! What the compiler must know of a GPU.

use trilby_passes::gpu::{Quirk, UnrollHints};
use trilby_passes::lower::Target;
use trilby_passes::map::Machine;

use crate::DeviceInfo;
use crate::key::WIDEST_ACCESS;

/// `D` is the [`Dialect`](super::Dialect) that its shaders are printed in.
#[derive(Clone, Debug)]
pub(crate) struct Profile<D> {
    pub(crate) target: Target,
    /// The faults of its driver's compiler.
    pub(crate) quirks: Vec<Quirk>,
    /// Whether a subgroup meets again after a branch, wherever the rest of its group is.
    pub(crate) reconverges: bool,
    pub(crate) unrolls: UnrollHints,
    pub(crate) has_long_shared_atomics: bool,
    /// Its compute units, or streaming multiprocessors.
    pub(crate) cores: u32,
    /// What the start of a buffer should be a multiple of.
    pub(crate) alignment: u64,
    /// The most threads of a group on each axis, and in all.
    pub(crate) max_group: [u32; 3],
    pub(crate) max_group_threads: u32,
    /// The most groups of a dispatch on each axis.
    pub(crate) max_groups: [u32; 3],
    pub(crate) dialect: D,
}

impl<D> Profile<D> {
    /// A recent desktop GPU, whose driver has no known faults.
    pub(crate) fn usual(dialect: D) -> Profile<D> {
        Profile {
            target: Target::GPU,
            quirks: Vec::new(),
            reconverges: true,
            unrolls: UnrollHints::All,
            has_long_shared_atomics: true,
            cores: Machine::GPU.cores,
            alignment: WIDEST_ACCESS,
            max_group: [1024, 1024, 64],
            max_group_threads: 1024,
            max_groups: [i32::MAX as u32, 65_535, 65_535],
            dialect,
        }
    }

    /// `info`, with what this says of the GPU.
    pub(crate) fn describe(&self, info: DeviceInfo) -> DeviceInfo {
        DeviceInfo {
            max_group_items: self.max_group_threads,
            has_subgroups: self.target.subgroups,
            has_matrix_units: !self.target.fragments.is_empty(),
            matrix_factors: self.target.fragments,
            guards_mul_add: self.target.flushing_mul_add,
            ..info
        }
    }

    /// What mappings must know of it. Lowering may need some of its shared memory.
    pub(crate) fn machine(&self, info: &DeviceInfo) -> Machine {
        Machine {
            largest_team: self.max_group_threads.min(self.max_group[0]),
            shared_bytes: Machine::GPU.shared_bytes.min(info.max_shared_bytes * 3 / 4),
            // A core's shared memory is for several groups at once, so a mapping takes no more than usual.
            block_bytes: Machine::GPU.block_bytes.min(info.max_shared_bytes),
            has_long_shared_atomics: self.has_long_shared_atomics,
            has_free_subgroups: self.target.subgroups && self.reconverges,
            ..Machine::GPU
        }
    }
}
