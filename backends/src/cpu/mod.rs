//! The CPU back end: SIMD across work-items, on a pool of threads.
//!
//! A kernel passes through these modules in turn:
//!
//! - `plan` decides how many work-items form a *gang*, and which versions of the code to make;
//! - `widen` turns one work-item's control flow and accesses into a gang's, in the vector IR of `vir`;
//! - `legalise` rewrites what the selector lacks;
//! - the selector, `x86` or `cranelift`, picks the instructions, and `order` hoists and schedules them;
//! - `jit` puts them in memory, and `program` spreads a launch over threads, each of which is a `worker`;
//! - `chain` does that for several launches that are fused by tiles.

mod abi;
mod bins;
pub(crate) mod chain;
mod cranelift;
mod generated;
mod graph;
mod grid;
mod interchanged;
mod jit;
mod legalise;
mod lister;
mod listing;
mod log;
mod machine;
mod order;
mod plan;
mod program;
mod settings;
mod timing;
mod vir;
mod widen;
mod worker;
mod x86;

use std::num::NonZeroUsize;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use trilby_ir::limits;
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::{Compiled, History, Runner, map};

pub(crate) use self::abi::address_of;
use self::generated::Generated;
use self::interchanged::Interchanged;
use self::listing::Form;
use self::machine::Machine;
use self::program::CpuProgram;
pub use self::settings::{Isa, Settings};
use crate::backend::{Backend, Dispatch, Large, Program, Specialisation};
use crate::key::{Key, Layout, Request};
use crate::trace::{self, Code};
use crate::{Device, DeviceInfo, DeviceKind, Error, Listing};

/// The cost of repeated launches that earns code for their sizes: some tenths of a second of one
/// core, beside which a compilation is short.
const HOT_COST: f64 = (1u64 << 29) as f64;
/// Some tens of microseconds. A few long work-items gain as much as many short ones.
const LARGE: Large = Large { items: 1.0, cost: (1u64 << 18) as f64 };

/// Holds the spilled values of the largest kernel. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 64 << 20;

struct Cpu {
    info: DeviceInfo,
    machine: Machine,
    specialisation: Specialisation,
    pool: Arc<ThreadPool>,
}

impl Device {
    /// The host's processor, with this many threads or else one for each core. `TRILBY_CPU_ISA` may
    /// cap its instruction set.
    pub fn cpu(threads: Option<NonZeroUsize>) -> Result<Device, Error> {
        Device::cpu_with(&Settings { threads, ..Settings::from_env()? })
    }

    /// The host's processor, used as `settings` say.
    pub fn cpu_with(settings: &Settings) -> Result<Device, Error> {
        let machine = Machine::new(None, settings)?;
        let threads = machine.threads;
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(|number| format!("trilby-cpu-{number}"))
            .build()
            .map_err(|error| {
                Error::Unavailable(format!("cannot start {threads} threads: {error}"))
            })?;
        let plural = if threads == 1 { "" } else { "s" };
        let detail = format!("{threads} thread{plural}, {}", machine.description());
        let name = format!("{} host", std::env::consts::ARCH);
        let vector_bytes = Some(machine.vectors().bytes);
        let info = DeviceInfo {
            vector_bytes,
            threads: Some(threads),
            ..DeviceInfo::host("cpu", DeviceKind::Cpu, name, detail)
        };
        let specialisation = match settings.specialise {
            None => Specialisation::After { large: LARGE, total: HOT_COST, at_once: HOT_COST },
            Some(true) => Specialisation::Always,
            Some(false) => Specialisation::Never,
        };
        Ok(Device::on_host(Cpu { info, machine, specialisation, pool: Arc::new(pool) }))
    }
}

impl Isa {
    /// The widest that trilby can use on the host. That of any other processor counts as SSE4.
    pub fn of_host() -> Isa {
        let host = Machine::new(None, &Settings::default()).ok();
        host.and_then(|machine| machine.isa()).unwrap_or(Isa::Sse4)
    }
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn specialisation(&self) -> Specialisation {
        self.specialisation
    }

    fn machine(&self) -> Option<map::Machine> {
        Some(self.machine.for_mappings())
    }

    fn layout(&self, _: &Compiled, _: &Request, range: [u32; 3], _: Option<[u32; 3]>) -> Layout {
        Layout { thin_width: plan::thin_width(range), ..Layout::default() }
    }

    fn generate(
        &self,
        runner: Runner,
        key: &Key,
        _: Option<&Dispatch>,
    ) -> Result<Box<dyn Code>, Error> {
        Ok(Box::new(Generated::new(self.machine.clone(), runner, key)?))
    }

    fn load(&self, code: &dyn Code) -> Result<Arc<dyn Program>, Error> {
        let Generated { plans, .. } = trace::own(code);
        let program = |plan| CpuProgram::new(&self.machine, plan, self.pool.clone());
        let original = program(&plans.original)?;
        Ok(match &plans.interchanged {
            Some(plan) => {
                Arc::new(Interchanged { axis: plan.along, interchanged: program(plan)?, original })
            }
            None => Arc::new(original),
        })
    }
}

/// The kernel, with all its checks, in the instructions of another processor, such as
/// `aarch64-unknown-linux-gnu`. Nothing here can run those.
pub fn assembly_for(kernel: &Compiled, triple: &str) -> Result<Listing, Error> {
    let group = kernel.kernel().options.group.or(kernel.usage().sees_groups.then_some([64, 1, 1]));
    limits::with_deep_stack(|| {
        let machine = Machine::new(Some(triple), &Settings::default())?;
        let runner = kernel.for_launch(
            &UnprovedChecks::all(&kernel.kernel().function),
            group,
            History::Dropped,
        )?;
        let plans = machine.plans(runner, &Key::default())?;
        listing::of(&machine, plans.for_range([u32::MAX; 3], 1), 0, Form::Assembly)
    })
}
