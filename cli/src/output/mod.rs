//! Writes results so that a failure leaves no file, and never half of one.

mod drafts;
mod place;
#[cfg(unix)]
mod signals;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use self::drafts::Drafts;
use self::place::Place;
pub(crate) use self::place::check;

/// Writes a file's contents.
pub(crate) type Contents<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>;

/// Writes each file beside its place, and moves them all in once every one is whole.
pub(crate) fn save(files: &[(&Path, Contents<'_>)]) -> Result<()> {
    let (drafts, mut streams) = (Drafts::new()?, Vec::new());
    for (path, contents) in files {
        let mut stage = || {
            let place = Place::of(path)?;
            match place.open_stream()? {
                Some(stream) => streams.push((path, contents, stream)),
                None => contents(&mut drafts.create(&place)?)?,
            }
            io::Result::Ok(())
        };
        stage().with_context(|| cannot_write(path))?;
    }
    for (path, contents, mut stream) in streams {
        contents(&mut stream).with_context(|| cannot_write(path))?;
    }
    drafts.persist()
}

/// Opens a file that is written as the command goes, and stays if that fails.
pub(crate) fn create(path: &Path) -> Result<File> {
    let open = || Place::of(path)?.open_stream()?.map_or_else(|| File::create(path), Ok);
    open().with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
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

/// Keeps a file's text from steering the terminal.
pub(crate) fn inert(text: &str) -> String {
    text.trim_end().replace(char::is_control, " ")
}
