//! `--timeout` stops work in software too.

use std::fs::File;

use crate::harness::{Folder, INCREMENT};

/// With no budget of steps to speak of, only the timeout can end these.
const RUN: &str = "k.wgsl --timeout 1 --max-steps 1000000000000000 --new data=f32:4096 --out data=out.npy";

fn endless() -> Folder {
    Folder::new().with("k.wgsl", INCREMENT.replace("if id.x <", "while id.x <"))
}

#[test]
fn an_endless_kernel_is_stopped() {
    for command in ["run --backend soft", "run --backend fixed", "check"] {
        endless().fails(&format!("{command} {RUN}"), 1, &["timed out", "1s", "`--timeout`"]);
    }
}

#[test]
fn the_debugger_is_stopped_and_its_trace_ends_with_a_whole_line() {
    let folder = endless().with("script", "run\n");
    let mut command = folder.command(&format!("debug {RUN} --trace trace.jsonl --invocation 0"));
    let output = command.stdin(File::open(folder.path("script")).unwrap()).output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("timed out"));
    assert!(folder.read("trace.jsonl").ends_with(b"}\n"));
}

#[test]
fn work_that_ends_in_time_is_saved() {
    let folder = endless().with("k.wgsl", INCREMENT);
    folder.succeeds(&format!("run --backend soft {}", RUN.replace("timeout 1", "timeout 60")));
    assert_eq!(folder.array::<f32>("out.npy").1, [1.0; 4096]);
}
