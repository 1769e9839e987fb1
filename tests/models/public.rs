//! The public models in the folder that `KERNLET_MODELS` names, beside TFLite Micro's outputs for them.

use std::path::PathBuf;

use kernlet::Device;
use kernlet::ops::int8::{Model, Network};
use kernlet::tflite::{self, Options};

use crate::common::skip;
use crate::rig::{byte_len, infer, on_every_device};

/// Each model, with the least memory that its activations fit in when no op works in place.
const MODELS: [(&str, usize); 5] = [
    ("hello_world_int8", 32),
    ("micro_speech_quantized", 5_960),
    ("person_detect", 55_296),
    ("kws_ref_model", 16_000),
    ("pretrainedResnet_quant", 49_152),
];

fn folder() -> Option<PathBuf> {
    let folder = std::env::var_os("KERNLET_MODELS").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        skip("models", "KERNLET_MODELS names no folder");
    }
    folder.map(PathBuf::from)
}

fn import(name: &str) -> Option<Model> {
    Some(tflite::read(folder()?.join(format!("{name}.tflite")), &Options::new().reuse_input(true)).unwrap())
}

fn array(name: &str) -> Vec<u8> {
    let file = std::fs::read(folder().unwrap().join(name)).unwrap();
    let (header, values) = file.split_at(10 + usize::from(u16::from_le_bytes([file[8], file[9]])));
    assert!(String::from_utf8_lossy(header).contains("'fortran_order': False"), "{name}");
    values.into()
}

on_every_device!(every_output_is_tflite_micros);

fn every_output_is_tflite_micros(device: &Device) {
    let Some(folder) = folder() else { return };
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter_map(|file| file.strip_suffix(".out.npy").map(String::from)).collect();
    assert!(!names.is_empty(), "{} has no NAME.out.npy", folder.display());
    for name in names {
        let model = import(&name).unwrap();
        let network = Network::load(device, &model).unwrap();
        let (inputs, outputs) = (array(&format!("{name}.in.npy")), array(&format!("{name}.out.npy")));
        let (inputs, outputs) =
            (inputs.chunks(byte_len(&model.inputs()[0])), outputs.chunks(byte_len(&model.outputs()[0])));
        assert!(inputs.len() == outputs.len() && inputs.len() > 0);
        for (n, (input, expected)) in inputs.zip(outputs).enumerate() {
            assert_eq!(infer(device, &network, input), expected, "{name}, input {n}");
        }
        network.free(device).unwrap();
    }
}

#[test]
fn activations_take_the_least_memory() {
    for (name, least) in MODELS {
        let Some(model) = import(name) else { return };
        assert_eq!(model.activation_bytes(), least, "{name}");
    }
}
