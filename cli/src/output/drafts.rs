//! The files that outputs are written to before they are moved into place. On Unix, a signal that ends the command removes them.

use std::fs::{File, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use super::place::Place;

/// Each draft, and where it is to go.
type List = Mutex<Vec<(TempPath, PathBuf)>>;

/// Removes the drafts that are left when it is dropped.
pub(super) struct Drafts(Arc<List>);

impl Drafts {
    pub(super) fn new() -> io::Result<Self> {
        let list = Arc::<List>::default();
        #[cfg(unix)]
        super::signals::before_a_fatal_one({
            let list = Arc::clone(&list);
            move |end| {
                // The lock is held to the end, so that no draft is made or moved meanwhile.
                let mut list = lock(&list);
                list.clear();
                end();
            }
        })?;
        Ok(Self(list))
    }

    /// Makes one beside `place`, with the mode and, if allowed, the owner of the file that it will replace.
    pub(super) fn create(&self, place: &Place) -> io::Result<File> {
        let mut list = lock(&self.0);
        let mut options = File::options();
        #[cfg(unix)]
        options.mode(place.found.as_ref().map_or(0o666, |_| 0o600));
        let create = |name: &Path| options.write(true).create_new(true).open(name);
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
    #[cfg(unix)]
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    _ = file.set_permissions(old.permissions());
}

fn lock(list: &List) -> MutexGuard<'_, Vec<(TempPath, PathBuf)>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}
