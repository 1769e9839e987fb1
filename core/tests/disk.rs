//! The disk cache outlives a killed process, a second process, and a disk that cannot be written.
//!
//! Each test runs again in a child process, which it can limit or kill.
#![cfg(all(unix, feature = "std"))]
#![allow(unsafe_code, reason = "sets a child's user, signals and file size limit")]

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use kernlet_core::backend::DiskCache;

const KEY: &[u8] = b"kernel";
const OLD: [u8; 3000] = [1; 3000];
const NEW: [u8; 5000] = [2; 5000];

fn start(folder: &Path) -> DiskCache {
    DiskCache::new(folder, b"adapter")
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A folder in which `OLD` is saved.
fn warm() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    start(folder.path()).save(KEY, &OLD).unwrap();
    folder
}

/// Runs the calling test again, where [`as_child`] gives it these arguments.
fn spawn(folder: &Path, number: u32) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("CHILD_FOLDER", folder)
        .env("CHILD_NUMBER", number.to_string())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn as_child() -> Option<(PathBuf, u32)> {
    Some((std::env::var_os("CHILD_FOLDER")?.into(), std::env::var("CHILD_NUMBER").ok()?.parse().ok()?))
}

#[track_caller]
fn assert_passes(child: Child) {
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
}

/// From now on a write past `bytes` kills this process, or fails if it is to `survive`.
fn limit_files(bytes: u32, survive: bool) {
    let limit = |to: u32| libc::rlimit { rlim_cur: to.into(), rlim_max: to.into() };
    // SAFETY: the pointers are to temporaries that outlive the calls, and neither disposition runs any code.
    unsafe {
        assert_eq!(libc::setrlimit(libc::RLIMIT_CORE, &limit(0)), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit(bytes)), 0);
        libc::signal(libc::SIGXFSZ, if survive { libc::SIG_IGN } else { libc::SIG_DFL });
    }
}

#[test]
fn a_process_that_is_killed_while_saving_spoils_nothing_and_its_draft_is_cleared() {
    if let Some((folder, bytes)) = as_child() {
        limit_files(bytes, false);
        return start(&folder).save(KEY, &NEW).unwrap();
    }
    let folder = warm();
    for bytes in [0, 10, 40, 2500, 5000] {
        assert_eq!(spawn(folder.path(), bytes).wait().unwrap().signal(), Some(libc::SIGXFSZ));
        // The old file, and this child's draft alone.
        assert_eq!(files(folder.path()).len(), 2);
    }
    let cache = start(folder.path());
    assert_eq!((cache.load(KEY).unwrap(), files(folder.path()).len()), (OLD.into(), 1));
    cache.save(KEY, &NEW).unwrap();
    assert_eq!(cache.load(KEY).unwrap(), NEW);
}

#[test]
fn a_start_leaves_live_drafts_and_other_files_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [draft, other] = ["live.cache-draft", ".tmpOthers"].map(|name| folder.path().join(name));
    let writer = File::create(&draft).unwrap();
    writer.lock().and(fs::write(&other, "")).unwrap();
    start(folder.path());
    assert_eq!(files(folder.path()).len(), 2);
    writer.unlock().unwrap();
    start(folder.path());
    assert_eq!(files(folder.path()), [other]);
}

#[test]
fn processes_that_share_a_folder_always_load_a_whole_file() {
    if let Some((folder, number)) = as_child() {
        let mut saved = 0;
        for _ in 0..200 {
            let cache = start(&folder);
            saved += usize::from(cache.save(KEY, [&OLD[..], &NEW][number as usize % 2]).is_ok());
            let loaded = cache.load(KEY).expect("a file was seen half written");
            assert!(loaded == OLD || loaded == NEW);
        }
        // Another's start can take a draft only in the moment before it is locked.
        return assert!(saved > 100, "{saved}");
    }
    let folder = warm();
    [0, 1, 2].map(|number| spawn(folder.path(), number)).into_iter().for_each(assert_passes);
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn a_write_that_finds_no_room_keeps_the_old_file_and_leaves_no_draft() {
    if let Some((folder, bytes)) = as_child() {
        limit_files(bytes, true);
        let cache = start(&folder);
        assert_eq!(cache.save(KEY, &NEW).unwrap_err().kind(), ErrorKind::FileTooLarge);
        return assert_eq!(cache.load(KEY).unwrap(), OLD);
    }
    let folder = warm();
    for bytes in [0, 40, 5000] {
        assert_passes(spawn(folder.path(), bytes));
        assert_eq!(files(folder.path()).len(), 1);
    }
}

#[test]
fn a_read_only_folder_still_serves_what_it_holds() {
    if let Some((folder, nobody)) = as_child() {
        // SAFETY: neither call takes a pointer. Permissions do not bind root.
        assert!(unsafe { libc::geteuid() != 0 || libc::seteuid(nobody) == 0 });
        let cache = start(&folder);
        for refused in [cache.save(KEY, &NEW), start(&folder.join("new")).save(KEY, &NEW)] {
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::PermissionDenied);
        }
        return assert_eq!(cache.load(KEY).unwrap(), OLD);
    }
    let folder = warm();
    // It is saved with the permissions of any new file, whatever the umask.
    let (saved, draft) = (files(folder.path()).remove(0), folder.path().join("dead.cache-draft"));
    let plain = File::create(draft).unwrap().metadata().unwrap().permissions();
    assert_eq!(fs::metadata(&saved).unwrap().permissions(), plain);
    let allow = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    allow(&saved, 0o444);
    allow(folder.path(), 0o555);
    assert_passes(spawn(folder.path(), 65_534));
    allow(folder.path(), 0o700);
}
