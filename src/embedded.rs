//! The text that a macro leaves in a program, which is compiled when it is first used.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use trilby_frontends::kir;
use trilby_ir::SourceFile;

use crate::kernel::Defines;
use crate::{Kernel, Module, Result};

/// One file of a macro's text.
pub struct EmbeddedFile {
    /// From the folder of the first file.
    pub path: &'static str,
    /// What errors and faults call it.
    pub name: &'static str,
    /// Its text.
    pub text: &'static str,
    /// Which expansion of a `macro_rules!` macro each name came from.
    pub contexts: &'static [((u32, u32), kir::Context)],
}

/// A generic kernel, and the text of each of its arguments.
type Instance = (&'static str, Vec<String>);

/// The module behind a macro's launchers.
pub struct Embedded {
    files: &'static [EmbeddedFile],
    module: OnceLock<Module>,
    /// A program names only so many, so they are kept to its end.
    instances: Mutex<BTreeMap<Instance, &'static Kernel>>,
}

impl Embedded {
    /// The first of `files`, with those that it refers to. The macro has checked them.
    pub const fn new(files: &'static [EmbeddedFile]) -> Embedded {
        Embedded { files, module: OnceLock::new(), instances: Mutex::new(BTreeMap::new()) }
    }

    /// The whole module.
    pub fn module(&self) -> &Module {
        self.module.get_or_init(|| self.compile(None).expect("the macro compiled this text"))
    }

    /// A kernel that is not generic.
    pub fn kernel(&self, name: &str) -> &Kernel {
        self.module().kernel(name).expect("the macro found this kernel")
    }

    /// A generic kernel, with the text of each of its `arguments`.
    pub fn instance(&self, name: &'static str, arguments: Vec<String>) -> Result<&'static Kernel> {
        let mut instances = self.instances.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (name, arguments);
        if let Some(kernel) = instances.get(&key) {
            return Ok(kernel);
        }
        let kernel = self.compile(Some((name, &key.1)))?.kernel(name)?.clone();
        Ok(instances.entry(key).or_insert(Box::leak(kernel.into())))
    }

    fn compile(&self, instance: Option<(&str, &[String])>) -> Result<Module> {
        let load = |path: &Path| {
            let found = self
                .files
                .iter()
                .find(|file| Path::new(file.path) == path)
                .ok_or(io::ErrorKind::NotFound)?;
            Ok((
                SourceFile { name: found.name.into(), text: found.text.into() },
                kir::Hygiene(found.contexts),
            ))
        };
        let first = &self.files[0];
        let options = kir::Options {
            hygiene: kir::Hygiene(first.contexts),
            load: &load,
            instance,
            ..kir::Options::default()
        };
        Module::from_text(kir::Module::parse(first.name, first.text, options), Defines::default())
    }
}
