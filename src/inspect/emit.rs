//! The generated code of a launch.

use std::str::FromStr;

use trilby_backends::{Format, Listing, Trace};
use trilby_ir::Span;

use super::Inspection;
use super::lines::Lines;
use crate::{Accelerator, Error, Kernel, Result};

/// The most of a line of source that a listing quotes.
const QUOTED_CHARACTERS: usize = 120;

/// A form of a kernel's generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// `vector`: the CPU's vector IR.
    Vector,
    /// `clif`: Cranelift's IR. A processor with AVX2 runs other code, and shows what it would run without.
    Clif,
    /// `asm`: the host's instructions.
    Assembly,
    /// `spirv`: a SPIR-V binary. It alone is not text.
    Spirv,
    /// `spirv-text`: the same, disassembled.
    SpirvText,
    /// `wgsl`: the module behind the SPIR-V.
    Wgsl,
    /// `ptx`: what a CUDA driver is given.
    Ptx,
}

impl FromStr for Emit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Emit> {
        match name {
            "vector" => Ok(Emit::Vector),
            "clif" => Ok(Emit::Clif),
            "asm" => Ok(Emit::Assembly),
            "spirv" => Ok(Emit::Spirv),
            "spirv-text" => Ok(Emit::SpirvText),
            "wgsl" => Ok(Emit::Wgsl),
            "ptx" => Ok(Emit::Ptx),
            _ => Err(Error::Argument(format!(
                "there is no form `{name}`: choose `vector`, `clif`, `asm`, `spirv`, `spirv-text`, `wgsl` or `ptx`"
            ))),
        }
    }
}

impl Emit {
    fn format(self) -> Format {
        match self {
            Emit::Vector => Format::Vector,
            Emit::Clif => Format::Clif,
            Emit::Assembly => Format::Assembly,
            Emit::Spirv | Emit::SpirvText => Format::Spirv,
            Emit::Wgsl => Format::Wgsl,
            Emit::Ptx => Format::Ptx,
        }
    }

    /// Whether it is the CPU's, and not a GPU's.
    pub fn is_for_cpu(self) -> bool {
        matches!(self, Emit::Vector | Emit::Clif | Emit::Assembly)
    }

    /// What has code in this form on any machine: the CPU, or a [usual GPU](Accelerator::usual_gpu).
    pub fn accelerator(self) -> Result<Accelerator> {
        if self.is_for_cpu() {
            Accelerator::open("cpu")
        } else {
            Accelerator::usual_gpu_for(self.format())
        }
    }
}

impl Kernel {
    /// The generated code of an [ordinary launch](Kernel::sketch), which may be for its sizes
    /// alone. No device is needed.
    pub fn emit(&self, form: Emit) -> Result<Vec<u8>> {
        self.sketch().inspect_on(&[form.accelerator()?]).emit(form)
    }

    /// `listing` as text, with the lines of the source as comments.
    fn annotated(&self, listing: &Listing, form: Emit) -> String {
        let kernel = self.compiled().kernel();
        let lines = Lines::of(kernel);
        let place = |span: Span| match kernel.foreign_file_name(span.file) {
            Some(file) => format!("{} of {file}", span.line),
            None => span.line.to_string(),
        };
        listing.annotated(|span| {
            (span.line > 0).then_some(())?;
            let mut words = format!("line {}", place(span));
            words.extend(
                kernel.calls.chain(span).map(|call| format!(", called at {}", place(call.span))),
            );
            if let Some(text) = lines.text(span.first_line()) {
                // A line of any length may be quoted at each of its instructions.
                words += ": ";
                words.extend(text.trim().chars().take(QUOTED_CHARACTERS));
            }
            let words = words.replace(char::is_control, " ");
            // An assembler of PTX takes only ASCII, even in a comment.
            Some(if form == Emit::Ptx {
                words.replace(|it: char| !it.is_ascii(), "?")
            } else {
                words
            })
        })
    }
}

impl Inspection {
    /// The generated code of its first device that has this form. Instructions have their source as
    /// comments. If its GPU has the other back end's forms, the code is that of a usual GPU.
    pub fn emit(&self, form: Emit) -> Result<Vec<u8>> {
        Ok(match form {
            Emit::Spirv => {
                self.first(form, Trace::spirv)?.into_iter().flat_map(u32::to_le_bytes).collect()
            }
            _ => self.kernel.annotated(&self.listing(form)?, form).into(),
        })
    }

    pub(super) fn listing(&self, form: Emit) -> Result<Listing> {
        self.first(form, |trace| trace.listing(form.format()))
    }

    fn first<T>(
        &self,
        form: Emit,
        get: impl Fn(&Trace) -> Option<Result<T, trilby_backends::Error>>,
    ) -> Result<T> {
        let mut found = self.traces().find_map(&get);
        if found.is_none() && !form.is_for_cpu() {
            found = self.on_usual_gpu(form.format()).transpose()?.as_ref().and_then(get);
        }
        if let Some(found) = found {
            return found.map_err(|error| self.kernel.error(error));
        }
        let refusal = self.targets.iter().find_map(|target| target.trace.as_ref().err());
        let owner = if form.is_for_cpu() { "the CPU" } else { "a GPU" };
        Err(refusal
            .cloned()
            .unwrap_or_else(|| Error::Argument(format!("only {owner} has code in that form"))))
    }
}
