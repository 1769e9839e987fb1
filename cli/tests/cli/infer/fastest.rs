//! `kernlet infer --fastest`. The library's tests cover the choice itself.

use super::graphs::two_signatures;
use super::printed;
use crate::harness::{BACKENDS, Folder, npy};

#[test]
fn the_fastest_device_runs_a_model_or_a_program_within_the_named_backend() {
    let folder = Folder::new().with("m.tflite", two_signatures()).with("x.npy", npy("<i4", &[7, -8]));
    folder.succeeds("compile m.tflite -o m.knp");
    for backend in BACKENDS.iter().chain(&["auto"]) {
        for model in ["m.tflite", "m.knp"] {
            let line = format!("infer {model} --in x.npy --out y.npy --backend {backend}");
            let text = printed(&folder, &format!("{line} --fastest --cache kept"));
            assert_eq!(folder.array::<i32>("y.npy").1, [7, -8], "{line}");
            assert!(*backend == "auto" || text.contains("on Software") == (*backend == "soft"), "{text}");
        }
    }
}
