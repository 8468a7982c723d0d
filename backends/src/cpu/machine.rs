//! A processor to compile for, and the way from a kernel to Cranelift's IR for it.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Opcode};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use trilby_passes::Runner;
use trilby_passes::lower::{Launches, Target};

use super::plan::{LANES, LoopVersion, Plan, Plans, Registers};
use super::select::REGISTER_BYTES;
use super::settings::Settings;
use super::{order, widen};
use crate::Error;

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) isa: OwnedTargetIsa,
    lanes: Option<u32>,
}

/// One version, ready for [`Machine::isa`].
pub(super) struct Optimised {
    pub(super) context: Context,
    pub(super) storage_bytes: u64,
    pub(super) shared_bytes: u64,
}

pub(super) fn failure(error: impl std::fmt::Debug) -> Error {
    Error::Driver(format!("Cranelift cannot compile the kernel: {error:?}"))
}

impl Machine {
    /// The processor that `triple` names, or else the host's.
    pub(super) fn new(triple: Option<&str>, settings: &Settings) -> Result<Machine, Error> {
        let unavailable =
            |reason: String| Error::Unavailable(format!("the CPU cannot be used: {reason}"));
        let mut builder = match triple {
            Some(triple) => {
                isa::lookup_by_name(triple).map_err(|error| format!("`{triple}`: {error}"))
            }
            None => cranelift_native::builder().map_err(String::from),
        }
        .map_err(unavailable)?;
        for extension in &settings.without {
            builder
                .set(&format!("has_{extension}"), "false")
                .map_err(|_| unavailable(format!("it knows no extension `{extension}`")))?;
        }
        if let Some(lanes) = settings.lanes
            && lanes != 1
            && !(lanes.is_power_of_two() && LANES.contains(&lanes))
        {
            return Err(unavailable(format!("a gang has 1, 4, 8, 16 or 32 lanes, not {lanes}")));
        }
        let isa = builder.finish(flags()).map_err(|error| unavailable(error.to_string()))?;
        if !isa.has_round() {
            return Err(unavailable("it lacks SSE 4.1".into()));
        }
        Ok(Machine { isa, lanes: settings.lanes })
    }

    fn registers(&self) -> Registers {
        Registers { count: if self.isa.name() == "x64" { 16 } else { 32 }, bytes: REGISTER_BYTES }
    }

    pub(super) fn target(&self) -> Target {
        Target { fused_mul_add: self.isa.has_native_fma(), bit_loads: true, ..Target::CPU }
    }

    pub(super) fn plans(&self, mut runner: Runner, launches: Launches) -> Result<Plans, Error> {
        runner.narrow_lanes()?;
        runner.lower(&self.target(), launches)?;
        runner.narrow_by_demand()?;
        runner.reassociate()?;
        runner.branch_on_rare_updates()?;
        Ok(Plans::of(runner, self.registers(), self.lanes)?)
    }

    pub(super) fn optimise(&self, plan: &Plan, version: &LoopVersion) -> Result<Optimised, Error> {
        let widened = widen::widen(plan, version, &*self.isa);
        let mut context = Context::for_function(widened.function);
        context.optimize(&*self.isa, &mut ControlPlane::default()).map_err(failure)?;
        order::run(&mut context, self.registers().count as usize);
        if self
            .isa
            .isa_flags()
            .iter()
            .any(|flag| flag.name == "has_avx" && flag.as_bool() == Some(false))
        {
            keep_loads_apart(&mut context.func);
        }
        Ok(Optimised {
            context,
            storage_bytes: widened.storage_bytes,
            shared_bytes: widened.shared_bytes,
        })
    }
}

/// Before AVX, an instruction faults on a vector operand in memory that is not aligned, and
/// Cranelift folds some such loads into their users all the same. It never folds one that has a
/// second use, even a dead one.
fn keep_loads_apart(function: &mut Function) {
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            if cursor.func.dfg.insts[inst].opcode() == Opcode::Load {
                let loaded = cursor.func.dfg.first_result(inst);
                let ty = cursor.func.dfg.value_type(loaded);
                if !ty.is_int() {
                    FuncCursor::new(cursor.func).after_inst(inst).ins().bitcast(
                        ty,
                        MemFlagsData::new(),
                        loaded,
                    );
                }
            }
        }
    }
}

fn flags() -> settings::Flags {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", verifies),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).expect("Cranelift has the setting");
    }
    settings::Flags::new(flags)
}
