//! From source text or the builder to compiled kernels.

use std::path::Path;
use std::sync::OnceLock;

use trilby_frontends::kir;
use trilby_ir::SourceFile;

use crate::kernel::Defines;
use crate::{CompileError, Error, Kernel, Result, inspect};

/// `.kir` text, with the definitions to compile it under.
#[derive(Clone, Debug)]
pub struct Source {
    root: SourceFile,
    defines: Vec<(String, String)>,
}

impl Source {
    /// `text`, which errors and faults say is in `file`.
    pub fn new(file: &str, text: &str) -> Source {
        Source { root: SourceFile { name: file.into(), text: text.into() }, defines: Vec::new() }
    }

    /// The text of a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
        Ok(Source::new(&path.to_string_lossy(), &text))
    }

    /// Overrides a `const` or a `type`: `define("TILE", 32)`, `define("T", "f64")`.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl ToString) -> Source {
        self.defines.retain(|(earlier, _)| earlier != name);
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Checks the text, and runs the passes on each kernel. The error lists every mistake.
    pub fn compile(&self) -> Result<Module> {
        let defines: Vec<_> =
            self.defines.iter().map(|(name, value)| (&**name, &**value)).collect();
        let parsed = kir::parse(&self.root.name, &self.root.text, &defines)
            .map_err(|errors| CompileError::in_files(std::slice::from_ref(&self.root), errors))?;
        Module::compile(parsed, self.defines.clone().into())
    }
}

/// Kernels that have been through the passes, ready for any device.
///
/// A kernel's code for a device is made at its first launch there. It is freed with the module,
/// or with the accelerator.
#[derive(Clone, Debug)]
pub struct Module {
    kernels: Vec<Kernel>,
}

impl Module {
    /// Compiles `text`, which errors and faults say is in `file`.
    pub fn parse(file: &str, text: &str) -> Result<Module> {
        Source::new(file, text).compile()
    }

    /// Compiles a `.kir` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Module> {
        Source::read(path)?.compile()
    }

    /// Compiles kernels from the [`builder`](crate::builder).
    pub fn from_kernels(kernels: impl IntoIterator<Item = trilby_ir::Kernel>) -> Result<Module> {
        Module::compile(kernels, Defines::default())
    }

    /// Its kernels, in the order of the source.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name() == name).ok_or_else(|| {
            let names: Vec<_> =
                self.kernels.iter().map(|one| format!("`{}`", one.name())).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            Error::Argument(format!("there is no kernel `{name}`; the module has {names}"))
        })
    }

    fn compile(
        sources: impl IntoIterator<Item = trilby_ir::Kernel>,
        defines: Defines,
    ) -> Result<Module> {
        crate::logging::start();
        let (mut kernels, mut errors, mut failed_in) = (Vec::new(), Vec::new(), None);
        for source in sources {
            let own = (source.file_names(), source.files.clone());
            match trilby_passes::compile(source) {
                Ok(compiled) => kernels.push(Kernel::new(compiled, defines.clone())),
                // Kernels that share a helper share its errors.
                Err(error) if errors.contains(&error) => {}
                Err(error) if *failed_in.get_or_insert(own.clone()) == own => errors.push(error),
                Err(_) => break,
            }
        }
        match failed_in {
            Some((names, files)) => Err(CompileError::error(names, &files, errors)),
            None => {
                kernels.iter().for_each(inspect::dump_if_asked);
                Ok(Module { kernels })
            }
        }
    }
}

/// The module behind a macro's launchers. It is compiled at its first use.
pub struct Embedded {
    file: &'static str,
    text: &'static str,
    hygiene: kir::Hygiene<'static>,
    module: OnceLock<Module>,
}

impl Embedded {
    /// `text` has been checked by the macro.
    pub const fn new(
        file: &'static str,
        text: &'static str,
        contexts: &'static [((u32, u32), kir::Context)],
    ) -> Embedded {
        Embedded { file, text, hygiene: kir::Hygiene(contexts), module: OnceLock::new() }
    }

    /// The whole module.
    pub fn module(&self) -> &Module {
        self.module.get_or_init(|| {
            let parsed = kir::Module::parse_expanded(self.file, self.text, self.hygiene);
            let compiled = Module::compile(parsed.kernels, Defines::default());
            compiled
                .ok()
                .filter(|_| parsed.errors.is_empty())
                .expect("the macro compiled this text")
        })
    }

    /// The kernel at `index` in the text's order.
    pub fn kernel(&self, index: usize) -> &Kernel {
        &self.module().kernels[index]
    }
}
