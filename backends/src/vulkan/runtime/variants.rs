//! A kernel's pipelines, and the choice among them for a launch.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::{Constant, Lens, limits};

use super::call::{Binding, Call};
use super::context::lock;
use super::memory::{Buffer, Span};
use super::physical::Physical;
use super::pipeline::Pipeline;
use super::stream::Stream;
use super::{shape, transfer};
use crate::backend::Dispatch;
use crate::vulkan::codegen::{
    Argument, Core, Profile, Resource, Skew, Variant, WIDEST_ACCESS, usual_group,
};
use crate::vulkan::log::Log;
use crate::{Error, Memory};

/// A buffer argument.
#[derive(Clone)]
pub(super) struct Operand<'m> {
    pub(super) buffer: Arc<Buffer>,
    pub(super) offset: u64,
    pub(super) shape: &'m [u32],
}

/// The arguments of a launch.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) range: [u32; 3],
    pub(super) scalars: &'a [Constant],
    pub(super) operands: &'a [Operand<'a>],
}

impl Request<'_> {
    pub(super) fn operands<'m>(dispatch: &Dispatch<'_, 'm>) -> SmallVec<[Operand<'m>; 6]> {
        let operands = dispatch.buffers.iter().map(|buffer| match buffer.memory {
            Memory::Device(allocation, offset) => {
                Operand { buffer: Buffer::of(&allocation.block), offset, shape: buffer.shape }
            }
            _ => unreachable!("a dispatch is in memory that its device uses"),
        });
        operands.collect()
    }
}

/// A pipeline, with its constant tables on the device.
#[derive(Clone)]
struct Loaded {
    pipeline: Arc<Pipeline>,
    tables: Option<Arc<Buffer>>,
    log: Arc<Log>,
}

/// The usual variant is compiled at once, and any other when a launch first needs it.
pub(super) struct Variants {
    pub(super) core: Core,
    profile: Profile,
    pub(super) stream: Arc<Stream>,
    group: [u32; 3],
    loaded: Mutex<FxHashMap<Variant, Loaded>>,
}

impl Variants {
    /// It needs a deep stack.
    pub(super) fn new(core: Core, profile: Profile, stream: Arc<Stream>) -> Result<Self, Error> {
        let (physical, wanted) = (&stream.context.physical, usual_group(&core.kernel));
        let group = shape::shrink(wanted, physical.limits());
        if group != wanted && core.sees_groups {
            let (limits, name) = (physical.limits(), core.kernel.name());
            let (size, items) = (limits.max_compute_work_group_size, physical.info.max_group_items);
            let most = format!("{size:?}, and {items} work-items in all");
            let wants = format!("kernel `{name}` has a group of {wanted:?}");
            return Err(physical.beyond(wants, most, "maxComputeWorkGroupSize"));
        }
        let variants = Variants { core, profile, stream, group, loaded: Mutex::default() };
        let usual = Variant::usual(group);
        let loaded = variants.load(&usual)?;
        lock(&variants.loaded).insert(usual, loaded);
        Ok(variants)
    }

    /// The same device's code for `core`. It needs a deep stack.
    pub(super) fn for_core(&self, core: Core) -> Result<Variants, Error> {
        Variants::new(core, self.profile.clone(), self.stream.clone())
    }

    /// It needs a deep stack.
    pub(super) fn usual_shader(&self) -> Result<Vec<u32>, Error> {
        Ok(self.core.shader(&self.profile, &Variant::usual(self.group))?.words)
    }

    fn physical(&self) -> &Physical {
        &self.stream.context.physical
    }

    fn load(&self, variant: &Variant) -> Result<Loaded, Error> {
        let (context, shader) = (&self.stream.context, self.core.shader(&self.profile, variant)?);
        let log = shader.log.clone();
        let pipeline = Arc::new(Pipeline::new(context, self.core.kernel.name(), shader)?);
        self.stream.evict_old_code()?;
        let (bytes, mut tables) = (&pipeline.interface.tables, None);
        if !bytes.is_empty() {
            let buffer = tables.insert(Buffer::on_device(context, bytes.len() as u64)?);
            transfer::queue_upload(&self.stream, buffer, 0, bytes)?;
        }
        Ok(Loaded { pipeline, tables, log })
    }

