//! The disk cache never keeps a device from starting.

use std::fs;
use std::path::Path;

use kernlet::Grid;

use crate::common::{Target, on_every_backend};
use crate::kernels::{SUCCESSOR, zeros};

on_every_backend!(damaged_caches_start_cold_and_are_mended, an_unusable_folder_is_no_error);

fn start(target: &Target, folder: &Path) {
    let device = target.open_with(|options| options.cache = Some(folder.to_owned()));
    let x = zeros(&device, 1);
    device.run(device.compile(SUCCESSOR).unwrap(), (x.in_place(), x), Grid::cover(1)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [1]);
}

fn damaged_caches_start_cold_and_are_mended(target: &Target) {
    let folder = tempfile::tempdir().unwrap();
    start(target, folder.path());
    let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty() || target.kind != kernlet::BackendKind::Vulkan);
    let stamps =
        || files.iter().map(|file| fs::metadata(file).unwrap().modified().unwrap()).collect::<Vec<_>>();
    let cold = stamps();
    start(target, folder.path());
    assert_eq!(stamps(), cold, "a warm start wrote to the cache");

    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| *bytes.last_mut().unwrap() ^= 4,
        |bytes| bytes[24] ^= 1,
    ];
    for damage in damages {
        let damaged = files.iter().map(|file| {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, &bytes).unwrap();
            bytes
        });
        let damaged: Vec<_> = damaged.collect();
        start(target, folder.path());
        assert!(files.iter().zip(damaged).all(|(file, bytes)| fs::read(file).unwrap() != bytes));
    }
}

fn an_unusable_folder_is_no_error(target: &Target) {
    let file = tempfile::NamedTempFile::new().unwrap();
    start(target, &file.path().join("cache"));
}
