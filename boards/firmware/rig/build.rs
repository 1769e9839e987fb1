//! Writes `rig.x`, the one linker script that an image names: its board's memory, and defmt's if it prints.

use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = env::var("OUT_DIR")?;
    let memory = if env::var("TARGET")?.starts_with("thumbv6m") {
        include_str!("../microbit/memory.x")
    } else {
        include_str!("../mps2-an386/memory.x")
    };
    let logs = if env::var_os("CARGO_FEATURE_FIGURES").is_some() { "INCLUDE defmt.x\n" } else { "" };
    fs::write(format!("{out}/memory.x"), memory)?;
    fs::write(format!("{out}/rig.x"), format!("INCLUDE link.x\n{logs}"))?;
    println!("cargo::rustc-link-search={out}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
