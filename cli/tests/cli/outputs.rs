//! No output destroys an input, another output, or what is round it.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::harness::{Folder, npy};

const TWO: &str = "@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
@compute @workgroup_size(1) fn main() { a[0] += 1; b[0] = 7; }";

const DATA: &str = "k.wgsl --backend soft --groups 1 --in a=in.npy --new b=f32:1";

fn folder() -> Folder {
    Folder::new().with("k.wgsl", TWO).with("in.npy", npy("<f4", &[1f32]))
}

#[test]
fn two_names_for_one_file_are_refused() {
    let folder = folder().with("old.npy", "old");
    symlink(".", folder.path("here")).and(symlink("x.npy", folder.path("dangling"))).unwrap();
    std::fs::hard_link(folder.path("old.npy"), folder.path("twin.npy")).unwrap();
    for second in ["--out b=./x.npy", "--out b=here/x.npy", "--out b=dangling", "--trace x.npy"] {
        folder.fails(&format!("run {DATA} --out a=x.npy {second}"), 1, &["two outputs go to x.npy"]);
    }
    folder.fails(&format!("run {DATA} --out a=old.npy --out b=twin.npy"), 1, &["old.npy", "twin.npy"]);
    folder.succeeds(&format!("run {DATA} --out a=/dev/null --out b=dangling"));
    assert_eq!(folder.array::<f32>("x.npy").1, [7.0]);
}

#[test]
fn one_impossible_output_stops_them_all() {
    let folder = folder();
    for path in ["missing/", "missing/.", "missing/x.npy", "in.npy/", "in.npy/x.npy", "..", &"x".repeat(300)]
    {
        folder.fails(&format!("run {DATA} --out a=x.npy --out b={path}"), 1, &["cannot write", path]);
    }
}

#[test]
fn only_an_array_may_replace_an_input() {
    let folder = folder();
    symlink("k.wgsl", folder.path("link")).unwrap();
    std::fs::hard_link(folder.path("in.npy"), folder.path("twin")).unwrap();
    for target in ["k.wgsl", "./k.wgsl", "link"] {
        folder.fails(&format!("compile k.wgsl -o {target}"), 1, &["destroy the input k.wgsl"]);
    }
    for command in ["run", "check", "debug"] {
        for flag in ["--out a=link", "--trace k.wgsl", "--trace in.npy", "--trace twin"] {
            folder.fails(&format!("{command} {DATA} {flag}"), 1, &["destroy the input"]);
        }
    }
    assert_eq!(folder.read("k.wgsl"), TWO.as_bytes());
    folder.succeeds(&format!("run {DATA} --out a=in.npy"));
    assert_eq!(folder.array::<f32>("in.npy").1, [2.0]);
    folder.succeeds(&format!("run {DATA} --out b=in.npy"));
    assert_eq!(folder.array::<f32>("in.npy").1, [7.0]);
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    for mode in [0o600, 0o666, 0o751] {
        let folder = folder().with("x.npy", "old");
        std::fs::set_permissions(folder.path("x.npy"), Permissions::from_mode(mode)).unwrap();
        folder.succeeds(&format!("run {DATA} --out b=x.npy"));
        assert_eq!(folder.array::<f32>("x.npy").1, [7.0]);
        assert_eq!(folder.path("x.npy").metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn standard_output_is_added_to_under_any_name() {
    let folder = folder();
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for line in ["compile k.wgsl --emit glsl -o", &format!("run {DATA} --trace")] {
        folder.succeeds(&format!("{line} plain"));
        for name in ["/dev/stdout", "/dev/fd/1", "link"] {
            let mut log = File::create(folder.path("log")).unwrap();
            log.write_all(b"before").unwrap();
            let status = folder.command(&format!("{line} {name}")).stdout(log.try_clone().unwrap()).status();
            assert!(status.unwrap().success());
            log.write_all(b"after").unwrap();
            assert!(
                folder.read("log") == [b"before", &folder.read("plain")[..], b"after"].concat(),
                "{line} {name}"
            );
        }
    }
}

#[test]
fn a_signal_leaves_no_draft() {
    let folder = folder();
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let before = folder.files(".");
    // A test may be started with the interrupt ignored, as in the background of a script, and `env` undoes that.
    for (name, signal) in [("INT", 2), ("TERM", 15)] {
        let line = folder.command(&format!("run {DATA} --out a=x.npy --out b=pipe"));
        let mut command = Command::new("env");
        command
            .arg("--default-signal")
            .arg(line.get_program())
            .args(line.get_args())
            .current_dir(folder.path("."));
        // With no reader on the pipe, it waits there with the first output's draft written.
        let (mut child, start) = (command.spawn().unwrap(), Instant::now());
        while folder.files(".") == before && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let drafted = folder.files(".") != before;
        Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id())).status().unwrap();
        assert_eq!((child.wait().unwrap().signal(), drafted), (Some(signal), true));
        assert_eq!(folder.files("."), before);
    }
}
