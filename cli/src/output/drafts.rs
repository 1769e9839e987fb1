//! The files that outputs are written to before they are moved into place. A signal that ends the command removes them.
#![allow(unsafe_code, reason = "only a system call tells whether a signal is ignored")]

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tempfile::TempPath;

use super::place::Place;

/// Each draft, and where it is to go.
type List = Mutex<Vec<(TempPath, PathBuf)>>;

/// Removes the drafts that are left when it is dropped.
pub(super) struct Drafts(Arc<List>);

impl Drafts {
    pub(super) fn new() -> io::Result<Self> {
        let list = Arc::<List>::default();
        let fatal =
            [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal));
        let (mut signals, watched) = (Signals::new(fatal)?, Arc::clone(&list));
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                // The lock is held to the end, so that no draft is made or moved meanwhile.
                let mut list = lock(&watched);
                list.clear();
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        })?;
        Ok(Self(list))
    }

    /// Makes one beside `place`, with the mode and, if allowed, the owner of the file that it will replace.
    pub(super) fn create(&self, place: &Place) -> io::Result<File> {
        let mut list = lock(&self.0);
        let mode = place.found.as_ref().map_or(0o666, |_| 0o600);
        let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let folder = place.path.parent().unwrap_or(&place.path);
        let (file, draft) = tempfile::Builder::new().make_in(folder, create)?.into_parts();
        list.push((draft, place.path.clone()));
        if let Some(old) = &place.found {
            inherit(&file, old);
        }
        Ok(file)
    }

    /// Moves them all into place, with no signal between two of them.
    pub(super) fn persist(self) -> anyhow::Result<()> {
        lock(&self.0).drain(..).try_for_each(|(draft, path)| {
            draft
                .persist(&path)
                .map_err(|failure| anyhow::Error::new(failure.error).context(super::cannot_write(&path)))
        })
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        lock(&self.0).clear();
    }
}

/// Only root may give a file away, and some file systems have no modes, so a refusal is no error.
fn inherit(file: &File, old: &Metadata) {
    _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    _ = file.set_permissions(old.permissions());
}

fn lock(list: &List) -> MutexGuard<'_, Vec<(TempPath, PathBuf)>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the command was started with the signal ignored, as `nohup` does it.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
