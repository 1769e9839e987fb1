//! Imports the model, works out how it quantises the features, and names the chip's linker scripts.

use std::{env, fs};

use kernlet_tflite::Options;

/// In a copy, this is the path of your own microWakeWord model. `prepare` fetches this one.
const MODEL: &str = "../target/wake-word/model.tflite";
/// What such a model takes one step of a feature for.
const FEATURE_STEP: f32 = 1.0 / 25.6;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if env::var("CARGO_CFG_TARGET_OS")? == "none" {
        for script in ["link.x", "defmt.x"] {
            println!("cargo::rustc-link-arg=-T{script}");
        }
    }
    println!("cargo::rerun-if-changed={MODEL}");
    let model = kernlet_tflite::read(MODEL, &Options::new())?;
    model.save("wake-word")?;
    let input = model.inputs()[0].quantisation();
    let factor = (FEATURE_STEP / input.scale * 65_536.0).round();
    Ok(fs::write(env::var("OUT_DIR")? + "/quantisation.rs", format!("({factor}, {})", input.zero_point))?)
}
