//! Stored programs, made from graphs: state, every type of port, and what is printed for each kind of output.

use image::{ImageFormat, RgbImage};
use kernlet::Board;
use kernlet::graph::{Element, Graph, Quantisation, Target};
use kernlet::ops::program::writer::with_notes;

use super::memory::printed_pool;
use super::pictures::file;
use super::printed;
use crate::harness::{BACKENDS, Folder, npy, npy_as};

fn store(graph: &Graph, notes: &str) -> Vec<u8> {
    with_notes(&graph.compile(&Target::board(Board::PORTABLE)).unwrap().program(), notes).unwrap()
}

/// Gives the sum of all its inputs so far, and of 10 and 20.
pub(super) fn running_sum() -> Vec<u8> {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[1, 2]).unwrap();
    let first = graph.constant_from(&[1, 2], &[10f32, 20.0]).unwrap();
    let kept = graph.state(first).unwrap();
    graph.set_label("add \"x\"\u{1b}");
    let sum = graph.map(Element::F32, &[1, 2], |at| kept.at(at) + x.at(at)).unwrap();
    graph.update(kept, sum).and(graph.output("sum", sum)).unwrap();
    store(&graph, r#"{"labels": [["left", "right"]]}"#)
}

/// Gives each input back.
fn mirror(ports: &[(Element, &[usize])], quantisation: Quantisation, notes: &str) -> Folder {
    let mut graph = Graph::new();
    for &(element, shape) in ports {
        let x = graph.quantised_input("x", element, shape, quantisation).unwrap();
        graph.output("y", x).unwrap();
    }
    Folder::new().with("m", store(&graph, notes))
}

fn summing() -> Folder {
    let rows = npy_as("'<f4'", "False", "(3, 2)", bytemuck::cast_slice(&[1f32, 2.0, 30.0, 4.0, 5.0, 6.0]));
    Folder::new().with("misnamed.tflite", running_sum()).with("x.npy", rows)
}

#[test]
fn state_goes_from_row_to_row_in_the_printed_pool_on_every_backend() {
    for backend in BACKENDS.iter() {
        let (folder, line) = (summing(), format!("infer misnamed.tflite --in x.npy --backend {backend}"));
        let text = printed(&folder, &format!("{line} --layers"));
        assert!(text.contains("input 1: class 0 (left) 41.0000, class 1 (right) 26.0000\n"), "{text}");
        assert!(text.contains("0  add \"x\"  ") && !text.contains('\u{1b}'), "{text}");
        let pool = printed_pool(&text);
        folder.fails(&format!("{line} --pool {}", pool - 1), 1, &[&format!("`pool` of {pool} bytes")]);
        folder.succeeds(&format!("{line} --pool {pool} --out y.npy"));
        assert_eq!(folder.array::<f32>("y.npy").1, [11.0, 22.0, 41.0, 26.0, 46.0, 32.0], "on {backend}");
    }
}

#[test]
fn flags_replace_a_programs_labels_but_not_its_shapes() {
    let (folder, line) = (summing().with("l.txt", "a\nb"), "infer misnamed.tflite --in x.npy");
    assert!(printed(&folder, &format!("{line} --labels l.txt")).contains("input 0: class 1 (b) 22.0000"));
    folder.fails(&format!("{line} --signature s"), 1, &["fixed when it was compiled"]);
}

#[test]
fn a_damaged_program_is_named() {
    let mut flipped = running_sum();
    flipped[300] ^= 1;
    let folder = summing().with("flipped", flipped).with("cut", &running_sum()[..300]);
    folder.fails("infer flipped --in x.npy", 1, &["flipped", "checksum"]);
    folder.fails("inspect cut", 1, &["cut short", "300 of"]);
}

