//! Writes the dumps of every kernel that a program compiles, if `TRILBY_DUMP` names a folder.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

use crate::Kernel;

/// A dump that cannot be written is no reason to stop the program, so it gets a warning.
pub(crate) fn dump_if_asked(kernel: &Kernel) {
    let Some(root) = std::env::var_os("TRILBY_DUMP").filter(|root| !root.is_empty()) else {
        return;
    };
    if let Err(cause) = write(kernel, root.as_ref()) {
        eprintln!("warning: TRILBY_DUMP: cannot write to `{}`: {cause}", root.display());
    }
}

fn write(kernel: &Kernel, root: &Path) -> io::Result<()> {
    let dumps = kernel.dumps();
    // Kernels of one name, from other files or with other definitions, get folders of their own.
    let mut hasher = DefaultHasher::new();
    (&kernel.compiled().source().file, &dumps[0].listing.lines).hash(&mut hasher);
    let folder = root.join(format!("{}-{:08x}", kernel.name(), hasher.finish() as u32));
    fs::create_dir_all(&folder)?;
    for (number, dump) in dumps.iter().enumerate() {
        let name = dump.pass.map_or("source", |pass| pass.name);
        fs::write(folder.join(format!("{number:02}-{name}.kir")), dump.to_string())?;
    }
    fs::write(folder.join("explain.txt"), kernel.explain().to_string())?;
    fs::write(folder.join("index.html"), kernel.html())
}
