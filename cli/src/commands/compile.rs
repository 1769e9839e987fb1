//! `kernlet compile`: writes a package, one form of a kernel, or a model's stored program.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use kernlet::Board;
use kernlet::compiler::Native;
use kernlet::compiler::bytecode::listing;
use kernlet::package::FormKind;

use crate::kernel::{Built, KernelArgs};
use crate::model::{ImportArgs, ModelFile};
use crate::output;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Spirv,
    Glsl,
    Bytecode,
    FixedBytecode,
    /// Native code in floats, as build scripts link it
    Rust,
    /// Native code in fixed point
    FixedRust,
}

impl Form {
    /// The form that a package holds it as, or the arithmetic of native code.
    fn kind(self) -> Result<FormKind, Native> {
        match self {
            Self::Spirv => Ok(FormKind::Spirv),
            Self::Glsl => Ok(FormKind::Glsl),
            Self::Bytecode => Ok(FormKind::Bytecode),
            Self::FixedBytecode => Ok(FormKind::FixedBytecode),
            Self::Rust => Err(Native::Float),
            Self::FixedRust => Err(Native::Fixed),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    kernel: KernelArgs,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write this one form in place of a package
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,
    /// Write bytecode as text
    #[arg(long, requires = "emit")]
    listing: bool,
    /// The forms that the package holds [default: all that can be made]
    #[arg(long, value_name = "FORM,...", value_delimiter = ',', conflicts_with = "emit")]
    forms: Vec<Form>,
    /// Put the source and its line numbers in the package
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    import: ImportArgs,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    if args.kernel.is_model() { compile_model(args) } else { compile_kernel(args) }
}

fn compile_model(args: &Args) -> Result<()> {
    ensure!(
        !args.kernel.has_options() && args.emit.is_none() && args.forms.is_empty() && !args.debug,
        "a model takes only `--board`, `--fraction-bits`, `--signature`, `--shape` and `-o`; the other flags are for kernels"
    );
    let file = ModelFile::read(&args.kernel.path, &args.import)?;
    output::check(args.output.as_deref().as_slice(), &[&args.kernel.path])?;
    deliver(args, &file.store(args.kernel.board.unwrap_or(Board::PORTABLE), args.kernel.fraction_bits)?)
}

fn compile_kernel(args: &Args) -> Result<()> {
    ensure!(
        !args.import.is_set(),
        "`--signature`, `--shape`, `--dim` and `--constant` are for a `.tflite` or `.onnx` model"
    );
    ensure!(
        args.forms.iter().all(|form| form.kind().is_ok()),
        "a package cannot hold Rust; `--emit` prints it"
    );
    let asked: Vec<FormKind> =
        args.emit.iter().chain(&args.forms).filter_map(|form| form.kind().ok()).collect();
    let kernel = args.kernel.read()?;
    output::check(args.output.as_deref().as_slice(), &[&args.kernel.path])?;
    let built = kernel.build(|options| {
        match args.emit.map(Form::kind) {
            Some(Err(arithmetic)) => options.forms(&[]).native(arithmetic),
            _ if asked.is_empty() => options,
            _ => options.forms(&asked),
        }
        .debug(args.debug)
    })?;
    built.print_warnings();
    let bytes = match args.emit.map(Form::kind) {
        Some(Ok(kind)) => built.form(kind)?.bytes,
        Some(Err(_)) => match &built {
            Built::Compiled(compiled) => compiled.rust().unwrap_or_default().as_bytes(),
            _ => bail!("Rust is printed from a kernel's source, and this is a package"),
        },
        None => {
            ensure!(
                matches!(built, Built::Compiled(_)),
                "the kernel is a package already; `--emit` takes a form out of it"
            );
            for &kind in FormKind::ALL.iter().filter(|_| asked.is_empty()) {
                if let Err(why) = built.form(kind) {
                    crate::warn(format_args!("the package holds no {kind}: {why}"));
                }
            }
            built.package().bytes()
        }
    };
    let listing = match (args.listing, args.emit) {
        (false, _) => None,
        (true, Some(Form::Bytecode | Form::FixedBytecode)) => {
            Some(listing(bytes).context("the bytecode is malformed")?)
        }
        (true, _) => {
            bail!("`--listing` is for bytecode; GLSL and Rust are text already, and `spirv-dis` lists SPIR-V")
        }
    };
    deliver(args, listing.as_ref().map_or(bytes, String::as_bytes))
}

fn deliver(args: &Args, bytes: &[u8]) -> Result<()> {
    if let Some(path) = &args.output {
        return output::save(&[(path, Box::new(|file| file.write_all(bytes)))]);
    }
    let is_text = args.listing || matches!(args.emit, Some(Form::Glsl | Form::Rust | Form::FixedRust));
    ensure!(is_text || !std::io::stdout().is_terminal(), "the result is not text: give `-o FILE`, or a pipe");
    output::print(bytes)
}
