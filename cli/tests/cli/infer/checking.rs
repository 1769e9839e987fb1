//! `kernlet check` of a model, and the format that it suggests.

use serde_json::{Value, json};

use super::classifying;
use super::writer::{FULLY_CONNECTED, Tensor, Writer};
use crate::guide::converse;
use crate::harness::{Folder, npy};

/// Three layers, which multiply a pair of floats by 2, by 300 and by 4.
fn amplifying() -> Folder {
    let mut model = Writer::default();
    let mut x = model.input(Tensor::floats(&[1, 2]));
    let bias = model.tensor(Tensor { data: vec![0; 8], ..Tensor::floats(&[2]) });
    for gain in [2f32, 300.0, 4.0] {
        let data = bytemuck::cast_slice(&[gain, 0.0, 0.0, gain]).into();
        let weights = model.tensor(Tensor { data, ..Tensor::floats(&[2, 2]) });
        x = model.operator(FULLY_CONNECTED, &[x, weights, bias], &[0], Tensor::floats(&[1, 2]));
    }
    Folder::new().with("gain.tflite", model.bytes()).with("loud.npy", npy("<f4", &[100f32, -1.0]))
}

#[test]
fn the_manual_shows_the_layer_that_saturates_and_a_split_that_holds_the_model() {
    let (folder, line) = (amplifying(), "check gain.tflite --in loud.npy");
    let (status, text) = converse(&folder, line, "");
    assert!(
        include_str!("../../../../docs/cli.md").contains(&format!("$ kernlet {line}\n{text}```")),
        "{text}"
    );
    // The second layer reaches 60,000, and only once it fits does the third reach 240,000.
    assert!(status == 1 && text.contains("layer 1") && text.contains("--fraction-bits 13"), "{text}");

    folder.succeeds(&format!("{line} --fraction-bits 13 --deny-warnings"));
    folder.succeeds("infer gain.tflite --in loud.npy --backend fixed --fraction-bits 13 --out y.npy");
    assert_eq!(folder.array::<f32>("y.npy").1, [240_000.0, -2400.0]);
}

#[test]
fn a_stored_program_is_checked_in_its_own_split() {
    let folder = amplifying();
    folder.succeeds("compile gain.tflite --board microbit -o stored");
    let output = folder.command("check --json stored --in loud.npy").output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [first, second] = [0, 1].map(|n| &found["layers"][n]);
    assert_eq!(
        (&found["passed"], &first["saturates"], &second["saturates"]),
        (&json!(false), &json!(false), &json!(true))
    );
    assert_eq!((&second["range"], &second["fraction_bits"]), (&json!([-600.0, 60_000.0]), &json!(15)));

    folder.succeeds("compile gain.tflite --board microbit --fraction-bits 13 -o stored");
    folder.fails("check stored --in loud.npy", 1, &["13 fraction bits", "16"]);
    folder.succeeds("check stored --in loud.npy --fraction-bits 13");
}

#[test]
fn without_inputs_it_runs_on_noise() {
    let (folder, noise) = (amplifying(), "inputs: 64 of noise");
    let (status, text) = converse(&folder, "check gain.tflite", "");
    assert!(status == 0 && text.starts_with(noise) && text.contains("them all is Q13.19"), "{text}");
    folder.fails("check gain.tflite --pixels 0,1e6", 1, &["layer 0", "no format holds every layer"]);
    let (status, text) = converse(&classifying(), "check m.tflite", "");
    assert!(status == 0 && text.contains("no layer computes in fixed point"), "{text}");
}

#[test]
fn in_floats_it_names_the_layer_that_overflows() {
    let folder = amplifying().with("huge.npy", npy("<f4", &[1e37f32, 0.0]));
    let line = "check gain.tflite --in huge.npy --backend soft --deny-warnings";
    folder.fails(line, 1, &["warning: layer 1", "makes infinity"]);
    folder.fails("check gain.tflite --backend vulkan", 1, &["soft or fixed"]);
}
