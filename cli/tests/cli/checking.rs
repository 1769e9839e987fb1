//! The flags, exit statuses and files of `check`, `debug` and `--trace`.

use serde_json::Value;

use crate::guide::converse;
use crate::harness::{Folder, INCREMENT};

const DATA: &str = "k.wgsl --new data=f32:8 --out data=out.npy";

fn with_body(body: &str) -> Folder {
    Folder::new().with("k.wgsl", INCREMENT.replace("data[id.x] += T(1);", body))
}

#[test]
fn errors_fail_a_check_and_warnings_only_if_they_are_denied() {
    let racy = with_body("data[0] += 1;");
    racy.fails(&format!("check {DATA}"), 1, &["error: data race on `data` in kernel `main`", "k.wgsl:4"]);
    let output = racy.command(&format!("check {DATA} --json")).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), report["findings"][0]["accesses"][1]["kind"].as_str()),
        (Some(1), Some("write"))
    );

    let infinite = with_body("data[id.x] = 1 / data[id.x];");
    infinite.fails(&format!("check {DATA} --deny-warnings"), 1, &["warning: FDiv(1.0, 0.0) makes infinity"]);
    infinite.succeeds(&format!("check {DATA}"));
    assert_eq!(infinite.array::<f32>("out.npy").1, [f32::INFINITY; 8]);

    let endless = with_body("while data[id.x + 8] == 0 {}");
    endless.fails(&format!("check {DATA} --max-steps 500"), 1, &["out of bounds", "budget of 500 steps"]);
}

#[test]
fn a_check_runs_in_software_and_takes_packages() {
    let folder = with_body("data[id.x + 1] = 1;");
    folder.fails(&format!("check {DATA} --backend vulkan"), 1, &["soft or fixed"]);
    let output = folder.command(&format!("check {DATA}")).env("KERNLET_BACKEND", "gles").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("index 8 is out of bounds for length 8"));
    for (flag, words) in [("--debug", "│     if id.x <"), ("", "no debug data")] {
        folder.succeeds(&format!("compile k.wgsl -o k.knl {flag}"));
        folder.fails("check k.knl --new data=f32:8 --groups 2", 1, &["out of bounds", words]);
    }
}

#[test]
fn a_script_goes_on_after_a_mistake_and_outputs_need_the_end() {
    let folder = with_body("data[id.x] += 1;");
    let script = "# a comment\r\nfly\nb 4 if\nb k.wgsl:4\nr\np nothing\np/x id.x + 250\nsi 2\nl\ni locals\n";
    let (status, output) = converse(&folder, &format!("debug {DATA} --invocation 5"), script);
    let words = [
        "no command `fly`",
        "Breakpoint 1, main at k.wgsl:4, invocation (5, 0, 0) in workgroup (1, 0, 0)",
        "no variable `nothing`",
        "$1 = 0xff",
        "4   >     if id.x",
        "id = {5, 0, 0}",
    ];
    assert!(status == 0 && words.iter().all(|word| output.contains(word)), "{output}");
    assert_eq!(folder.files("."), ["k.wgsl"]);
    // A second run starts from the data as it was given.
    assert_eq!(converse(&folder, &format!("debug {DATA}"), "run\nb 4\nrun\ndelete\nrun\n").0, 0);
    assert_eq!(folder.array::<f32>("out.npy").1, [1.0; 8]);
    assert_eq!(converse(&with_body("loop {}"), &format!("debug {DATA} --max-steps 99"), "run").0, 1);
}

#[test]
fn a_trace_has_every_invocation_unless_some_are_picked() {
    let folder = with_body("data[id.x] = f32(id.x) / data[id.x];");
    let stores = |flags: &str| {
        folder.succeeds(&format!("run {DATA} --trace t.jsonl {flags}"));
        let steps = serde_json::Deserializer::from_slice(&folder.read("t.jsonl"))
            .into_iter()
            .collect::<Result<Vec<Value>, _>>();
        let stores =
            steps.unwrap().into_iter().filter(|step| step["operation"] == "Store" && step["line"] == 4);
        stores.map(|step| format!("{} {}", step["variable"], step["result"])).collect::<Vec<_>>()
    };
    assert_eq!(stores("").len(), 8);
    assert_eq!(stores("--invocation 6,0,0 --invocation 0"), [r#""data[0]" "NaN""#, r#""data[6]" "inf""#]);
    folder.fails(&format!("run {DATA} --trace missing/t.jsonl"), 1, &["cannot write missing/t.jsonl"]);
    folder.fails(&format!("run {DATA} --trace t.jsonl --invocation 1,2,3,4"), 2, &["at most three axes"]);
}
