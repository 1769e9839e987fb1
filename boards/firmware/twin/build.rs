//! Imports the model that `TWIN_MODEL` names.

use kernlet_tflite::{Error, Options};

fn main() -> Result<(), Error> {
    println!("cargo::rustc-link-arg=-Trig.x");
    kernlet_tflite::build(env!("TWIN_MODEL"), "model", &Options::new().reuse_input(true))
}
