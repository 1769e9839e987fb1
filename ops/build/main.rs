//! Compiles the kernels of every op.

mod int8;
mod long;
mod tensors;

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use kernlet_compiler::Options;
use kernlet_compiler::build::Kernels;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    describe_processor()?;
    let has_gpus = std::env::var("CARGO_CFG_TARGET_OS")? != "none";
    let mut kernels = int8::add(tensors::add(Kernels::new())?, has_gpus)?;
    if has_gpus {
        kernels = long::add(int8::add_for_gpus(tensors::add_for_gpus(kernels)?)?)?;
    }
    Ok(kernels.compile()?)
}

/// Says which loops the target may need, which no stable `cfg` does.
fn describe_processor() -> Result<()> {
    let target = std::env::var("TARGET")?;
    let is_bare = std::env::var("CARGO_CFG_TARGET_OS")? == "none";
    let is_any_of = |families: &[&str]| families.iter().any(|family| target.starts_with(family));
    for (name, holds) in [
        ("mcu", is_bare && std::env::var("CARGO_CFG_TARGET_POINTER_WIDTH")? == "32"),
        ("arm_baseline", is_bare && is_any_of(&["thumbv6m", "thumbv8m.base"])),
        // Some or all of the target's processors have the DSP extension.
        ("arm_dsp", is_bare && is_any_of(&["thumbv7em", "thumbv8m.main"])),
        ("arm_v8", is_bare && is_any_of(&["thumbv8m.main"])),
        ("riscv_mul", is_bare && is_any_of(&["riscv32im"])),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    Ok(())
}

/// Adds the kernel that `files` make together.
fn joined(kernels: Kernels, name: &str, files: &[&str], options: Options) -> Result<Kernels> {
    with_source(kernels, name, &source(files)?, options)
}

/// The text of `files`, named from `kernels/` without `.wgsl`. WGSL has no imports.
fn source(files: &[&str]) -> Result<String> {
    files.iter().map(|file| Ok(fs::read_to_string(format!("kernels/{file}.wgsl"))?)).collect()
}

fn with_source(kernels: Kernels, name: &str, source: &str, options: Options) -> Result<Kernels> {
    let path = PathBuf::from(std::env::var("OUT_DIR")?).join(format!("{name}.wgsl"));
    let mut whole = File::create(&path)?;
    whole.write_all(source.as_bytes())?;
    // Cargo watches this file too, and would run the script again for one that is newer than its start.
    whole.set_modified(SystemTime::UNIX_EPOCH)?;
    Ok(kernels.variant(name, path, options))
}
