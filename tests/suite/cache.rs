//! The disk cache never keeps a device from starting.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kernlet::Grid;

use crate::common::{Target, on_every_backend};
use crate::kernels::{SUCCESSOR, zeros};

on_every_backend!(
    damaged_caches_start_cold_and_are_mended,
    an_unusable_folder_is_no_error,
    a_start_clears_what_a_killed_process_left,
    backends_and_devices_share_a_folder
);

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
    if files.is_empty() && target.is_gpu() {
        return kernlet::testing::skip("program binaries", "the GLES driver gives none");
    }
    let stamps =
        || files.iter().map(|file| fs::metadata(file).unwrap().modified().unwrap()).collect::<Vec<_>>();
    let cold = stamps();
    start(target, folder.path());
    assert_eq!(stamps(), cold, "a warm start wrote to the cache");

    let damages: [fn(&mut Vec<u8>); 6] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| *bytes.last_mut().unwrap() ^= 4,
        // The adapter's identity, then the width of a pointer, and then a file of another program.
        |bytes| bytes[24] ^= 1,
        |bytes| bytes[8] ^= 32 | 64,
        |bytes| bytes.fill(0xff),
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

/// The core's tests kill a process while it saves, and find such a draft.
fn a_start_clears_what_a_killed_process_left(target: &Target) {
    let folder = tempfile::tempdir().unwrap();
    let draft = folder.path().join("dead.cache-draft");
    fs::write(&draft, "KNLcache").unwrap();
    start(target, folder.path());
    // Software keeps no cache, and nor does a GLES driver without program binaries.
    let files = fs::read_dir(&folder).unwrap().count();
    assert!(!draft.exists() || (files == 1 && target.kind != kernlet::BackendKind::Vulkan));
}

fn backends_and_devices_share_a_folder(target: &Target) {
    let folder = tempfile::tempdir().unwrap();
    let listing = || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let stamps = || listing().map(|file| (fs::metadata(&file).unwrap().modified().unwrap(), file));
    let open = |target: Target| target.open_with(|options| options.cache = Some(folder.path().into()));
    let gpus =
        ["vulkan", "gles"].map(Target::named).into_iter().filter(|gpu| target.is_gpu() && gpu.is_present());
    let devices: Vec<_> = gpus.chain([*target]).map(open).collect();
    std::thread::scope(|scope| {
        devices.iter().for_each(|device| _ = scope.spawn(|| device.compile(SUCCESSOR).unwrap()))
    });
    let filled: BTreeSet<_> = stamps().collect();
    start(target, folder.path());
    assert_eq!(stamps().collect::<BTreeSet<_>>(), filled, "the next start was not warm");
}
