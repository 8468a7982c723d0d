//! The CPU back end: SIMD across work-items, compiled by Cranelift and run on a pool of threads.
//!
//! A kernel passes through these modules in turn:
//!
//! - `plan` decides how many work-items form a *gang*, and which versions of the code to make;
//! - `widen` turns one work-item's control flow and accesses into a gang's, under masks;
//! - `select` picks the instructions for each operation, and alone knows how wide a register is;
//! - `order` hoists and schedules them, and `jit` puts them in memory;
//! - `program` spreads a launch over threads, each of which is a `worker`.

mod abi;
mod interchanged;
mod jit;
mod listing;
mod log;
mod machine;
mod order;
mod plan;
mod program;
mod select;
mod settings;
mod widen;
mod worker;

use std::num::NonZeroUsize;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use trilby_ir::{Kernel, Span, limits};
use trilby_passes::Compiled;
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::lower::{Target, subgroup_remarks};

use self::interchanged::Interchanged;
use self::listing::Form;
use self::machine::Machine;
use self::plan::Plans;
use self::program::CpuProgram;
pub use self::settings::Settings;
use crate::backend::{Backend, Program};
use crate::{Device, DeviceInfo, DeviceKind, Error, Listing};

/// Holds the spilled values of the largest kernel. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 64 << 20;

struct Cpu {
    info: DeviceInfo,
    machine: Machine,
    pool: Arc<ThreadPool>,
}

impl Device {
    /// The host's processor, with this many threads or else one for each core.
    pub fn cpu(threads: Option<NonZeroUsize>) -> Result<Device, Error> {
        Device::cpu_with(&Settings { threads, ..Settings::default() })
    }

    /// The host's processor, used as `settings` say.
    pub fn cpu_with(settings: &Settings) -> Result<Device, Error> {
        let machine = Machine::new(None, settings)?;
        let threads =
            settings.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(|number| format!("trilby-cpu-{number}"))
            .build()
            .map_err(|error| {
                Error::Unavailable(format!("cannot start {threads} threads: {error}"))
            })?;
        let fused = if machine.isa.has_native_fma() { "with" } else { "without" };
        let plural = if threads == 1 { "" } else { "s" };
        let detail = format!(
            "{threads} thread{plural}, {}-bit vectors {fused} FMA",
            select::REGISTER_BYTES * 8
        );
        let name = format!("{} host", std::env::consts::ARCH);
        let info = DeviceInfo::host("cpu", DeviceKind::Cpu, name, detail);
        Ok(Device::on_host(Cpu { info, machine, pool: Arc::new(pool) }))
    }
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn compile(&self, kernel: &Kernel) -> Result<Arc<dyn Program>, Error> {
        let Plans { original, interchanged } = self.machine.plans(kernel)?;
        let program = |plan| CpuProgram::new(&self.machine, plan, self.pool.clone());
        let original = program(original)?;
        Ok(match interchanged {
            Some(plan) => {
                Arc::new(Interchanged { axis: plan.along, interchanged: program(plan)?, original })
            }
            None => Arc::new(original),
        })
    }
}

/// The kernel in Cranelift's IR.
pub fn clif(kernel: &Compiled) -> Result<Listing, Error> {
    list(kernel, None, Form::Clif)
}

/// The kernel in the host's instructions.
pub fn assembly(kernel: &Compiled) -> Result<Listing, Error> {
    list(kernel, None, Form::Assembly)
}

/// The kernel in the instructions of another processor, such as `aarch64-unknown-linux-gnu`.
pub fn assembly_for(kernel: &Compiled, triple: &str) -> Result<Listing, Error> {
    list(kernel, Some(triple), Form::Assembly)
}

/// Sentences on how the kernel is widened, without a span, and then on each slow operation. They
/// are of a launch that proves its checks.
pub fn explain(kernel: &Compiled) -> Result<Vec<(Span, String)>, Error> {
    limits::with_deep_stack(|| {
        let variant = with_group(kernel, kernel.variant(&UnprovedChecks::default()));
        let plans = Machine::new(None, &Settings::default())?.plans(&variant)?;
        Ok([subgroup_remarks(&variant.function, &Target::CPU), plans.usual().remarks()].concat())
    })
}

/// `variant`, with the group that it would get in a launch along x.
fn with_group(kernel: &Compiled, mut variant: Kernel) -> Kernel {
    let usual = kernel.usage().sees_groups.then_some([64, 1, 1]);
    variant.options.group = variant.options.group.or(usual);
    variant
}

fn list(kernel: &Compiled, triple: Option<&str>, form: Form) -> Result<Listing, Error> {
    limits::with_deep_stack(|| {
        let machine = Machine::new(triple, &Settings::default())?;
        let plan = machine.plans(&with_group(kernel, kernel.kernel().clone()))?.usual();
        listing::of(&machine, &plan, form)
    })
}
