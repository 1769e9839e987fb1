//! `kernlet infer`, on small models whose results can be worked out by hand.

mod arrays;
mod checking;
mod fastest;
mod findings;
mod graphs;
mod inspect;
mod memory;
mod pictures;
mod programs;
mod public;
mod sounds;
#[path = "../../../../tests/models/writer.rs"]
mod writer;

use writer::{ADD, DEQUANTISE, FULLY_CONNECTED, MAX_POOL, QUANTISE, Tensor, Writer};

use crate::harness::{BACKENDS, Folder, npy, npy_as};

/// Gives its input back, so that a test sees what a file became. A step is 0.5, and zero is at -8.
fn mirror(shape: &[usize]) -> Vec<u8> {
    let mut model = Writer::default();
    let x = model.input(Tensor::int8(shape, 0.5, -8));
    model.operator(MAX_POOL, &[x], &[1, 1, 1, 1, 1, 0], Tensor::int8(shape, 0.5, -8));
    model.bytes()
}

/// Takes and gives floats or `u8`, by way of the same quantisation as the mirror's.
fn edged(edge: Tensor) -> Vec<u8> {
    let mut model = Writer::default();
    let x = model.input(edge.clone());
    let x = model.operator(QUANTISE, &[x], &[], Tensor::int8(&edge.shape, 0.5, -8));
    model.operator(if edge.scales.is_empty() { DEQUANTISE } else { QUANTISE }, &[x], &[], edge);
    model.bytes()
}

/// Scores three classes from `[a, b]`: `a`, `b` and `a + b`, in halves.
fn classifier() -> Vec<u8> {
    let mut model = Writer::default();
    let x = model.input(Tensor::int8(&[1, 2], 0.5, 0));
    let weights = model.tensor(Tensor::weights(&[3, 2], &[1.0], &[1, 0, 0, 1, 1, 1]));
    model.operator(FULLY_CONNECTED, &[x, weights, -1], &[0], Tensor::int8(&[1, 3], 0.5, 0));
    model.bytes()
}

fn int8(shape: &str, values: &[i8]) -> Vec<u8> {
    npy_as("'|i1'", "False", shape, bytemuck::cast_slice(values))
}

fn classifying() -> Folder {
    Folder::new().with("m.tflite", classifier()).with("x.npy", int8("(2, 2)", &[3, 4, 10, -2]))
}

fn printed(folder: &Folder, line: &str) -> String {
    String::from_utf8(folder.succeeds(line).stdout).unwrap()
}

#[test]
fn each_stacked_input_gets_a_row_and_a_line_on_every_backend() {
    for backend in BACKENDS.iter().chain(&["fixed"]) {
        let folder = classifying();
        let text = printed(&folder, &format!("infer m.tflite --in x.npy --out y.npy --backend {backend}"));
        let lines = "input 0: class 2 3.5000, class 1 2.0000, class 0 1.5000\n\
                     input 1: class 0 5.0000, class 2 4.0000, class 1 -1.0000\nmemory: ";
        assert!(text.starts_with(lines), "{text}");
        let (header, scores) = folder.array::<i8>("y.npy");
        assert!(header.contains("'|i1'") && header.contains("(2,3"), "{header}");
        assert_eq!(scores, [3, 4, 7, 10, -2, 8], "on {backend}");
    }
}

#[test]
fn many_rows_give_the_bytes_that_few_do() {
    let rows: Vec<[i8; 2]> = (0..70).map(|n| [n, 3 - n / 2]).collect();
    let folder = classifying().with("x.npy", int8("(70, 2)", rows.as_flattened()));
    let wanted: Vec<i8> = rows.iter().flat_map(|&[a, b]| [a, b, a + b]).collect();
    // `--layers` keeps the network, which so many rows would otherwise turn into a program.
    for flags in ["", "--layers"] {
        folder.succeeds(format!("infer m.tflite --in x.npy --out y.npy --backend soft {flags}").trim());
        assert_eq!(folder.array::<i8>("y.npy").1, wanted, "with `{flags}`");
    }
}

#[test]
fn without_out_it_only_prints() {
    let folder = classifying();
    assert!(printed(&folder, "infer m.tflite --in x.npy --top 1").contains("input 0: class 2 3.5000\n"));
    assert_eq!(folder.files("."), ["m.tflite", "x.npy"]);
}

#[test]
fn labels_name_the_classes_and_must_be_as_many() {
    let folder =
        classifying().with("l.txt", "\u{feff}cat\r\ndog\r\nsea lion\r\n\r\n").with("two.txt", "a\nb");
    let text = printed(&folder, "infer m.tflite --in x.npy --labels l.txt --top 2");
    assert!(text.contains("input 1: class 0 (cat) 5.0000, class 2 (sea lion) 4.0000\n"), "{text}");
    folder.fails(
        "infer m.tflite --in x.npy --labels two.txt --out y.npy",
        1,
        &["two.txt", "2 classes", "has 3"],
    );
}