    fn loaded(&self, variant: Variant) -> Result<Loaded, Error> {
        let mut all = lock(&self.loaded);
        if let Some(loaded) = all.get(&variant) {
            return Ok(loaded.clone());
        }
        let loaded = limits::with_deep_stack(|| self.load(&variant))?;
        Ok(all.entry(variant).or_insert(loaded).clone())
    }

    pub(super) fn bind(&self, request: &Request) -> Result<Call, Error> {
        let (Request { range, scalars, operands }, variant) = (*request, self.variant(request));
        let counts = shape::counts(range, variant.group);
        let Loaded { pipeline, tables, log } = self.loaded(variant)?;
        let word = |&argument| match argument {
            Argument::Range(axis) => range[axis],
            Argument::FirstGroup(_) => 0,
            Argument::One => 1,
            Argument::Length { buffer, axis } => operands[buffer].shape[axis],
            Argument::Skew(buffer) => self.skew(&operands[buffer]) as u32,
            Argument::Scalar { position, word } => (scalars[position].bits() >> (32 * word)) as u32,
        };
        let mut words: SmallVec<[u32; 32]> =
            pipeline.interface.arguments.iter().map(word).collect();
        let binding = |&resource| match resource {
            Resource::Buffer(position) => self.binding(position, &operands[position]),
            Resource::Log => Ok(Binding::Log(log.clone())),
            Resource::Tables => Ok(Binding::Read(Span::whole(tables.as_ref().expect("tables")))),
            Resource::Spill => {
                let spilled = bytemuck::cast_slice(&words[pipeline.pushed..]);
                Ok(Binding::Read(Span::whole(&Buffer::holding(&self.stream.context, spilled)?)))
            }
        };
        let bindings =
            pipeline.interface.resources.iter().map(binding).collect::<Result<_, _>>()?;
        words.truncate(pipeline.pushed);
        Ok(Call { pipeline, bindings, pushed: words, counts, timed: false, number: 0 })
    }

    pub(super) fn variant(&self, request: &Request) -> Variant {
        let (Request { range, operands, .. }, limits) = (*request, self.physical().limits());
        let mut variant = Variant::usual(match self.core.kernel.options.group {
            Some(_) => self.group,
            None => shape::for_range(range, self.group, limits),
        });
        let counts = shape::counts(range, variant.group);
        variant.split = (0..3).any(|axis| counts[axis] > limits.max_compute_work_group_count[axis]);
        for (position, (usage, operand)) in self.core.usage.buffers.iter().zip(operands).enumerate()
        {
            if !usage.reads && !usage.writes {
                continue;
            }
            variant.skew = variant.skew.max(match self.skew(operand) {
                0 => Skew::None,
                bytes if bytes % WIDEST_ACCESS == 0 => Skew::Wide,
                _ => Skew::Narrow,
            });
            variant.misaligns_fragments |=
                usage.has_fragments && !self.skew(operand).is_multiple_of(WIDEST_ACCESS);
            let (element, shape) = (usage.element(), operand.shape);
            let vacant = usage.lenses.iter().filter(|lens| {
                shape.contains(&0) || element.size() == 0 || lens.length(element, shape, 0) == 0
            });
            variant.vacant.extend(vacant.map(|&lens| (position, lens)));
        }
        variant
    }

    fn skew(&self, operand: &Operand) -> u64 {
        operand.offset % self.physical().binding_alignment()
    }

    /// The whole words round a buffer that is not empty, from the last place that may start a binding.
    fn binding(&self, position: usize, operand: &Operand) -> Result<Binding, Error> {
        let (usage, skew) = (&self.core.usage.buffers[position], self.skew(operand));
        let bytes = Lens::Byte.length(usage.element(), operand.shape, 0);
        let most = self.physical().info.max_buffer_bytes - skew;
        if bytes > most {
            let wants = format!("buffer `{}` has {bytes} bytes", usage.name);
            return Err(self.physical().beyond(wants, most, "maxStorageBufferRange"));
        }
        let length = (skew + bytes).next_multiple_of(4);
        let span = Span::new(&operand.buffer, operand.offset - skew, length);
        Ok(if usage.writes { Binding::Write(span) } else { Binding::Read(span) })
    }
}
