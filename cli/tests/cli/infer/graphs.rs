//! `.tflite` files that go through the graph, and `kernlet compile` of them.

use image::{GrayImage, ImageFormat};

use super::pictures::file;
use super::writer::schema::metadata::ProcessUnitOptions;
use super::writer::schema::{Table, table};
use super::writer::{ADD, FULLY_CONNECTED, INT32, MAX_POOL, Tensor, Writer};
use super::{classifying, printed};
use crate::harness::{BACKENDS, Folder, npy, npy_as};

/// Gives its input back, with no operator.
pub(super) fn bare(input: Tensor) -> Writer {
    let mut model = Writer::default();
    model.outputs = vec![model.input(input)];
    model
}

/// Has this mean and a deviation of 2 for its input's pixels.
fn normalised(mut model: Writer, mean: f32) -> Vec<u8> {
    let options = table!(NormalizationOptions { mean: &[mean][..], std: &[2f32][..] });
    let unit =
        table!(ProcessUnit { options_type: ProcessUnitOptions::NormalizationOptions, options: options });
    let input = table!(TensorMetadata { process_units: vec![unit] });
    let subgraph = table!(SubGraphMetadata { input_tensor_metadata: vec![input] });
    let metadata = table!(ModelMetadata { subgraph_metadata: vec![subgraph] });
    model.metadata.push(("TFLITE_METADATA", metadata.finish("M001")));
    model.bytes()
}

/// `narrow` gives two integers back, and `wide` gives three.
pub(super) fn two_signatures() -> Vec<u8> {
    let mut model = bare(Tensor::floats(&[2]).of(INT32));
    model.subgraphs.push(bare(Tensor::floats(&[3]).of(INT32)));
    let signature = |name: &str, subgraph: usize| {
        let port = |name: &str| vec![table!(TensorMap { name: name, tensor_index: 0 })];
        table!(SignatureDef {
            signature_key: name,
            subgraph_index: subgraph,
            inputs: port("x"),
            outputs: port("y")
        })
    };
    model.more = table!(Model { signature_defs: vec![signature("narrow", 0), signature("wide", 1)] });
    model.bytes()
}

#[test]
fn a_float_model_runs_from_its_file_and_from_a_stored_program() {
    let mut model = Writer::default();
    let x = model.input(Tensor::floats(&[1, 2]));
    let data = bytemuck::cast_slice(&[1f32, 0.0, 0.0, 1.0, 1.0, 1.0]).into();
    let weights = model.tensor(Tensor { data, ..Tensor::floats(&[3, 2]) });
    let scores = model.operator(FULLY_CONNECTED, &[x, weights, -1], &[0], Tensor::floats(&[1, 3]));
    model.operator(ADD, &[scores, scores], &[0], Tensor::floats(&[1, 3]));
    let folder = Folder::new().with("m.tflite", model.bytes()).with("x.npy", npy("<f8", &[0.25, -1.5]));
    folder.succeeds("compile m.tflite --board rk3588 -o m.knp");
    for backend in BACKENDS.iter() {
        for model in ["m.tflite", "m.knp"] {
            let text = printed(&folder, &format!("infer {model} --in x.npy --out y.npy --backend {backend}"));
            assert!(
                text.starts_with("input 0: class 0 0.5000, class 2 -2.5000, class 1 -3.0000\n"),
                "{text}"
            );
            assert_eq!(folder.array::<f32>("y.npy").1, [0.5, -3.0, -2.5], "{model} on {backend}");
        }
    }
    let [file, stored] =
        ["m.tflite", "m.knp"].map(|model| printed(&folder, &format!("inspect {model} --board rk3588")));
    assert_eq!(file, stored);
    assert!(file.lines().any(|line| line.split_whitespace().eq(["total", "6"])), "{file}");
}

#[test]
fn a_signature_is_picked_by_name() {
    let folder = Folder::new().with("m.tflite", two_signatures()).with("x.npy", npy("<i4", &[7, -8, 9]));
    folder.fails("infer m.tflite --in x.npy", 1, &["[3]", "[2]"]);
    folder.fails("infer m.tflite --in x.npy --signature other", 1, &["other", "narrow", "wide"]);
    folder.succeeds("compile m.tflite --signature wide -o m.knp");
    for backend in BACKENDS.iter().chain(&["fixed"]) {
        for model in ["m.tflite --signature wide", "m.knp"] {
            folder.succeeds(&format!("infer {model} --in x.npy --out y.npy --backend {backend}"));
            assert_eq!(folder.array::<i32>("y.npy").1, [7, -8, 9], "{model} on {backend}");
        }
    }
}

#[test]
fn an_open_extent_follows_the_array_or_the_flag() {
    let open = table!(Tensor { shape_signature: &[-1, -1][..] });
    let model = bare(Tensor { more: open, ..Tensor::floats(&[1, 1]).of(INT32) });
    let rows = npy_as("'<i4'", "False", "(2, 3)", bytemuck::cast_slice(&[1, 2, 3, 4, 5, 6]));
    let folder = Folder::new().with("m.tflite", model.bytes()).with("x.npy", rows);
    let line = "infer m.tflite --in x.npy";
    assert!(printed(&folder, line).contains("input 1: i32 [1, 3] from 4 to 6\n"));
    assert!(
        printed(&folder, &format!("{line} --shape 2x3")).starts_with("input 0: i32 [2, 3] from 1 to 6\n")
    );
    folder.fails(&format!("{line} --shape 2x3 --shape 1"), 1, &["`--shape`", "1, not 2"]);
}

#[test]
fn the_metadata_normalises_pictures_and_stays_in_a_stored_program() {
    let picture = file(GrayImage::from_raw(3, 1, vec![0, 51, 255]).unwrap(), ImageFormat::Png);
    let mut int8 = Writer::default();
    let x = int8.input(Tensor::int8(&[1, 1, 3, 1], 1.0, 0));
    int8.operator(MAX_POOL, &[x], &[1, 1, 1, 1, 1, 0], Tensor::int8(&[1, 1, 3, 1], 1.0, 0));
    let folder = Folder::new().with("x.png", picture).with("int8.tflite", normalised(int8, 51.0));
    let folder = folder.with("m.tflite", normalised(bare(Tensor::floats(&[1, 1, 3, 1])), 1.0));
    folder.succeeds("compile m.tflite --board raspberry-pi-5 -o m.knp");
    for model in ["m.tflite", "m.knp"] {
        folder.succeeds(&format!("infer {model} --in x.png --out y.npy"));
        assert_eq!(folder.array::<f32>("y.npy").1, [-0.5, 25.0, 127.0], "{model}");
    }
    for (flags, expected) in [("", [-26, 0, 102]), ("--pixels full", [-128, -77, 127])] {
        folder.succeeds(&format!("infer int8.tflite --in x.png --out y.npy {flags}"));
        assert_eq!(folder.array::<i8>("y.npy").1, expected);
    }
}

#[test]
fn compile_refuses_what_does_not_suit_a_model_or_its_board() {
    let folder = classifying().with("large.tflite", bare(Tensor::floats(&[2000]).of(INT32)).bytes());
    folder.fails("compile large.tflite --board microbit -o m.knp", 1, &["16000", "microbit", "8192"]);
    folder.fails("compile large.tflite --emit glsl", 1, &["for kernels"]);
    folder.fails("compile large.tflite -o large.tflite", 1, &["destroy"]);
    folder.fails("compile k.wgsl --signature s", 1, &["`.tflite`"]);
}
