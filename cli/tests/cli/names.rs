//! Names and lines from a kernel stay inert in all that is printed. `tests/native` compiles the Rust.

use kernlet::compiler::{FormKind, Options, compile};
use serde_json::{Deserializer, Value};

use crate::harness::Folder;
use crate::{hostile, tools};

const DATA: &str = "k.spv --backend soft --new 0=u32:4 --new 1=u32:20 --out 0=out.npy";

#[track_caller]
fn assert_inert(bytes: &[u8]) {
    let text = str::from_utf8(bytes).unwrap();
    let steers = |c: char| c != '\n' && c.is_control() || "\u{202e}\u{2066}\u{2028}".contains(c);
    assert!(!text.contains(steers) && !text.contains("\n#error"), "{text:?}");
}

#[test]
fn no_name_escapes_into_glsl_rust_json_or_a_message() {
    let plain = compile(hostile::WGSL, &Options::new().forms(&[FormKind::Spirv])).unwrap();
    for turn in hostile::TURNS {
        let folder =
            Folder::new().with("k.spv", hostile::named(plain.form(FormKind::Spirv).unwrap().bytes, turn));
        let [glsl, rust] =
            ["glsl", "rust"].map(|form| folder.succeeds(&format!("compile k.spv --emit {form}")).stdout);
        for code in [&glsl, &rust] {
            assert!(code.is_ascii());
            assert_inert(code);
        }
        if turn % 4 == 0 {
            tools::run("glslangValidator", &[], "kernel.comp", &glsl).transpose().unwrap();
        }

        folder.succeeds(&format!("run {DATA} --trace t.jsonl"));
        assert_eq!(folder.array::<u32>("out.npy").1, [1, 2, 3, 4]);
        let trace = folder.read("t.jsonl");
        let steps: Vec<Value> = Deserializer::from_slice(&trace).into_iter().map(Result::unwrap).collect();
        assert_eq!(steps.len(), trace.iter().filter(|&&byte| byte == b'\n').count());
        assert!(steps.iter().all(|step| step.as_object().unwrap().len() == 8));

        let checked = folder.command(&format!("check {DATA} --json")).output().unwrap();
        [&trace, &checked.stdout].into_iter().for_each(|json| assert_inert(json));
        let report: Value = serde_json::from_slice(&checked.stdout).unwrap();
        assert_eq!(report["findings"][0]["kernel"], steps[0]["kernel"]);
        for line in
            [&*format!("check {DATA}"), "run k.spv --backend soft --groups 1", "compile k.spv --entry other"]
        {
            let refused = folder.command(line).output().unwrap();
            assert_eq!(refused.status.code(), Some(1), "{line}");
            assert_inert(&refused.stderr);
        }
    }
}
