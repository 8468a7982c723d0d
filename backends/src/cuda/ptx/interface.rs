//! What a kernel takes from its launch. It asks only for what it uses.

use trilby_ir::{Axis, Scalar};

use super::origins::SHARED;
use super::printer::Printer;
use super::writer::{Class, Register};
use crate::gpu::volume;

/// The arguments that are parameters, of which CUDA allows 4,096 bytes. Any others lie in a buffer,
/// eight bytes apart, whose address is one more parameter.
pub(in crate::cuda) const MAX_PARAMETERS: usize = 500;
/// The parameter with the address of that buffer.
const SPILL: &str = "more_arguments";
/// The shared memory that a kernel may declare.
const STATIC_SHARED_BYTES: u64 = 48 << 10;
/// With no more threads on a core, each may have 128 registers. Tiles and mappings are made to fit those.
const ROOMY_THREADS: u64 = 512;
/// The most characters of a name in the source that an identifier keeps.
const NAME_CHARACTERS: usize = 48;

/// One word or address that the host supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::cuda) enum Argument {
    /// The range on an axis.
    Range(usize),
    /// The length of a buffer's axis.
    Length {
        buffer: usize,
        axis: usize,
    },
    /// The first element of a buffer parameter, by its position.
    Buffer(usize),
    /// The bits of a scalar parameter, by its position.
    Scalar(usize),
    /// The value of [`Hidden::One`](trilby_passes::gpu::Hidden::One).
    One,

    // These differ among the dispatches of one call, and are always parameters.
    /// The first group of this dispatch, on an axis.
    FirstGroup(usize),
    /// Null, or a word. If that is 0, the kernel does nothing.
    Gate,
    /// The buffers of [`Hidden`](trilby_passes::gpu::Hidden).
    Log,
    Expired,
    /// A word in the host's memory, which the kernel sets if it writes its log.
    Logged,
}

#[derive(Debug, Default)]
pub(in crate::cuda) struct Interface {
    /// The name of the entry point.
    pub(in crate::cuda) entry: String,
    pub(in crate::cuda) arguments: Vec<Argument>,
    pub(in crate::cuda) shared_bytes: u64,
}

impl Interface {
    /// The shared memory that its launch must supply: all, if that is more than a kernel may declare.
    pub(in crate::cuda) fn dynamic_shared_bytes(&self) -> u64 {
        if self.shared_bytes > STATIC_SHARED_BYTES { self.shared_bytes } else { 0 }
    }

    pub(super) fn shared_declaration(&self) -> Option<String> {
        (self.shared_bytes > 0).then(|| match self.dynamic_shared_bytes() {
            0 => format!(".shared .align 16 .b8 {SHARED}[{}];", self.shared_bytes),
            _ => format!(".extern .shared .align 16 .b8 {SHARED}[];"),
        })
    }
}

/// An identifier that recalls `name`. The `kind` and the `number` keep it apart from all others.
pub(super) fn identifier(kind: &str, number: usize, name: &str) -> String {
    let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    format!("{kind}{number}_{}", name.chars().take(NAME_CHARACTERS).map(plain).collect::<String>())
}

impl Printer<'_> {
    /// The register that holds `argument`. A `bool` is a word.
    pub(super) fn argument(&mut self, argument: Argument) -> Register {
        if let Some(&register) = self.arguments.get(&argument) {
            return register;
        }
        let position = self.interface.arguments.len();
        self.interface.arguments.push(argument);
        let (class, name) = (self.class_of(argument), self.parameter(position));
        let is_address = class == Class::Long && !matches!(argument, Argument::Scalar(_));
        let register = self.writer.at_entry(|writer| {
            let loaded = match position.checked_sub(MAX_PARAMETERS) {
                None => writer.compute(class, format!("ld.param.{class} [{name}]")),
                Some(spilled) => {
                    let spill = writer.compute(Class::Long, format!("ld.param.b64 [{SPILL}]"));
                    let spill = writer.compute(Class::Long, format!("cvta.to.global.u64 {spill}"));
                    writer.compute(class, format!("ld.global.nc.{class} [{spill}+{}]", 8 * spilled))
                }
            };
            // The gate is compared with null, which is a generic address.
            match is_address && argument != Argument::Gate {
                true => writer.compute(class, format!("cvta.to.global.u64 {loaded}")),
                false => loaded,
            }
        });
        self.arguments.insert(argument, register);
        register
    }

    fn class_of(&self, argument: Argument) -> Class {
        use Argument::*;
        match argument {
            Range(_) | Length { .. } | One | FirstGroup(_) => Class::Word,
            Buffer(_) | Gate | Log | Expired | Logged => Class::Long,
            Scalar(position) => Class::of(self.scalar_type(position).unsigned()),
        }
    }

    pub(super) fn scalar_type(&self, position: usize) -> Scalar {
        self.source.scalar(self.scalars[position])
    }

    fn parameter(&self, position: usize) -> String {
        let buffers = &self.shader.usage.buffers;
        let name = match self.interface.arguments[position] {
            Argument::Range(axis) => format!("max_{}", Axis::ALL[axis]),
            Argument::FirstGroup(axis) => format!("first_group_{}", Axis::ALL[axis]),
            Argument::Length { buffer, axis } => format!("{}_{axis}_len", buffers[buffer].name),
            Argument::Buffer(buffer) => buffers[buffer].name.to_string(),
            Argument::Scalar(at) => {
                self.source.name(self.scalars[at]).map_or("", |name| name).into()
            }
            other => format!("{other:?}").to_lowercase(),
        };
        identifier("p", position, &name)
    }

    /// The lines that open the entry point.
    pub(super) fn signature(&self) -> Vec<String> {
        let arguments = &self.interface.arguments;
        let declare = |(position, &argument)| {
            format!(".param .{} {}", self.class_of(argument), self.parameter(position))
        };
        let mut parameters: Vec<_> =
            arguments.iter().take(MAX_PARAMETERS).enumerate().map(declare).collect();
        parameters
            .extend((arguments.len() > MAX_PARAMETERS).then(|| format!(".param .b64 {SPILL}")));
        let (last, [x, y, z]) = (parameters.pop(), self.shader.layout.threads);
        let mut lines = vec![format!(".visible .entry {}(", self.interface.entry)];
        lines.extend(parameters.into_iter().map(|parameter| parameter + ","));
        lines.extend(last.map(|parameter| parameter + ")"));
        lines.push(format!(".reqntid {x}, {y}, {z}"));
        lines.extend(self.groups_of_core().map(|groups| format!(".minnctapersm {groups}")));
        lines.push("{".into());
        lines
    }

    /// The groups of one core, if all of the launch can run at once with registers to spare. Left to itself, the
    /// assembler may save registers for groups that never come, or leave no room for the last few.
    fn groups_of_core(&self) -> Option<u64> {
        let groups = self.shader.groups?.div_ceil(self.shader.profile.cores.into());
        (groups * volume(self.shader.layout.threads) <= ROOMY_THREADS).then_some(groups)
    }
}
