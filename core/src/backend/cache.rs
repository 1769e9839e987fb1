//! Keeps a driver's compiled code on disk, and never hands back bytes that are in doubt.
//!
//! Drivers parse such data with no checksum, and some miss a changed driver or pointer width. So a file
//! holds its length, a checksum and the whole of its key, and is replaced only by renaming.
//!
//! A draft is locked while it is written. The system drops a dead process's locks, so that tells an abandoned
//! draft from a live one without a clock, which many boards lack.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::vec::Vec;

use crate::checksum::checksum;

const MAGIC: [u8; 8] = *b"KNLcache";
/// No driver's cache comes near this, so a larger file is not read into memory.
const MAX_FILE: u64 = 1 << 30;
/// How the name of a file that is being written ends.
const DRAFT: &str = ".cache-draft";

/// A folder of cached driver data for one adapter.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
    adapter: Vec<u8>,
}

impl DiskCache {
    /// A cache in `folder`. `adapter` identifies the backend, vendor, device and driver build.
    ///
    /// It deletes the drafts of processes that died while they were saving.
    pub fn new(folder: &Path, adapter: &[u8]) -> Self {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.to_string_lossy().ends_with(DRAFT) && path.is_file()) {
            if File::open(&path).is_ok_and(|draft| draft.try_lock().is_ok()) {
                _ = fs::remove_file(path);
            }
        }
        Self { folder: folder.to_path_buf(), adapter: adapter.to_vec() }
    }

    /// What was saved under `key`, or `None` if it is absent, damaged or from anything else.
    pub fn load(&self, key: &[u8]) -> Option<Vec<u8>> {
        let (path, prefix) = self.locate(key);
        let mut bytes = Vec::new();
        File::open(&path).ok()?.take(MAX_FILE).read_to_end(&mut bytes).ok()?;
        let data = unwrap(&bytes, &prefix);
        if data.is_none() {
            crate::logging::warning!("a cache file is damaged or foreign, and is ignored");
        }
        data.map(<[u8]>::to_vec)
    }

    /// Saves `data` under `key`. If this fails or the process dies, what was there stays whole.
    pub fn save(&self, key: &[u8], data: &[u8]) -> io::Result<()> {
        let (path, prefix) = self.locate(key);
        fs::create_dir_all(&self.folder)?;
        // It gets the usual permissions, so that a cache which one user fills can serve another.
        let mut file =
            tempfile::Builder::new().suffix(DRAFT).make_in(&self.folder, |path| File::create_new(path))?;
        // Without the lock, the worst is that another process's start deletes the draft and this save fails.
        _ = file.as_file().try_lock();
        file.write_all(&[&prefix[..], &seal(&prefix, data), data].concat())?;
        file.persist(path)?;
        Ok(())
    }

    /// The file for `key`, and the bytes that it must start with.
    fn locate(&self, key: &[u8]) -> (PathBuf, Vec<u8>) {
        let sizes = [usize::BITS, self.adapter.len() as u32, key.len() as u32].map(u32::to_le_bytes);
        let prefix = [&MAGIC[..], sizes.as_flattened(), &self.adapter, key].concat();
        let name = std::format!("{:08x}-{:08x}.cache", checksum(&self.adapter), checksum(&prefix));
        (self.folder.join(name), prefix)
    }
}

/// The length and checksum that stand before the data. They fit no other key, should two files be spliced.
fn seal(prefix: &[u8], data: &[u8]) -> [u8; 8] {
    ((data.len() as u64) << 32 | u64::from(checksum(prefix) ^ checksum(data))).to_le_bytes()
}

fn unwrap<'a>(file: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (stored, data) = file.strip_prefix(prefix)?.split_first_chunk()?;
    (*stored == seal(prefix, data)).then_some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_truncation_and_flipped_bit_starts_cold() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(&folder.path().join("new"), b"adapter");
        assert_eq!(cache.load(b"key"), None);
        cache.save(b"key", b"driver data").unwrap();
        assert_eq!(cache.load(b"key").unwrap(), b"driver data");
        let (path, _) = cache.locate(b"key");
        let good = fs::read(&path).unwrap();
        for at in 0..good.len() {
            fs::write(&path, &good[..at]).unwrap();
            assert_eq!(cache.load(b"key"), None);
            let mut flipped = good.clone();
            flipped[at] ^= 1 << (at % 8);
            fs::write(&path, flipped).unwrap();
            assert_eq!(cache.load(b"key"), None);
        }
    }

    #[test]
    fn another_adapters_file_starts_cold_even_under_our_name() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = [b"driver 1", b"driver 2"].map(|id| DiskCache::new(folder.path(), id));
        theirs.save(b"", b"data").unwrap();
        fs::copy(theirs.locate(b"").0, ours.locate(b"").0).unwrap();
        assert_eq!(ours.load(b""), None);
        assert_eq!(theirs.load(b"").unwrap(), b"data");
    }
}
