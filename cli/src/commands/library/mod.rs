//! `kernlet library`: a model or a kernel as a static library and a header, for C firmware.
//!
//! It fills in the templates beside this file as a Cargo package, and builds that.

mod cargo;
mod kernel;
mod model;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::kernel::KernelArgs;
use crate::model::ImportArgs;
use crate::output;

/// What the start of an arena keeps for the runner. The library checks that as it compiles.
const STATE_BYTES: usize = 128;

#[derive(clap::Args)]
#[command(mut_arg("path", |arg| arg.value_name("FILE").help("A .tflite or .onnx model, or a .wgsl or .spv kernel")))]
#[command(mut_arg("fraction_bits", |arg| arg.help("Compute floats in fixed point, with so many fraction bits")))]
pub(crate) struct Args {
    #[command(flatten)]
    kernel: KernelArgs,
    /// The chip's Rust target, such as thumbv7em-none-eabihf
    #[arg(long)]
    target: String,
    /// What the files and the functions are called [default: the file's name]
    #[arg(long)]
    name: Option<String>,
    /// The folder that gets NAME.h and libNAME.a
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    output: PathBuf,
    /// Let a model's activations overwrite its inputs, which takes less memory
    #[arg(long)]
    reuse_input: bool,
    /// Fit a model's activations in so many bytes
    #[arg(long, value_name = "BYTES")]
    activation_limit: Option<usize>,
    /// A checkout of Kernlet, of this command's version
    #[arg(long, value_name = "FOLDER", env = "KERNLET_SOURCE", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/.."))]
    source: PathBuf,
    #[command(flatten)]
    import: ImportArgs,
}

/// What a model's library and a kernel's differ in.
struct Parts {
    /// What the arena has after the runner's state.
    bytes: usize,
    rust: String,
    declarations: String,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let stem = args.kernel.path.file_stem().unwrap_or_default().to_string_lossy().replace(['-', '.'], "_");
    let name = args.name.clone().unwrap_or(stem);
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_identifier, "`{name}` is no C identifier: give one with `--name`");
    ensure!(
        args.target.contains("-none-")
            && ["thumb", "riscv32"].iter().any(|start| args.target.starts_with(start)),
        "`{}` is not the target of a Cortex-M or a 32-bit RISC-V chip; with an operating system, use the C library",
        args.target
    );
    let package = cargo::Package::new(&name, &args.source)?;

    let Parts { bytes, rust, declarations } =
        if args.kernel.is_model() { model::parts } else { kernel::parts }(args, &package)?;

    let bytes = (STATE_BYTES + bytes).next_multiple_of(8);
    let fill = |text: &str| {
        let sizes = [("@STATE_BYTES@", STATE_BYTES), ("@ARENA_BYTES@", bytes)];
        let text =
            sizes.iter().fold(text.to_owned(), |text, (mark, size)| text.replace(mark, &size.to_string()));
        text.replace("@name@", &name)
            .replace("@NAME@", &name.to_uppercase())
            .replace("@target@", &args.target)
    };
    let library = package.build(&fill(&[include_str!("common.rs.in"), &rust].join("\n")), &args.target)?;
    let header = fill(&include_str!("header.h.in").replace("@declarations@", &declarations));

    std::fs::create_dir_all(&args.output)
        .with_context(|| format!("cannot make {}", args.output.display()))?;
    let paths = [format!("{name}.h"), format!("lib{name}.a")].map(|file| args.output.join(file));
    output::save(&[
        (&paths[0], Box::new(|file| file.write_all(header.as_bytes()))),
        (&paths[1], Box::new(|file| file.write_all(&library))),
    ])?;
    let [header, library] = paths.each_ref().map(|path| path.display());
    output::print(format!("{header} and {library} need an arena of {bytes} bytes\n").as_bytes())
}
