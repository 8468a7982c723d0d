//! Replaces a file whole, or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A path that was found writable, so that a long run does not end with nowhere to save.
///
/// New contents are staged beside the file, and take its place in one step. To save several files
/// together, stage them all before committing any.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    /// The regular file to replace, past any links. A pipe or a device is written in place.
    file: Option<PathBuf>,
}

/// New contents that wait beside their [`Destination`]. Dropping them leaves that as it was.
#[derive(Debug)]
#[must_use = "the file only changes by `commit`"]
pub struct Staged<'d> {
    destination: &'d Destination,
    contents: Option<NamedTempFile>,
}

impl Destination {
    /// Checks that `path` can be written, and changes nothing.
    pub fn new(path: impl AsRef<Path>) -> Result<Destination> {
        let path = path.as_ref();
        let file = writable(path).map_err(|error| unwritable(path, error))?;
        Ok(Destination { path: path.into(), file })
    }

    /// The path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether committing to one would undo committing to the other.
    pub fn is_same_file(&self, other: &Destination) -> bool {
        self.file.is_some() && self.file == other.file
    }

    /// Stages what `write` writes.
    pub fn stage(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Staged<'_>> {
        let fill = |file: &File| {
            let mut buffered = BufWriter::new(file);
            write(&mut buffered).and_then(|()| buffered.flush())
        };
        let contents = match &self.file {
            Some(file) => beside(file).and_then(|staged| {
                fill(staged.as_file())?;
                staged.as_file().sync_data()?;
                Ok(Some(staged))
            }),
            None => File::create(&self.path).and_then(|device| fill(&device)).map(|()| None),
        };
        let contents = contents.map_err(|error| unwritable(&self.path, error))?;
        Ok(Staged { destination: self, contents })
    }
}

impl Staged<'_> {
    /// Puts the contents in their destination's place.
    pub fn commit(self) -> Result<()> {
        let Destination { path, file } = self.destination;
        if let (Some(contents), Some(file)) = (self.contents, file) {
            contents.persist(file).map_err(|failure| unwritable(path, failure.error))?;
        }
        Ok(())
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    // The kind alone, as the whole message may name the staged file.
    let plain = error.raw_os_error().map_or(error.kind().to_string(), |_| error.to_string());
    Error::file(path, format!("it cannot be written: {plain}"))
}

fn writable(path: &Path) -> io::Result<Option<PathBuf>> {
    let file = match fs::metadata(path) {
        Ok(found) if !found.is_file() && !found.is_dir() => return Ok(None),
        // Opening is what refuses a directory, and a file that is read-only.
        Ok(_) => OpenOptions::new().write(true).open(path).and_then(|_| path.canonicalize())?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let path = std::path::absolute(path)?;
            let is_directory = path.to_string_lossy().ends_with(std::path::is_separator);
            let parts = path.parent().zip(path.file_name()).filter(|_| !is_directory);
            let (directory, name) = parts.ok_or(error)?;
            directory.canonicalize()?.join(name)
        }
        Err(error) => return Err(error),
    };
    beside(&file)?;
    Ok(Some(file))
}

/// An empty file in the directory of `file`, with the permissions that `file` has or would get.
fn beside(file: &Path) -> io::Result<NamedTempFile> {
    let directory = file.parent().unwrap_or(file);
    let create = |path: &Path| File::create_new(path);
    let staged = tempfile::Builder::new().prefix(".trilby").make_in(directory, create)?;
    if let Ok(existing) = fs::metadata(file) {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    Ok(staged)
}
