//! A compiled kernel: what it takes, what became of it, and its code for each accelerator.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, Weak};

use trilby_backends::Executable;
use trilby_ir::print::{Listing, listing};
use trilby_ir::{Mutability, Type};
use trilby_passes::{Compiled, Pass};

use crate::queue::lock;
use crate::{CompileError, Error, Result};

/// A kernel of a [`Module`](crate::Module). Clones are cheap, and share its code.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    compiled: Arc<Compiled>,
    text: Option<Text>,
    params: Vec<Param>,
    code: Mutex<Vec<(CodeKey, Arc<Executable>)>>,
}

/// What a kernel was read from.
#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) contents: Arc<str>,
    pub(crate) defines: Arc<[(String, String)]>,
}

/// The most of a line of source that a listing quotes.
const QUOTED_CHARACTERS: usize = 120;

/// Which of a kernel's executables is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CodeKey {
    pub(crate) accelerator: u64,
    pub(crate) bounds_checks: bool,
}

/// A kernel's parameter, with what the compiler found that the kernel does to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Whether it is an array that the kernel may read.
    pub reads: bool,
    /// Whether it is an array that the kernel may write.
    pub writes: bool,
}

impl Param {
    pub(crate) fn is_mutable(&self) -> bool {
        self.ty.mutability() == Some(Mutability::Mutable)
    }
}

/// A kernel at one point of the compiler. It prints as source text.
#[derive(Clone)]
#[non_exhaustive]
pub struct Dump {
    /// The pass that has just run. The first dump is from before any.
    pub pass: Option<&'static Pass>,
    /// The text, with the source of each line.
    pub listing: Listing,
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.listing.fmt(f)
    }
}

/// A form of a kernel's generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// `clif`: Cranelift's IR.
    Clif,
    /// `asm`: the host's instructions.
    Assembly,
    /// `spirv`: a SPIR-V binary. It alone is not text.
    Spirv,
    /// `spirv-text`: the same, disassembled.
    SpirvText,
    /// `wgsl`: the module behind the SPIR-V.
    Wgsl,
}

impl FromStr for Emit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Emit> {
        match name {
            "clif" => Ok(Emit::Clif),
            "asm" => Ok(Emit::Assembly),
            "spirv" => Ok(Emit::Spirv),
            "spirv-text" => Ok(Emit::SpirvText),
            "wgsl" => Ok(Emit::Wgsl),
            _ => Err(Error::Argument(format!(
                "there is no form `{name}`: choose `clif`, `asm`, `spirv`, `spirv-text` or `wgsl`"
            ))),
        }
    }
}

impl Kernel {
    pub(crate) fn new(compiled: Compiled, text: Option<Text>) -> Kernel {
        let mut buffers = compiled.usage().buffers.iter();
        let params = compiled.source().params().map(|(name, ty)| {
            let usage = if matches!(ty, Type::Buffer(..)) { buffers.next() } else { None };
            let (reads, writes) = usage.map_or((false, false), |usage| (usage.reads, usage.writes));
            Param { name: name.to_string(), ty: ty.clone(), reads, writes }
        });
        let params = params.collect();
        Kernel(Arc::new(Shared {
            compiled: Arc::new(compiled),
            text,
            params,
            code: Mutex::default(),
        }))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0.compiled.source().name()
    }

    /// The parameters that take arguments: all but the `KernelContext`.
    pub fn params(&self) -> &[Param] {
        &self.0.params
    }

    /// The kernel before any pass, and after each.
    pub fn dumps(&self) -> Vec<Dump> {
        let source = self.0.compiled.source();
        let first = trilby_ir::limits::with_deep_stack(|| listing(source));
        let mut dumps = vec![Dump { pass: None, listing: first }];
        let observe =
            |pass, kernel: &_| dumps.push(Dump { pass: Some(pass), listing: listing(kernel) });
        trilby_passes::compile_observed(source.clone(), observe).expect("it compiled before");
        dumps
    }

    /// Its generated code. No device is needed. Instructions have their source as comments.
    pub fn emit(&self, form: Emit) -> Result<Vec<u8>> {
        let emitted = match form {
            #[cfg(feature = "vulkan")]
            Emit::Spirv => trilby_backends::vulkan::spirv(self.compiled())
                .map(|words| words.into_iter().flat_map(u32::to_le_bytes).collect()),
            #[cfg(feature = "vulkan")]
            Emit::Wgsl => trilby_backends::vulkan::wgsl(self.compiled()).map(Vec::from),
            _ => Ok(self.annotated(&self.listing(form)?).into()),
        };
        emitted.map_err(|error| self.error(error))
    }

