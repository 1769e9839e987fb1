//! How a `.npy` file becomes a model's input.

use super::writer::{Tensor, UINT8};
use super::{edged, int8, mirror};
use crate::harness::{Folder, npy, npy_as};

const RUN: &str = "infer m.tflite --in x.npy --out y.npy --backend soft";

fn mirroring(file: Vec<u8>) -> Folder {
    Folder::new().with("m.tflite", mirror(&[1, 2, 3, 1])).with("x.npy", file)
}

#[test]
fn one_input_or_a_stack_may_leave_out_axes_of_one_or_be_flat() {
    let values: Vec<i8> = (0..12).collect();
    let ones = ["(1, 2, 3, 1)", "(2, 3, 1)", "(2, 3)", "(6,)", "(1, 1, 2, 3, 1)"].map(|shape| (shape, 1));
    let twos = ["(2, 2, 3, 1)", "(2, 1, 2, 3, 1)", "(2, 2, 3)", "(2, 6)"].map(|shape| (shape, 2));
    for (shape, rows) in ones.into_iter().chain(twos) {
        let folder = mirroring(int8(shape, &values[..6 * rows]));
        folder.succeeds(RUN);
        let (header, seen) = folder.array::<i8>("y.npy");
        assert!(header.contains(&format!("({rows},2,3,1")), "{shape}: {header}");
        assert_eq!(seen, values[..6 * rows]);
    }
}

#[test]
fn another_shape_is_refused_even_with_as_many_elements() {
    mirroring(int8("(3, 2)", &[0; 6])).fails(RUN, 1, &["x.npy", "[3, 2]", "[1, 2, 3, 1]"]);
    mirroring(int8("(12,)", &[0; 12])).fails(RUN, 1, &["[12]"]);
    mirroring(int8("(0, 2, 3, 1)", &[])).fails(RUN, 1, &["no inputs"]);
}

#[test]
fn other_types_are_converted_if_every_value_fits() {
    for file in [npy("<i8", &[-128i64, -1, 0, 1, 2, 127]), npy("<f8", &[-128f64, -1.0, 0.0, 1.0, 2.0, 127.0])]
    {
        let folder = mirroring(file);
        folder.succeeds(RUN);
        assert_eq!(folder.array::<i8>("y.npy").1, [-128, -1, 0, 1, 2, 127]);
    }
    mirroring(npy("|u1", &[0u8, 0, 200, 0, 0, 0])).fails(RUN, 1, &["200", "i8", "--quantise"]);
    mirroring(npy("<f4", &[0.25f32; 6])).fails(RUN, 1, &["0.25", "i8", "--quantise"]);
}

#[test]
fn files_from_other_systems_give_the_plain_result() {
    let columns = [0f64, 3.0, 1.0, 4.0, 2.0, 5.0].map(f64::to_be_bytes).concat();
    let labels = "\u{feff}a\r\nb\r\nc\r\nd\r\ne\r\nKäse\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let folder =
        Folder::new().with("M.TFLITE", mirror(&[1, 2, 3, 1])).with("L.TXT", labels.collect::<Vec<_>>());
    let folder = folder.with("X.NPY", npy_as("'>f8'", "True", "(2, 3)", &columns));
    let line = "infer M.TFLITE --in X.NPY --out Y.NPY --labels L.TXT --backend soft";
    assert!(folder.succeeds(line).stdout.starts_with("input 0: class 5 (Käse)".as_bytes()));
    assert_eq!(folder.array::<i8>("Y.NPY").1, [0, 1, 2, 3, 4, 5]);
    folder.with("L.TXT", b"a\nb\nc\nd\ne\nK\xe4se").fails(line, 1, &["L.TXT", "save it as UTF-8"]);
}

#[test]
fn real_values_are_quantised_on_request() {
    let line = format!("{RUN} --quantise");
    let folder = mirroring(npy("<f8", &[0.0, 0.25, -0.25, 10.1, 1e30, f64::NEG_INFINITY]));
    folder.succeeds(&line);
    assert_eq!(folder.array::<i8>("y.npy").1, [-8, -7, -9, 12, 127, -128]);
    mirroring(npy("<f4", &[0.0, f32::NAN, 0.0, 0.0, 0.0, 0.0])).fails(&line, 1, &["element 1", "NaN"]);
}

#[test]
fn edges_of_floats_and_of_u8_keep_their_types() {
    let folder = Folder::new().with("m.tflite", edged(Tensor::floats(&[1, 3])));
    let folder = folder.with("x.npy", npy("<f8", &[-1.1f64, 0.4, 7.0]));
    assert!(folder.succeeds(RUN).stdout.starts_with(b"input 0: class 2 7.0000, class 1 0.5000"));
    assert_eq!(folder.array::<f32>("y.npy").1, [-1.0, 0.5, 7.0]);

    let folder = folder.with("m.tflite", edged(Tensor::int8(&[1, 3], 0.5, 120).of(UINT8)));
    let folder = folder.with("x.npy", npy("<i8", &[0i64, 130, 255]));
    assert!(folder.succeeds(RUN).stdout.starts_with(b"input 0: class 2 67.5000, class 1 5.0000"));
    assert_eq!(folder.array::<u8>("y.npy").1, [0, 130, 255]);
}
