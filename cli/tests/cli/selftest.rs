//! `kernlet selftest`, and what board profiles refuse on a laptop.

use crate::harness::{BACKENDS, Folder, INCREMENT};

#[test]
fn every_backend_passes_the_selftest_and_the_report_names_the_driver() {
    for backend in BACKENDS.iter().chain(&["fixed"]) {
        let report =
            String::from_utf8(Folder::new().succeeds(&format!("selftest --backend {backend}")).stdout);
        let report = report.unwrap();
        let warned = report.contains("Long loops run to their end | **WARNING**: this driver silently ends");
        // Other versions of Mesa may or may not cut loops short.
        assert!(warned || !(report.contains("llvmpipe") && report.contains("Mesa 22.")), "{report}");
        assert!(!warned || report.contains("llvmpipe"), "{report}");
        assert_eq!(report.matches(" | pass |\n").count(), 7 - usize::from(warned), "{report}");
        let verdict = if warned { "6 checks passed, and 1 gave a warning" } else { "All 7 checks passed" };
        for words in [&format!("`{backend}` backend"), "- Driver: ", "- Limits: ", verdict] {
            assert!(report.contains(words), "{words} is not in {report}");
        }
    }
}

#[test]
fn a_check_that_fails_is_reported_and_fails_the_command() {
    let output = Folder::new().command("selftest --backend soft --pool 4096").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        report.contains("tree sum | **FAIL**: the `pool` cannot hold") && report.contains("| pass |"),
        "{report}"
    );
}

#[test]
fn a_microcontrollers_profile_refuses_what_its_memory_and_bindings_would() {
    let bindings: String = (0..9)
        .map(|n| {
            format!("@group(0) @binding({n}) var<{}> v{n}: u32;", ["storage, read_write", "uniform"][n % 2])
        })
        .collect();
    let folder = Folder::new()
        .with("k.wgsl", INCREMENT)
        .with(
            "local.wgsl",
            INCREMENT.replace("if id.x", "var a: array<T, 600>; a[id.x] = 1; data[0] = a[id.y]; if id.x"),
        )
        .with(
            "many.wgsl",
            bindings
                + "@compute @workgroup_size(1) fn main() { v0 = v1 + v2 + v3 + v4 + v5 + v6 + v7 + v8; }",
        );
    let run = |kernel: &str, len: u32, board: &str| {
        format!("run {kernel} --backend fixed --board {board} --new data=f32:{len} --groups 1")
    };
    folder.succeeds(&run("k.wgsl", 2048, "microbit"));
    folder.fails(&run("k.wgsl", 2049, "microbit"), 1, &["`pool` cannot hold", "8192 are free"]);
    folder.succeeds(&run("local.wgsl", 4, "riscv-virt"));
    folder.fails(&run("local.wgsl", 4, "microbit"), 1, &["scratch", "2048", "microbit"]);
    folder.fails("compile many.wgsl --board mps2-an386 -o out", 1, &["9 bindings", "allows 8"]);
}