#[test]
fn numbered_labels_name_the_class_of_their_number() {
    let named = "class 2 (sea lion) 3.5000, class 1 (dog) 2.0000, class 0 (cat) 1.5000";
    let line = "infer m.tflite --in x.npy --labels l.txt";
    for (labels, expected) in [
        ("2 sea lion\n0  cat\n\n1\tdog\n", named),
        ("1:dog\r\n0: cat\r\n2 : sea lion", named),
        ("0,cat\n2,\"sea lion\"\n1;dog", named),
        ("1. dog\r0) cat\r2 - sea lion", named),
        ("2 sea lion\n0 cat", "class 2 (sea lion) 3.5000, class 1 2.0000, class 0 (cat) 1.5000"),
        // These only look numbered.
        ("1 euro\n2 euro\n5 euro", "class 2 (5 euro) 3.5000, class 1 (2 euro) 2.0000"),
        ("2\n1\n0", "class 2 (0) 3.5000"),
        ("2-way\n1.5 l\n0 km", "class 2 (0 km) 3.5000, class 1 (1.5 l) 2.0000, class 0 (2-way)"),
    ] {
        let text = printed(&classifying().with("l.txt", labels), line);
        assert!(text.contains(expected), "{labels:?}: {text}");
    }
    classifying().with("l.txt", "0 cat\n3 dog").fails(line, 1, &["class 3", "has 3"]);
    classifying().with("l.txt", "1 cat\n1 dog").fails(line, 1, &["class 1 twice"]);
}

#[test]
fn an_output_may_replace_an_array_but_not_the_model_or_its_labels() {
    let folder = classifying().with("l.txt", "a\nb\nc");
    for input in ["m.tflite", "l.txt"] {
        folder.fails(
            &format!("infer m.tflite --in x.npy --labels l.txt --out ./{input}"),
            1,
            &["destroy", input],
        );
    }
    folder.succeeds("infer m.tflite --in x.npy --out x.npy");
    assert_eq!(folder.array::<i8>("x.npy").1, [3, 4, 7, 10, -2, 8]);
}

#[test]
fn a_slow_inference_meets_the_timeout() {
    // Some 10^12 comparisons.
    let (mut model, picture) = (Writer::default(), || Tensor::int8(&[1, 1000, 1000, 1], 1.0, 0));
    let x = model.input(picture());
    model.operator(MAX_POOL, &[x], &[0, 1, 1, 2000, 2000, 0], picture());
    let folder =
        Folder::new().with("m.tflite", model.bytes()).with("x.npy", npy("|i1", &vec![0i8; 1_000_000]));
    folder.fails("infer m.tflite --in x.npy --out y.npy --backend soft --timeout 1", 1, &["timed out"]);
}

#[test]
fn layers_are_timed_with_timestamps_and_without() {
    for device in BACKENDS.iter().chain(&["soft --board portable"]) {
        let text = printed(&classifying(), &format!("infer m.tflite --in x.npy --layers --backend {device}"));
        let row = text.lines().find(|line| line.contains("fully connected")).unwrap();
        let [.., macs, micros] = row.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert_eq!(macs, "6");
        assert!((0.0..1e7).contains(&micros.parse::<f64>().unwrap()), "{text}");
    }
}

#[test]
fn several_inputs_and_outputs_take_a_file_each() {
    let mut model = Writer::default();
    let port = || Tensor::int8(&[1, 2], 1.0, 0);
    let (a, b) = (model.input(port()), model.input(port()));
    let sum = model.operator(ADD, &[a, b], &[0], port());
    model.outputs = vec![model.operator(ADD, &[sum, b], &[0], port()), sum];
    let folder = Folder::new().with("m.tflite", model.bytes()).with("one.npy", npy("|i1", &[1i8, 2]));
    let folder = folder.with("a.npy", int8("(2, 2)", &[1, 2, 3, 4])).with("b.npy", int8("(2, 2)", &[10; 4]));
    for (files, words) in [
        ("--in a.npy", &["`--in`", "2, not 1"][..]),
        ("--in a.npy --in b.npy --out y.npy", &["`--out`", "2, not 1"]),
        ("--in a.npy --in b.npy --out y.npy --out y.npy", &["two outputs go to y.npy"]),
        ("--in a.npy --in one.npy", &["one.npy stacks 1", "a.npy stacks 2"]),
    ] {
        folder.fails(&format!("infer m.tflite {files}"), 1, words);
    }
    let text = printed(&folder, "infer m.tflite --in a.npy --in b.npy --out y.npy --out sum.npy");
    assert!(text.contains("input 1, output 1: class 1 14.0000"), "{text}");
    assert_eq!(folder.array::<i8>("y.npy").1, [21, 22, 23, 24]);
    assert_eq!(folder.array::<i8>("sum.npy").1, [11, 12, 13, 14]);
}

#[test]
fn a_model_that_cannot_be_used_is_named() {
    let mut unsupported = Writer::default();
    let x = unsupported.input(Tensor::int8(&[1, 2], 1.0, 0));
    unsupported.operator((16, 0), &[x], &[], Tensor::int8(&[1, 2], 1.0, 0));
    let folder =
        classifying().with("cut.tflite", &classifier()[..100]).with("lstm.tflite", unsupported.bytes());
    for (model, why) in [("none.tflite", "os error 2"), ("cut.tflite", "damaged"), ("lstm.tflite", "LSTM")] {
        folder.fails(&format!("infer {model} --in x.npy --out y.npy"), 1, &[model, why]);
    }
    folder.fails("infer m.tflite", 2, &["--in"]);
}
