//! Whatever happens to a cache's folder, a driver gets back its own bytes or nothing.

use std::fs;

use kernlet::backend::DiskCache;

use crate::driver::{damage, fuzz, pick};

#[test]
fn a_damaged_cache_gives_what_was_saved_or_nothing() {
    let root = tempfile::tempdir().unwrap();
    fuzz("cache", 300, |rng| {
        let folder = tempfile::tempdir_in(&root).unwrap();
        // These join to the same text, so only their lengths tell them apart.
        let places: [(&[u8], &[u8]); 4] = [(b"ab", b"c"), (b"a", b"bc"), (b"abc", b""), (b"ab", b"c\0")];
        let entries = places.map(|(adapter, key)| {
            let data: Vec<u8> = (0..rng.usize(..300) >> rng.u32(..8)).map(|_| rng.u8(..)).collect();
            let cache = DiskCache::new(folder.path(), adapter);
            cache.save(key, &data).unwrap();
            (cache, key, data)
        });
        let mut paths: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let files: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        assert_eq!(files.len(), entries.len());

        let (n, mut found) = (rng.usize(..paths.len()), true);
        for _ in 0..50 {
            let (mut bytes, other) = (files[n].clone(), pick(rng, &files));
            for _ in 0..rng.usize(1..3) {
                let cut = rng.usize(..=bytes.len());
                match rng.u8(..8) {
                    0 => bytes.truncate(cut),
                    1 => bytes.extend(&other[rng.usize(..other.len())..]),
                    2 => bytes[cut..].fill(pick(rng, &[0, 0xff])),
                    3 => bytes = [&bytes[..cut], other.get(cut..).unwrap_or_default()].concat(),
                    4 => bytes.clone_from(&other),
                    _ => damage(rng, &mut bytes),
                }
            }
            fs::write(&paths[n], &bytes).unwrap();
            let loaded = entries.iter().filter_map(|(cache, key, data)| Some((cache.load(key)?, data)));
            let whole = loaded.inspect(|(loaded, data)| assert!(loaded == *data, "foreign bytes")).count();
            found = bytes == files[n];
            assert_eq!(whole, entries.len() - usize::from(!found));
        }
        for (cache, key, data) in &entries {
            cache.save(key, data).unwrap();
            assert_eq!(cache.load(key).as_ref(), Some(data));
        }
        found
    });
}
