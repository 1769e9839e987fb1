//! Writes results so that a failure leaves no file, and never half of one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Writes a file's contents.
pub(crate) type Contents<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>;

/// Refuses outputs of which one would replace another.
pub(crate) fn distinct<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let mut seen = HashSet::new();
    for path in paths {
        ensure!(seen.insert(path), "two outputs go to {}", path.display());
    }
    Ok(())
}

/// Writes each file beside its place, and moves them all in once every one is whole.
pub(crate) fn save(files: &[(&Path, Contents<'_>)]) -> Result<()> {
    let failed = |path: &Path| format!("cannot write {}", path.display());
    let (mut staged, mut streams) = (Vec::new(), Vec::new());
    for (path, contents) in files {
        let mut stage = || -> io::Result<()> {
            // A pipe or a device cannot be replaced, and a folder fails to open.
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                streams.push((path, contents, File::create(path)?));
                return Ok(());
            }
            // A symbolic link keeps pointing where it did.
            let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let create = |name: &Path| File::create_new(name);
            let mut file = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create)?;
            contents(file.as_file_mut())?;
            staged.push((path, target, file));
            Ok(())
        };
        stage().with_context(|| failed(path))?;
    }
    for (path, contents, mut stream) in streams {
        contents(&mut stream).with_context(|| failed(path))?;
    }
    for (path, target, file) in staged {
        file.persist(target).map_err(|failure| failure.error).with_context(|| failed(path))?;
    }
    Ok(())
}

/// Writes to standard output. A reader that has seen enough, like `head`, is no error.
pub(crate) fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}
