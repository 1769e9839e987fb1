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
    // No stable `cfg` says whether the target has Arm's DSP instructions.
    println!("cargo::rustc-check-cfg=cfg(arm_dsp)");
    if std::env::var("TARGET")?.starts_with("thumbv7em") {
        println!("cargo::rustc-cfg=arm_dsp");
    }
    let mut kernels = int8::add(tensors::add(Kernels::new())?)?;
    if std::env::var("CARGO_CFG_TARGET_OS")? != "none" {
        kernels = long::add(tensors::add_for_gpus(kernels)?)?;
    }
    Ok(kernels.compile()?)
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
