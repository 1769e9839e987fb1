//! `kernlet inspect`.

use serde_json::{Value, json};

use super::graphs::two_signatures;
use super::memory::printed_pool;
use super::programs::running_sum;
use super::writer::{ADD, Tensor, Writer};
use super::{classifying, printed};
use crate::harness::Folder;

/// The exit status and the object.
fn object(folder: &Folder, line: &str) -> (i32, Value) {
    let output = folder.command(&format!("inspect {line} --json")).output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn edges(picture: &str) -> Vec<&str> {
    picture.lines().filter(|line| line.contains("->")).map(|line| line.trim().trim_end_matches(';')).collect()
}

#[test]
fn it_shows_ports_steps_and_the_pool_that_infer_needs() {
    let folder = classifying();
    let text = printed(&folder, "inspect m.tflite");
    let ports = "input 0: i8 [1, 2], scale 0.5, zero point 0\noutput 0: i8 [1, 3], scale 0.5, zero point 0\n";
    assert!(
        text.starts_with(ports) && text.contains("supported: yes\n") && text.contains("fully connected"),
        "{text}"
    );
    assert_eq!(
        printed_pool(&text),
        printed_pool(&printed(&folder, "infer m.tflite --in x.npy --backend soft"))
    );

    let (status, found) = object(&folder, "m.tflite --board portable");
    assert_eq!(found["steps"], json!([{ "name": "fully connected", "shape": [1, 3], "macs": 6 }]));
    // The input, the output and the weights each take one unit of the board's alignment.
    assert_eq!((status, &found["supported"], &found["pool_bytes"]), (0, &json!(true), &json!(768)));
}

#[test]
fn it_names_signatures_and_their_ports() {
    let (_, found) = object(&Folder::new().with("m.tflite", two_signatures()), "m.tflite --signature wide");
    assert_eq!(found["signatures"], json!(["narrow", "wide"]));
    assert_eq!((&found["inputs"][0]["name"], &found["outputs"][0]["shape"]), (&json!("x"), &json!([3])));
}

#[test]
fn it_lists_all_that_is_missing_beside_the_ports() {
    let mut model = Writer::default();
    let x = model.input(Tensor::floats(&[1, 2]));
    for name in ["Frobnicate", "Twiddle"] {
        let result = model.operator(
            (super::writer::schema::BuiltinOperator::CUSTOM, 0),
            &[x],
            &[],
            Tensor::floats(&[2]),
        );
        model.operators.last_mut().unwrap().custom = name;
        model.outputs.push(result);
    }
    let folder = classifying().with("odd.tflite", model.bytes());
    let (status, found) = object(&folder, "odd.tflite");
    assert_eq!(
        (status, &found["supported"], &found["inputs"][0]["shape"]),
        (1, &json!(false), &json!([1, 2]))
    );
    assert_eq!(found["inputs"][0]["type"], "f32");
    let missing = found["missing"].as_array().unwrap();
    assert!(missing.len() == 2 && missing[1].as_str().unwrap().contains("Twiddle"), "{missing:?}");
    for line in ["infer odd.tflite --in x.npy", "compile odd.tflite -o m.knp", "inspect odd.tflite --dot"] {
        folder.fails(line, 1, &["odd.tflite", "Frobnicate", "Twiddle"]);
    }
    let (status, text) = crate::guide::converse(&folder, "inspect odd.tflite", "");
    assert_eq!((status, text.matches("Twiddle").count()), (1, 1), "{text}");
    folder.fails("inspect x.npy", 1, &["x.npy", "not a TensorFlow Lite model"]);
}

#[test]
fn a_model_that_is_too_large_for_the_board_is_not_supported() {
    let mut model = Writer::default();
    let x = model.input(Tensor::int8(&[1, 5000], 1.0, 0));
    model.operator(ADD, &[x, x], &[0], Tensor::int8(&[1, 5000], 1.0, 0));
    let (status, found) = object(&Folder::new().with("m.tflite", model.bytes()), "m.tflite --board microbit");
    assert_eq!((status, &found["pool_bytes"]), (1, &json!(10_000)));
    assert!(found["missing"][0].as_str().unwrap().contains("microbit has 8192"), "{found}");
}

#[test]
fn the_picture_has_an_edge_for_each_operand_and_dashes_state() {
    let mut model = Writer::default();
    let port = || Tensor::int8(&[1, 2], 1.0, 0);
    let x = model.input(port());
    let twice = model.operator(ADD, &[x, x], &[0], port());
    model.operator(ADD, &[twice, x], &[0], port());
    let folder = Folder::new().with("m.tflite", model.bytes()).with("sum.knp", running_sum());
    let picture = printed(&folder, "inspect m.tflite --dot");
    assert_eq!(edges(&picture), ["input0 -> step0", "input0 -> step1", "step0 -> step1", "step1 -> output0"]);

    let picture = printed(&folder, "inspect sum.knp --dot");
    let mut edges = edges(&picture);
    edges.sort_unstable();
    assert_eq!(
        edges,
        ["input0 -> step0", "step0 -> output0", "step0 -> step1", "step1 -> step0 [style=dashed]"]
    );
    assert!(picture.contains(r#"step0 [label="0: add \"x\"\n[1, 2]"];"#), "{picture}");
}
