//! Maps the work of a launch to the machine, where one thread for each work-item would be slow.
//!
//! A *mapping* turns the kernel into one or more others, its *phases*, which are launched in its place.
//! They are ordinary kernels, so every back end runs them, and each may be mapped again.
//!
//! | Mapping | For | Module |
//! |---|---|---|
//! | Teams | Long loops along a row | `team` |
//! | Split | A few work-items with very long loops | `split` |
//! | Privatisation | Atomics whose old value is unused | `privatise`, or on the CPU [`ThreadBins`] |
//! | Blocking | A contraction on a GPU | `block` |
//! | Packing | A contraction whose neighbours read far apart | `pack` |
//!
//! A mapping starts from the kernel without the checks that its launch has proved. So its phases are
//! safe only with the arguments that a [`Plan`] for such a launch gives them.

mod block;
mod choose;
pub mod chunk;
mod derive;
mod estimate;
mod machine;
mod merge;
mod name;
mod pack;
pub(crate) mod parts;
mod privatise;
mod share;
mod split;
mod team;

use trilby_ir::subgroup::LANES;
use trilby_ir::{BinaryOp, Diagnostic, Function, Op, Scalar};

use self::block::Blocked;
use self::choose::Chooser;
use self::estimate::Estimates;
pub use self::machine::Machine;
use self::pack::Packed;
use self::privatise::Privatised;
use self::split::Split;
use self::team::Teams;
use crate::analysis::integers::LaunchFacts;
use crate::explain::Remarks;
use crate::runner::Runner;
use crate::stages::{BLOCK, PACK, PRIVATISE, SPLIT, TEAMS};
use crate::transform::{hoist, number, select, tidy};

/// The operations of the longest kernel that is mapped. Each mapping copies its code a few times.
const MAX_OPERATIONS: usize = 4000;

/// Which mappings a launch may get. All but the first two are for tests, and are used wherever they are legal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// Those that are expected to pay.
    #[default]
    Auto,
    /// None.
    Off,
    /// Teams of so many threads, or as near as can be.
    Teams(u32),
    /// A split into parts of 1,024 to this power iterations.
    Split(u32),
    /// Privatisation.
    Privatise,
    /// Blocking.
    Block,
    /// Packing.
    Pack,
}

impl Policy {
    /// That of the phases.
    pub fn of_phases(self) -> Policy {
        if matches!(self, Policy::Split(1..)) { Policy::Teams(LANES) } else { Policy::Auto }
    }
}

/// All that the code of the phases depends on, beside the kernel and the checks that it keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Teams(Teams),
    Split(Split),
    Privatised(Privatised),
    PerThread(Vec<ThreadBins>),
    Blocked(Blocked),
    Packed(Packed),
}

/// A buffer of which each thread of the CPU has a copy. Only atomics of one kind reach it, and none uses the old value.
///
/// The kernel stays as it is. The back end points its atomics at the thread's copy, and joins that to the buffer
/// when the thread is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadBins {
    /// Its position among the buffers.
    pub buffer: usize,
    /// What its atomics do.
    pub op: BinaryOp,
    /// The type of its elements.
    pub ty: Scalar,
}

/// A buffer that passes values from one phase to another. At first its contents do not matter.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The type of its elements.
    pub element: Scalar,
    /// The length of each axis, outermost first.
    pub shape: Vec<u32>,
}

/// How one launch is run in phases.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What makes them.
    pub mapping: Mapping,
    /// The scalars that each takes after the kernel's own.
    pub arguments: Vec<i32>,
    /// The buffers that each takes after the kernel's own.
    pub scratch: Vec<Scratch>,
    /// The range of each, in order.
    pub ranges: Vec<[u32; 3]>,
    /// The position of the one that does most of the work.
    pub main: usize,
}

/// Whether `function`, which does not depend on its groups, has anything to map.
pub(crate) fn is_candidate(function: &Function) -> bool {
    function.insts().count() <= MAX_OPERATIONS
        && function.insts().any(|inst| matches!(inst.op, Op::For { .. } | Op::Atomic(..)))
}

impl Runner {
    /// The kernel with a context, as every mapping takes it.
    fn to_map(&self) -> Function {
        let mut function = self.function().clone();
        derive::add_context(&mut function);
        function
    }

    /// Whether a mapping has dealt the work-items out among threads.
    pub fn has_dealt_out_items(&self) -> bool {
        self.is_dealt_out
    }

    /// The buffers that a mapping has given each thread a copy of.
    pub fn thread_bins(&self) -> &[ThreadBins] {
        &self.thread_bins
    }

    /// The plan for `launch`, if it is to be mapped, and sentences on that or on what stood in its way.
    /// The kernel has lost the checks that the launch proves.
    pub fn plan(
        &self,
        launch: LaunchFacts,
        machine: &Machine,
        policy: Policy,
    ) -> (Option<Plan>, Remarks) {
        let function = self.to_map();
        Chooser::new(&Estimates::new(&function, machine, launch), policy, self).choose()
    }

    /// The phases of `mapping`, which is that of a [`plan`](Runner::plan) for this kernel.
    pub fn mapped(&self, mapping: &Mapping) -> Result<Vec<Runner>, Diagnostic> {
        let (function, own) = (self.to_map(), self.kernel().options.group);
        let (pass, phases, group) = match &mapping.0 {
            Kind::Teams(it) => (&TEAMS, vec![it.apply(&function)], Some([it.group(), 1, 1])),
            Kind::Split(it) => (&SPLIT, it.apply(&function), None),
            Kind::Privatised(it) => {
                (&PRIVATISE, vec![it.apply(&function)], Some([it.threads, 1, 1]))
            }
            Kind::PerThread(_) => (&PRIVATISE, vec![function], own),
            Kind::Blocked(it) => {
                (&BLOCK, vec![it.apply(&function)], Some([it.shape.group(), 1, 1]))
            }
            Kind::Packed(it) => (&PACK, it.apply(&function), own),
        };
        let phase = |mut function: Function| {
            let mut runner = self.clone();
            match &mapping.0 {
                Kind::PerThread(bins) => runner.thread_bins = bins.clone(),
                Kind::Teams(it) => {
                    (runner.is_dealt_out, runner.thread_bins) = (true, it.bins.clone())
                }
                Kind::Split(_) | Kind::Packed(_) => {}
                _ => runner.is_dealt_out = true,
            }
            runner.run(pass, |kernel| {
                tidy(&mut function);
                select::run(&mut function);
                hoist::run(&mut function);
                number::run(&mut function);
                (kernel.function, kernel.options.group) = (function, group);
                Ok(())
            })?;
            Ok(runner)
        };
        phases.into_iter().map(phase).collect()
    }
}
