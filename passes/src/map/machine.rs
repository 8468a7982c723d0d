//! What the choice of a mapping must know of a device.

use trilby_ir::subgroup::LANES;

/// A device, as far as mappings tell one from another.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Whether a group is the threads of a GPU, and not the lanes of one processor's registers.
    pub is_gpu: bool,
    /// How many groups it can work on at once without sharing a core.
    pub cores: u32,
    /// The most threads that may work for one work-item.
    pub largest_team: u32,
    /// The bytes of shared memory that a group may take for bins.
    pub shared_bytes: u64,
    /// Those that it may take for the slabs of a contraction.
    pub block_bytes: u64,
    /// Whether it has 64-bit atomics on shared memory.
    pub has_long_shared_atomics: bool,
    /// Whether a subgroup can exchange values wherever the rest of its group is.
    pub has_free_subgroups: bool,
}

/// Costs, in simple operations of one lane of a busy machine.
pub(super) struct Prices {
    /// An access whose neighbours are far away.
    pub(super) far_access: f64,
    /// An atomic on a buffer.
    pub(super) atomic: f64,
    /// An operation that all threads of a subgroup do alike.
    pub(super) repeated: f64,
    /// An operation of a work-item that runs by itself, where that is quicker than in idle company.
    pub(super) scalar: Option<f64>,
    /// Joining a term to a float in its turn.
    pub(super) in_order: f64,
    /// The work that one core does in the time of a launch or two.
    pub(super) launch: f64,
    /// The threads of a group that gathers atomics.
    pub(super) gathering_group: u32,
    /// The bytes that a thread can move at once. The lanes of a gang are one access already.
    pub(super) widest_access: u64,
    lanes_are_threads: bool,
}

const CPU: Prices = Prices {
    far_access: 20.0,
    atomic: 100.0,
    repeated: 8.0,
    scalar: Some(8.0),
    in_order: 100.0,
    launch: (1 << 20) as f64,
    gathering_group: LANES,
    widest_access: 1,
    lanes_are_threads: false,
};

const GPU: Prices = Prices {
    far_access: 20.0,
    atomic: 200.0,
    repeated: LANES as f64,
    scalar: None,
    in_order: 2.0 * LANES as f64,
    launch: (1 << 20) as f64,
    gathering_group: 256,
    widest_access: 16,
    lanes_are_threads: true,
};

impl Prices {
    pub(super) fn name_of_team(&self, threads: u32) -> String {
        match (self.lanes_are_threads, threads) {
            (false, _) => format!("the {threads} lanes of a gang"),
            (true, ..LANES) => format!("{threads} threads of a subgroup"),
            (true, LANES) => "the threads of a subgroup".into(),
            (true, _) => format!("the {threads} threads of a group"),
        }
    }
}

impl Machine {
    /// A large GPU with all that Vulkan may offer.
    pub const GPU: Machine = Machine {
        is_gpu: true,
        cores: 128,
        largest_team: 1024,
        shared_bytes: 32 << 10,
        block_bytes: 48 << 10,
        has_long_shared_atomics: true,
        has_free_subgroups: true,
    };

    pub(super) fn prices(&self) -> &'static Prices {
        if self.is_gpu { &GPU } else { &CPU }
    }

    /// With fewer threads or lanes than this, it is partly idle.
    pub(super) fn threads_to_fill(&self) -> u64 {
        u64::from(self.cores) * if self.is_gpu { 256 } else { u64::from(LANES) }
    }

    /// With fewer teams than this, it is partly idle however large they are.
    pub(super) fn teams_to_fill(&self) -> u64 {
        u64::from(self.cores) * if self.is_gpu { 1 } else { 2 }
    }

    /// The long-lived groups that keep it busy to the end of a launch.
    pub(super) fn gathering_groups(&self) -> u64 {
        u64::from(self.cores) * if self.is_gpu { 8 } else { 4 }
    }
}
