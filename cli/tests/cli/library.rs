//! What `kernlet library` refuses before it builds. `bindings/c/firmware/check` builds and runs libraries.

use crate::harness::{Folder, INCREMENT};

#[test]
fn mistakes_are_named_and_leave_no_file() {
    let folder = Folder::new().with("add.wgsl", INCREMENT).with("2x.wgsl", INCREMENT).with("m.tflite", "no");
    for (line, words) in [
        ("2x.wgsl", "`2x` is no C identifier"),
        ("add.wgsl --source .", "no checkout of Kernlet"),
        ("add.wgsl --reuse-input", "are for models"),
        ("m.tflite --entry main", "are for kernels"),
        ("m.tflite", "TFL3"),
    ] {
        folder.fails(&format!("library {line} --target thumbv6m-none-eabi"), 1, &[words]);
    }
    folder.fails("library add.wgsl --target aarch64-unknown-linux-gnu", 1, &["use the C library"]);
    assert_eq!(folder.files("."), ["2x.wgsl", "add.wgsl", "m.tflite"]);
}
