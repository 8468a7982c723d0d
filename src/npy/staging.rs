//! A file that is written in the directory of the one that it will replace.
//!
//! On Linux it has no name until it is whole, so a process that is interrupted or killed leaves
//! nothing behind. Where the system or the file system cannot do that, its name shows what it is.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

#[derive(Debug)]
pub(super) enum Staging {
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(NamedTempFile),
}

impl Staging {
    /// An empty file beside `target`, with the permissions that `target` has or would get.
    pub(super) fn beside(target: &Path) -> io::Result<Staging> {
        let named = || partial(target, |path| File::create_new(path)).map(Staging::Named);
        #[cfg(target_os = "linux")]
        let staging =
            unnamed::create(directory(target)).map(Staging::Unnamed).or_else(|_| named())?;
        #[cfg(not(target_os = "linux"))]
        let staging = named()?;
        if let Ok(existing) = fs::metadata(target) {
            staging.file().set_permissions(existing.permissions())?;
        }
        Ok(staging)
    }

    pub(super) fn file(&self) -> &File {
        match self {
            #[cfg(target_os = "linux")]
            Staging::Unnamed(file) => file,
            Staging::Named(named) => named.as_file(),
        }
    }

    /// Puts it in the place of `target`, in one step.
    pub(super) fn replace(self, target: &Path) -> io::Result<()> {
        let path = match self {
            // A link cannot replace a file, so the contents have a name of their own for an instant.
            #[cfg(target_os = "linux")]
            Staging::Unnamed(file) => {
                partial(target, |path| unnamed::link(&file, path))?.into_temp_path()
            }
            Staging::Named(named) => named.into_temp_path(),
        };
        path.persist(target).map_err(|failure| failure.error)
    }
}

fn directory(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// Has `make` make a file under an unused name beside `target`.
fn partial<F>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    Builder::new().prefix("trilby-").suffix(".partial").make_in(directory(target), make)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    /// A file in `directory` that has no name, and can be given one.
    pub(super) fn create(directory: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(directory, flags, Mode::from(0o666))?);
        std::fs::metadata(handle(&file)).map(|_| file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// The one path to such a file. It is missing where `/proc` is not mounted.
    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}
