//! Finds where a path leads, so that no output destroys an input or another output.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Where an output goes.
pub(super) struct Place {
    /// The end of any symbolic links, in a folder that exists.
    pub path: PathBuf,
    /// What is there already.
    pub found: Option<Metadata>,
    /// Whether it is one of the process's open descriptors, as `/dev/stdout` is.
    is_descriptor: bool,
}

impl Place {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        // This also refuses a loop of links, so the walk below ends.
        let found = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let (mut path, descriptors) = (path.to_owned(), Path::new("/dev/fd").canonicalize().ok());
        loop {
            // `file_name` passes over a final `/` or `/.`, which make the path a folder's.
            let ends_path = |name: &&std::ffi::OsStr| {
                path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes())
            };
            let name =
                path.file_name().filter(ends_path).filter(|_| !found.as_ref().is_some_and(Metadata::is_dir));
            let name =
                name.ok_or_else(|| io::Error::new(ErrorKind::IsADirectory, "it names a folder, not a file"))?;
            let folder = Path::new(".").join(path.parent().unwrap_or(&path)).canonicalize()?;
            let (is_descriptor, next) = (descriptors.as_ref() == Some(&folder), folder.join(name));
            match next.read_link() {
                Ok(target) if !is_descriptor => path = folder.join(target),
                _ => return Ok(Self { path: next, found, is_descriptor }),
            }
        }
    }

    /// Opens a descriptor, a pipe or a device, which is added to and cannot be replaced. A plain file gives `None`.
    pub(super) fn open_stream(&self) -> io::Result<Option<File>> {
        // A copy of the descriptor shares its position with the shell's, which opening the path again would not.
        let stream = match self.path.file_name().and_then(|name| name.to_str()).filter(|_| self.is_descriptor)
        {
            #[cfg(unix)]
            Some("1") => io::stdout().as_fd().try_clone_to_owned()?.into(),
            #[cfg(unix)]
            Some("2") => io::stderr().as_fd().try_clone_to_owned()?.into(),
            None if self.is_file() => return Ok(None),
            _ => File::options().append(true).open(&self.path)?,
        };
        Ok(Some(stream))
    }

    fn is_file(&self) -> bool {
        self.found.as_ref().is_none_or(Metadata::is_file)
    }

    fn holds(&self, file: &Path) -> bool {
        // Comparing opens both, and opening a pipe would wait.
        file.is_file() && same_file::is_same_file(&self.path, file).is_ok_and(|is_same| is_same)
    }
}

/// Refuses outputs that cannot be files, that would replace one another, or that would destroy one of `inputs`.
pub(crate) fn check(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    let mut taken: Vec<(&Path, Place)> = Vec::new();
    for &path in outputs {
        let place = Place::of(path).with_context(|| super::cannot_write(path))?;
        if !place.is_file() {
            continue;
        }
        if let Some(input) = inputs.iter().find(|input| place.holds(input)) {
            bail!("writing {} would destroy the input {}", path.display(), input.display());
        }
        let is_same = |other: &Place| other.path == place.path || place.holds(&other.path);
        match taken.iter().find(|(_, other)| is_same(other)) {
            Some((other, _)) if other.as_os_str() == path => bail!("two outputs go to {}", path.display()),
            Some((other, _)) => {
                bail!("two outputs go to {}, which {} also names", other.display(), path.display())
            }
            None => taken.push((path, place)),
        }
    }
    Ok(())
}
