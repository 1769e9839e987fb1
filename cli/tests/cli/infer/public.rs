//! The public models in the folder that `KERNLET_MODELS` names.

use std::path::PathBuf;

use super::memory::printed_pool;
use super::printed;
use crate::harness::Folder;

/// A folder with copies of these files, unless the variable is unset.
fn with_public(names: &[&str]) -> Option<Folder> {
    let Some(models) = std::env::var_os("KERNLET_MODELS").map(PathBuf::from) else {
        kernlet::testing::skip("models", "KERNLET_MODELS is not set");
        return None;
    };
    let copy = |folder: Folder, name: &&str| folder.with(name, std::fs::read(models.join(name)).unwrap());
    Some(names.iter().fold(Folder::new(), copy))
}

#[test]
fn each_gives_the_rows_of_tflite_micro_in_the_least_pool() {
    for (name, least) in [
        ("hello_world_int8", 32),
        ("micro_speech_quantized", 5960),
        ("person_detect", 55_296),
        ("kws_ref_model", 16_000),
        ("pretrainedResnet_quant", 49_152),
    ] {
        let [model, x, y] = ["tflite", "in.npy", "out.npy"].map(|extension| format!("{name}.{extension}"));
        let Some(folder) = with_public(&[&model, &x, &y]) else { return };
        let text =
            printed(&folder, &format!("infer {model} --in {x} --out y.npy --backend soft --pool {least}"));
        assert_eq!(printed_pool(&text), least);
        assert_eq!(folder.array::<i8>("y.npy").1, folder.array::<i8>(&y).1, "{name}");
    }
}

#[test]
fn the_person_is_found_and_the_empty_room_is_empty() {
    let files = ["person_detect.tflite", "person_detect.out.npy", "person.bmp", "no_person.bmp"];
    let Some(folder) = with_public(&files) else { return };
    let infer = |rest: &str| {
        let text = printed(&folder, &format!("infer {} --backend soft --out y.npy --in {rest}", files[0]));
        (text, folder.array::<i8>("y.npy").1)
    };
    let upstream = folder.array::<i8>(files[1]).1;
    let (text, scores) = infer("person.bmp");
    assert!(text.starts_with("input 0: class 1 "), "{text}");
    assert_eq!(scores, upstream[..2]);
    assert!(infer("no_person.bmp").0.starts_with("input 0: class 0 "));
    // This one is a plain photograph, but upstream's test reads its bytes as int8 too.
    assert_eq!(infer("no_person.bmp --pixels signed").1, upstream[2..4]);
}