#[test]
fn each_port_keeps_its_type_and_only_scores_get_classes() {
    let ports: [(_, &[_]); 4] = [
        (Element::I16, &[3]),
        (Element::I64, &[1, 3]),
        (Element::F16, &[3, 1, 1]),
        (Element::Bool, &[1, 3, 1]),
    ];
    let folder = mirror(&ports, Quantisation::NONE, r#"{"labels": [["a", "b", "c"]]}"#);
    let folder =
        folder.with("x.npy", npy("<f8", &[-300.0, 0.0, 700.0])).with("b.npy", npy("|b1", &[1u8, 0, 1]));
    let line = "infer m --in x.npy --in x.npy --in x.npy --in b.npy --out 0 --out 1 --out 2 --out 3 --top 1";
    let lines = "input 0, output 0: class 2 (c) 700.0000\n\
                 input 0, output 1: i64 [1, 3] from -300 to 700\n\
                 input 0, output 2: f16 [3, 1, 1] from -300.0000 to 700.0000\n";
    let text = printed(&folder, line);
    assert!(text.starts_with(lines), "{text}");
    assert_eq!(
        (folder.array::<i16>("0").1, folder.array::<i64>("1").1),
        (vec![-300, 0, 700], vec![-300, 0, 700])
    );
    assert!(folder.array::<u16>("2").0.contains("'<f2'"));
    assert_eq!(folder.array::<u8>("3").1, [1, 0, 1]);
}

#[test]
fn lists_of_floats_beside_others_get_classes_only_if_they_are_probabilities() {
    let folder = mirror(&[(Element::F32, &[1, 3]), (Element::F32, &[1, 3])], Quantisation::NONE, "");
    let folder = folder
        .with("x.npy", npy("<f4", &[112f32, 80.5, -3.0]))
        .with("p.npy", npy("<f4", &[0.25f32, 0.0, 0.75]));
    let lines = "input 0, output 0: f32 [1, 3] from -3.0000 to 112.0000\ninput 0, output 1: class 2 0.7500\n";
    let text = printed(&folder, "infer m --in x.npy --in p.npy --top 1");
    assert!(text.starts_with(lines), "{text}");
}

#[test]
fn an_int64_beyond_32_bits_is_refused() {
    let folder =
        mirror(&[(Element::I64, &[2])], Quantisation::NONE, "").with("x.npy", npy("<i8", &[1, 1i64 << 31]));
    folder.fails("infer m --in x.npy", 1, &["x.npy", "2147483648 at [1]", "32 bits"]);
}

#[test]
fn a_fixed_point_port_takes_real_values() {
    let folder =
        mirror(&[(Element::Fixed(8), &[2])], Quantisation::NONE, "").with("x.npy", npy("<f8", &[1.5, -2.0]));
    assert!(printed(&folder, "infer m --in x.npy --quantise --out y.npy").contains("class 0 1.5000"));
    assert_eq!(folder.array::<i32>("y.npy").1, [384, -512]);
}

#[test]
fn real_values_are_quantised_to_sixteen_bits() {
    let folder = mirror(&[(Element::I16, &[2, 2])], Quantisation::new(0.01, 0), "");
    let folder = folder.with("x.npy", npy("<f4", &[-1e6f32, -3.0, 0.5, 1e6]));
    let text = printed(&folder, "infer m --in x.npy --quantise --out y.npy");
    assert!(text.starts_with("input 0: i16 [2, 2] from -327.68"), "{text}");
    assert_eq!(folder.array::<i16>("y.npy").1, [i16::MIN, -300, 50, i16::MAX]);
}

#[test]
fn pictures_suit_floats_bytes_and_planes() {
    let picture = file(RgbImage::from_raw(2, 1, vec![0, 51, 102, 153, 204, 255]).unwrap(), ImageFormat::Png);
    let per_channel = r#"{"normalisation": [[[0, 1], [51, 51], [2, 0.5]]]}"#;
    let given = |element, shape: &[usize], notes, flags| {
        let folder = mirror(&[(element, shape)], Quantisation::NONE, notes).with("x.png", &picture);
        let warnings = folder.succeeds(&format!("infer m --in x.png --out y.npy {flags}")).stderr;
        (folder, String::from_utf8(warnings).unwrap())
    };
    let (last, first): (&[_], &[_]) = (&[1, 1, 2, 3], &[1, 3, 1, 2]);
    for (shape, notes, flags, expected) in [
        (last, "", "", [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]),
        (first, "", "--pixels 0,5", [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]),
        (last, per_channel, "", [0.0, 0.0, 200.0, 153.0, 3.0, 506.0]),
        (first, per_channel, "", [0.0, 153.0, 0.0, 3.0, 200.0, 506.0]),
        (last, per_channel, "--pixels 0,5", [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
    ] {
        let (folder, warnings) = given(Element::F32, shape, notes, flags);
        assert_eq!(folder.array::<f32>("y.npy").1, expected, "{shape:?} {notes} {flags}");
        assert_eq!(warnings.contains("--pixels 0,1"), notes.is_empty() && flags.is_empty(), "{warnings}");
    }
    assert_eq!(
        given(Element::U8, first, per_channel, "").0.array::<u8>("y.npy").1,
        [0, 153, 51, 204, 102, 255]
    );
    assert_eq!(given(Element::I32, last, "", "").0.array::<i32>("y.npy").1, [0, 51, 102, 153, 204, 255]);
}
