//! Imports the model, and names the linker scripts.

use kernlet_tflite::Options;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory.x");
    for script in ["link.x", "defmt.x"] {
        println!("cargo::rustc-link-arg=-T{script}");
    }
    // In a copy, this is the path of your own file, from this folder.
    let path = concat!(env!("KERNLET_MODELS", "name the folder that has the model"), "/kws_ref_model.tflite");
    kernlet_tflite::build(path, "keywords", &Options::new().reuse_input(true))?;
    Ok(())
}
