//! Replaces a file whole, or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::staging::Staging;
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
    contents: Option<Staging>,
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
        other.file.as_ref().is_some_and(|file| self.is_at(file))
    }

    /// Whether `path` leads to its file, however it is spelled and through whatever links.
    fn is_at(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        // Telling files apart opens them, and to open a pipe would wait for its writer.
        let is_same = |file| path.is_file() && same_file::is_same_file(file, path).unwrap_or(false);
        self.file.as_ref().is_some_and(|file| file == path || is_same(file))
    }

    /// Refuses `outputs` of which one would replace another, or any of the files in `inputs`.
    pub fn keep_apart<'d>(
        outputs: impl IntoIterator<Item = &'d Destination>,
        inputs: &[&Path],
    ) -> Result<()> {
        let mut earlier: Vec<&Destination> = Vec::new();
        for output in outputs {
            if let Some(input) = inputs.iter().find(|input| output.is_at(input)) {
                let reason = format!("saving to it would replace the input {}", input.display());
                return Err(Error::file(&output.path, reason));
            }
            if earlier.iter().any(|other| other.is_same_file(output)) {
                return Err(Error::file(&output.path, "it is named for two outputs"));
            }
            earlier.push(output);
        }
        Ok(())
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
            Some(file) => Staging::beside(file).and_then(|staged| {
                fill(staged.file())?;
                staged.file().sync_data()?;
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
            contents.replace(file).map_err(|error| unwritable(path, error))?;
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
            // A link to a file that is yet to be made. A cycle of links gives another error.
            if let (Ok(target), Some(directory)) = (fs::read_link(&path), path.parent()) {
                return writable(&directory.join(target));
            }
            let is_directory = path.to_string_lossy().ends_with(std::path::is_separator);
            let parts = path.parent().zip(path.file_name()).filter(|_| !is_directory);
            let (directory, name) = parts.ok_or(error)?;
            directory.canonicalize()?.join(name)
        }
        Err(error) => return Err(error),
    };
    Staging::beside(&file)?;
    Ok(Some(file))
}
