//! From a kernel to SPIR-V: the core IR, then naga's IR, then naga's SPIR-V, which `patch` mends.

mod arithmetic;
mod assumptions;
mod atomics;
mod builder;
mod casts;
mod control;
mod emitter;
mod faults;
mod fragments;
mod interface;
mod listing;
mod loops;
mod memory;
mod patch;
mod places;
mod positions;
mod steering;
mod subgroups;
mod veils;

use std::sync::Arc;

use naga::back::{spv, wgsl};
use naga::valid::{ModuleInfo, ValidationFlags, Validator};
use trilby_ir::{Axis, Builtin, Function, InstData, Kernel, Lens, Op};
use trilby_passes::analysis::usage::Usage;
use trilby_passes::lower::{Target, lower};
use trilby_passes::reshape::{Tiled, Tiler, narrow_to_words};

pub(super) use self::assumptions::{Profile, Skew, Variant, WIDEST_ACCESS};
use self::builder::Built;
use self::emitter::Emitter;
pub(super) use self::interface::{Argument, Interface, Resource};
use self::patch::internal;
pub(super) use self::patch::parse;
use super::log::Log;
use crate::Error;

/// The most results that SPIR-V promises in one module.
const MAX_IDS: u32 = 4_194_303;

/// One variant's code.
pub(super) struct Shader {
    pub(super) words: Vec<u32>,
    pub(super) interface: Interface,
    pub(super) log: Arc<Log>,
}

/// A kernel in the core IR.
pub(super) struct Core {
    pub(super) kernel: Kernel,
    pub(super) usage: Usage,
    log: Arc<Log>,
    /// Whether its group must be as it says. Lowering hides that.
    pub(super) sees_groups: bool,
    /// The buffer behind each parameter that tiling has added.
    aliases: Vec<usize>,
    /// The kernel before lowering, if a launch may need it without cooperative matrices.
    source: Option<Arc<Kernel>>,
}

impl Core {
    pub(super) fn new(kernel: Kernel) -> Core {
        let (usage, log) = (Usage::of(&kernel), Arc::new(Log::of(&kernel)));
        Core {
            sees_groups: usage.sees_groups,
            usage,
            log,
            kernel,
            aliases: Vec::new(),
            source: None,
        }
    }

    pub(super) fn lower(kernel: &Kernel, profile: &Profile) -> Result<Core, Error> {
        let mut core = lower(kernel, &profile.target)?;
        narrow_to_words(&mut core.function);
        let core = Core::new(core);
        let has_fragments = core.usage.buffers.iter().any(|buffer| buffer.has_fragments);
        let source = has_fragments.then(|| Arc::new(kernel.clone()));
        Ok(Core { sees_groups: Usage::of(kernel).sees_groups, source, ..core })
    }

    /// The same kernel, as `function` computes it.
    pub(super) fn with_code(&self, function: Function) -> Core {
        let core = Core::new(self.kernel.with_function(function));
        Core {
            usage: self.usage.clone(),
            sees_groups: self.sees_groups,
            source: self.source.clone(),
            ..core
        }
    }

    pub(super) fn tiled(&self, tiled: Tiled) -> Core {
        let mut core = self.with_code(tiled.function);
        core.kernel.options.group = Some([Tiler::GROUP, 1, 1]);
        Core { aliases: tiled.aliases, ..core }
    }

    /// It needs a deep stack.
    pub(super) fn shader(&self, profile: &Profile, variant: &Variant) -> Result<Shader, Error> {
        if let Some(plain) = self.without_fragments(profile, variant)? {
            return plain.shader(profile, variant);
        }
        let (built, mut interface) = Emitter::run(self, profile, variant);
        let module = self.spirv(&built, profile, None)?;
        interface.needs.extend(patch::needs(&module));
        Ok(Shader {
            words: rspirv::binary::Assemble::assemble(&module),
            interface,
            log: self.log.clone(),
        })
    }

    /// The kernel without cooperative matrices, if `variant` cannot use them.
    fn without_fragments(
        &self,
        profile: &Profile,
        variant: &Variant,
    ) -> Result<Option<Core>, Error> {
        let is_vacant = |&(buffer, _): &(usize, Lens)| self.usage.buffers[buffer].has_fragments;
        if let Some(source) = &self.source
            && (variant.misaligns_fragments || variant.vacant.iter().any(is_vacant))
        {
            let target = Target { fragments: false, ..profile.target };
            return Core::lower(source, &Profile { target, ..profile.clone() }).map(Some);
        }
        Ok(None)
    }

    fn spirv(
        &self,
        built: &Built,
        profile: &Profile,
        debug_info: Option<spv::DebugInfo>,
    ) -> Result<rspirv::dr::Module, Error> {
        let options = spv::Options {
            lang_version: (1, 5),
            flags: debug_info
                .as_ref()
                .map_or(spv::WriterFlags::empty(), |_| spv::WriterFlags::DEBUG),
            debug_info,
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            use_storage_input_output_16: false,
            emit_int_div_checks: false,
            ..spv::Options::default()
        };
        let info = validate(&built.module)?;
        let words = spv::write_vec(&built.module, &info, &options, None).map_err(internal)?;
        let mut module = parse(&words)?;
        if module.header.as_ref().is_some_and(|header| header.bound > MAX_IDS) {
            let name = self.kernel.name();
            return Err(Error::Limit(format!(
                "kernel `{name}` passes SPIR-V's limit of {MAX_IDS} values"
            )));
        }
        patch::apply(&mut module, profile, self.kernel.options.fast_math, &built.unroll);
        Ok(module)
    }

    /// It needs a deep stack.
    pub(super) fn wgsl(&self, profile: &Profile, variant: &Variant) -> Result<String, Error> {
        let module = Emitter::run(self, profile, variant).0.module;
        let info = validate(&module)?;
        wgsl::write_string(&module, &info, wgsl::WriterFlags::empty()).map_err(internal)
    }
}

/// The kernel's own group, or else one that suits a large range on the axes that it asks about.
pub(super) fn usual_group(kernel: &Kernel) -> [u32; 3] {
    let is_deep =
        |data: &InstData| matches!(data.op, Op::Context(Builtin::Item, Axis::Y | Axis::Z));
    let chosen = || if kernel.function.insts().any(is_deep) { [64, 4, 1] } else { [256, 1, 1] };
    kernel.options.group.unwrap_or_else(chosen)
}

fn validate(module: &naga::Module) -> Result<ModuleInfo, Error> {
    // Several variables share a binding on purpose, and the passes have judged the barriers.
    let skipped = ValidationFlags::BINDINGS | ValidationFlags::CONTROL_FLOW_UNIFORMITY;
    let mut validator = Validator::new(!skipped, spv::supported_capabilities());
    validator.validate(module).map_err(|error| internal(error.into_inner()))
}
