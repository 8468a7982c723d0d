//! The file that a command compiles, and the kernel that it picks.

use std::path::{Path, PathBuf};

use clap::Args;
use trilby::{Kernel, Module, Source};

use crate::failure::{Outcome, quoted, unknown};

#[derive(Args)]
pub(crate) struct SourceFile {
    /// The .kir file
    #[arg(required = true, index = 1)]
    file: Option<PathBuf>,
    /// Override a `const` or a `type` of the file, or give a kernel's generic parameter
    #[arg(long, short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    define: Vec<(String, String)>,
}

impl SourceFile {
    /// The file, which only `dump --list-passes` may lack.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Every kernel, through every pass. There is at least one.
    pub(crate) fn compile(&self) -> Outcome<Module> {
        let file = self.file.clone().unwrap_or_default();
        let define = |source: Source, (name, value): &(String, String)| source.define(name, value);
        let module = self.define.iter().fold(Source::read(&file)?, define).compile()?;
        if module.kernels().is_empty() {
            module.unbound_kernels().next().map(|name| module.kernel(name)).transpose()?;
            return Err(format!("{} has no `#[kernel]` function", file.display()).into());
        }
        Ok(module)
    }
}

/// The kernel called `name`, or the only one.
pub(crate) fn choose<'m>(module: &'m Module, name: Option<&str>) -> Outcome<&'m Kernel> {
    let names: Vec<&str> = module
        .kernels()
        .iter()
        .map(|kernel| kernel.name())
        .chain(module.unbound_kernels())
        .collect();
    let message = match (name, &names[..]) {
        (None, [only]) => return Ok(module.kernel(only)?),
        (Some(name), _) if names.contains(&name) => return Ok(module.kernel(name)?),
        (Some(name), _) => unknown("kernel", name, &names),
        (None, _) => {
            format!("the file has several kernels: give --kernel with one of {}", quoted(&names))
        }
    };
    Err(message.into())
}

/// Splits `NAME=VALUE`.
pub(crate) fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value)) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => {
            Ok((name.into(), value.into()))
        }
        _ => Err("expected a name, `=` and a value, with no space between them".into()),
    }
}