    /// Its generated code, in a form that has lines with a source.
    pub(crate) fn listing(&self, form: Emit) -> Result<trilby_backends::Listing> {
        let listing = match form {
            #[cfg(feature = "cpu")]
            Emit::Clif => trilby_backends::cpu::clif(self.compiled()),
            #[cfg(feature = "cpu")]
            Emit::Assembly => trilby_backends::cpu::assembly(self.compiled()),
            #[cfg(feature = "vulkan")]
            Emit::SpirvText => trilby_backends::vulkan::spirv_listing(self.compiled()),
            _ => Err(trilby_backends::Error::Unavailable(format!(
                "this build of trilby lacks the back end that makes {form:?}"
            ))),
        };
        listing.map_err(|error| self.error(error))
    }

    /// `listing` as text, with the lines of the source as comments.
    fn annotated(&self, listing: &trilby_backends::Listing) -> String {
        let (lines, calls) = (self.lines(), &self.compiled().kernel().calls);
        listing.annotated(|span| {
            let mut words = format!("line {}", span.line);
            words.extend(calls.chain(span).map(|call| format!(", called at {}", call.span.line)));
            if let Some(text) = lines.get(span.line.checked_sub(1)? as usize) {
                // A line of any length may be quoted at each of its instructions.
                let shown = text.trim().chars().take(QUOTED_CHARACTERS);
                words += ": ";
                words.extend(shown.map(|symbol| if symbol.is_control() { ' ' } else { symbol }));
            }
            Some(words)
        })
    }

    /// The lines of its file. It has none if the builder made it.
    pub(crate) fn lines(&self) -> Vec<&str> {
        self.text().unwrap_or_default().trim_start_matches('\u{feff}').lines().collect()
    }

    /// The overrides of `const`s and `type`s that it was compiled under.
    pub(crate) fn defines(&self) -> &[(String, String)] {
        self.0.text.as_ref().map_or(&[], |text| &text.defines)
    }

    /// The text of its file, unless the builder made it.
    fn text(&self) -> Option<&str> {
        self.0.text.as_ref().map(|text| &*text.contents)
    }

    pub(crate) fn compiled(&self) -> &Arc<Compiled> {
        &self.0.compiled
    }

    /// Compiles `rewritten`, whose spans are those of this kernel.
    pub(crate) fn derived(&self, rewritten: trilby_ir::Kernel) -> Result<Kernel> {
        let compiled =
            trilby_passes::compile(rewritten).map_err(|error| self.error(error.into()))?;
        Ok(Kernel::new(compiled, self.0.text.clone()))
    }

    /// A device's error about this kernel, with its source if it has a place in that.
    pub(crate) fn error(&self, error: trilby_backends::Error) -> Error {
        let trilby_backends::Error::Compile(diagnostic) = error else {
            return Error::device(error);
        };
        let trilby_ir::Kernel { file, calls, .. } = self.0.compiled.kernel();
        CompileError::error(Some(file), self.text(), vec![calls.label(*diagnostic)])
    }

    /// The executable for `key`, which `load` makes the first time.
    pub(crate) fn code(&self, key: CodeKey, load: impl FnOnce() -> Executable) -> Arc<Executable> {
        let mut code = lock(&self.0.code);
        let position = code.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            code.push((key, Arc::new(load())));
            code.len() - 1
        });
        code[position].1.clone()
    }

    pub(crate) fn downgrade(&self) -> WeakKernel {
        WeakKernel(Arc::downgrade(&self.0))
    }
}

/// Its signature.
impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.params().iter().map(|param| format!("{}: {}", param.name, param.ty));
        write!(f, "{}({})", self.name(), params.collect::<Vec<_>>().join(", "))
    }
}

/// How an accelerator remembers a kernel that has code for it.
pub(crate) struct WeakKernel(Weak<Shared>);

impl WeakKernel {
    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub(crate) fn unload(&self, accelerator: u64) {
        if let Some(kernel) = self.0.upgrade() {
            lock(&kernel.code).retain(|(key, _)| key.accelerator != accelerator);
        }
    }
}
