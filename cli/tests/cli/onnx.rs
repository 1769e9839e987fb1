//! `.onnx` files, in the commands that take a model.

#[allow(dead_code, reason = "shared with the importer's tests, which use the rest")]
#[path = "../../../tests/onnx/write.rs"]
mod write;

use self::write::{FLOAT, input, model, node, output};
use crate::harness::{Folder, npy, npy_as};

fn folder() -> Folder {
    let ports = [input("x", FLOAT, "batch length"), input("gain", FLOAT, ""), output("y")].concat();
    Folder::new()
        .with("m.onnx", model(&[ports, node("Mul", "x gain", "y", &[])]))
        .with(
            "x.npy",
            npy_as("'<f4'", "False", "(2, 3)", bytemuck::cast_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])),
        )
        .with("gain.npy", npy("<f4", &[2f32]))
}

#[test]
fn dimensions_come_from_the_arrays_or_from_flags() {
    let folder = folder();
    folder.succeeds("compile m.onnx --dim batch=1 --dim length=3 --constant gain=2 -o m.knp");
    for model in [
        "m.onnx --in x.npy --in gain.npy",
        "m.onnx --dim batch=1 --constant gain=2 --in x.npy",
        "m.knp --in x.npy",
    ] {
        folder.succeeds(&format!("infer {model} --backend soft --out y.npy"));
        assert_eq!(folder.array::<f32>("y.npy").1, [2.0, 4.0, 6.0, 8.0, 10.0, 12.0], "{model}");
    }
}

#[test]
fn what_is_open_or_wrong_is_named() {
    let folder = folder();
    folder.fails("inspect m.onnx --dim batch=1", 1, &["the dimension `length`", "--dim"]);
    folder.fails("inspect m.onnx --dim batch=one", 2, &["`one`"]);
    folder.fails("infer m.onnx --in x.npy --constant gain=loud", 1, &["`loud`"]);
    folder.fails("infer m.onnx --in x.npy --in gain.npy --signature s", 1, &["`.tflite`"]);
    folder.with("cut.onnx", b"\x3a\x7f").fails(
        "inspect cut.onnx",
        1,
        &["not an ONNX model, or it is damaged"],
    );
}
