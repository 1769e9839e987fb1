//! Program binaries on disk.

use std::fs;

use super::*;

/// Opens a device, runs a kernel, and says how many shaders the driver had to compile.
fn compiles(options: &Options) -> usize {
    let before = spy::count("glCompileShader");
    let device = open(options);
    frame(&device, adder(&device), 1);
    spy::count("glCompileShader") - before
}

#[test]
fn a_warm_start_compiles_nothing_and_any_doubt_starts_cold() {
    need_driver!();
    let folder = tempfile::tempdir().unwrap();
    let options = options_with(|gpu| gpu.cache = Some(folder.path().into()));
    let cold = compiles(&options);
    let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    if files.is_empty() {
        return skip("the driver has no program binary format");
    }
    assert_eq!((files.len(), compiles(&options)), (cold, 0));

    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(bytes.len() - 1), |bytes| *bytes.last_mut().unwrap() ^= 1];
    for damage in damages {
        for file in &files {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert_eq!([compiles(&options), compiles(&options)], [cold, 0]);
    }
    fs::copy(&files[0], &files[1]).unwrap();
    assert_eq!(compiles(&options), 1);
    spy::script(|script| script.ignores_binaries = true);
    assert_eq!(compiles(&options), cold);
}

#[test]
fn a_cache_that_cannot_be_written_does_no_harm() {
    need_driver!();
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(compiles(&options_with(|gpu| gpu.cache = Some(file.path().join("cache")))) > 0);
}
