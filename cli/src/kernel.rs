//! The kernel that a command works on: a source to compile, or a package.
#![allow(unsafe_code, reason = "whoever names a file on the command line vouches for it")]

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kernlet::compiler::data_type::DataType;
use kernlet::compiler::{Compiled, Options, Source};
use kernlet::package::{Binding, BindingKind, Form, FormKind};
use kernlet::{Board, Package};

use crate::parse;

/// The kernel, and how to compile it.
#[derive(clap::Args)]
pub(crate) struct KernelArgs {
    /// A .wgsl, .spv or .knl file; `compile` also takes a .tflite or .onnx model
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// The entry point, if there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set an override or a specialisation constant, by name or id
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse::pair::<String>)]
    set: Vec<(String, String)>,
    /// Define a WGSL const, or replace its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse::pair::<String>)]
    define: Vec<(String, String)>,
    /// Define a WGSL type alias, or replace its type
    #[arg(long, value_name = "NAME=TYPE", value_parser = parse::pair::<String>)]
    define_type: Vec<(String, String)>,
    /// On a GPU, fail if a loop runs more than N iterations [default: no bound]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    loop_bound: Option<u32>,
    /// Hold the kernel to a board's limits and features
    #[arg(long, value_name = "NAME", value_parser = parse::board(), hide_possible_values = true)]
    pub board: Option<Board>,
    /// Fraction bits in fixed point [default: 16, or the package's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(8..=24))]
    pub fraction_bits: Option<u8>,
}

/// A kernel file, read once.
pub(crate) enum Kernel {
    Source(Source<'static>, Box<Options>),
    Package(Vec<u8>),
}

/// A kernel's package.
pub(crate) enum Built<'a> {
    Compiled(Compiled),
    Read(Package<'a>),
}

impl KernelArgs {
    /// Whether the file is a model to import, and no kernel.
    pub(crate) fn is_model(&self) -> bool {
        parse::has_extension(&self.path, "tflite") || parse::has_extension(&self.path, "onnx")
    }

    /// Whether any flag but `--board` and `--fraction-bits` is given.
    pub(crate) fn has_options(&self) -> bool {
        let lists = [&self.set, &self.define, &self.define_type];
        self.entry.is_some() || self.loop_bound.is_some() || lists.iter().any(|list| !list.is_empty())
    }

    pub(crate) fn read(&self) -> Result<Kernel> {
        let is = |wanted| parse::has_extension(&self.path, wanted);
        if is("knl") {
            return self.read_package().with_context(|| format!("cannot use {}", self.path.display()));
        }
        ensure!(is("wgsl") || is("spv"), "{} is not a `.wgsl`, `.spv` or `.knl` file", self.path.display());
        let mut options = Options::new();
        options = self.entry.iter().fold(options, Options::entry);
        options = self.set.iter().fold(options, |options, (key, value)| options.set(key, &**value));
        options = self.define.iter().fold(options, |options, (name, value)| options.define(name, &**value));
        options = self.define_type.iter().fold(options, |options, (name, ty)| options.define_type(name, ty));
        options = self.loop_bound.into_iter().fold(options, Options::loop_bound);
        options = self.board.into_iter().fold(options, Options::board);
        options = self.fraction_bits.into_iter().fold(options, Options::fraction_bits);
        Ok(Kernel::Source(Source::read(&self.path)?, Box::new(options)))
    }

    fn read_package(&self) -> Result<Kernel> {
        let bytes = std::fs::read(&self.path)?;
        let package = Package::parse(&bytes)?;
        let name = package.interface().name();
        ensure!(
            self.entry.as_ref().is_none_or(|entry| entry == name),
            "its only entry point is `{}`",
            name.escape_debug()
        );
        ensure!(
            self.set.is_empty() && self.define.is_empty() && self.define_type.is_empty(),
            "a package's overrides and definitions were fixed when it was compiled"
        );
        ensure!(self.loop_bound.is_none(), "a package's loop bound was fixed when it was compiled");
        if let Some(board) = &self.board {
            board
                .limits
                .check(&package.interface())
                .with_context(|| format!("it does not fit {}", board.name))?;
        }
        Ok(Kernel::Package(bytes))
    }
}

impl Kernel {
    /// Compiles a source with the options that `adjust` makes of the user's. A package stays as it is.
    pub(crate) fn build(&self, adjust: impl FnOnce(Options) -> Options) -> Result<Built<'_>> {
        Ok(match self {
            Self::Source(source, options) => {
                Built::Compiled(kernlet::compiler::compile(source, &adjust(*options.clone()))?)
            }
            Self::Package(bytes) => Built::Read(Package::parse(bytes)?),
        })
    }
}

impl Built<'_> {
    pub(crate) fn package(&self) -> Package<'_> {
        let package = match self {
            Self::Compiled(compiled) => compiled.package(),
            Self::Read(package) => *package,
        };
        // SAFETY: the user has asked for this file to be run, as they might a program. The manual says so.
        unsafe { package.assume_trusted() }
    }

    /// The type of each used binding. A package tells them by its SPIR-V, which has no names, or else not at all.
    pub(crate) fn data_types(&self) -> Vec<Option<DataType>> {
        let of_package = |package: &Package<'_>| {
            let is_flat = |binding: Binding<'_>| {
                binding.element.is_some_and(|element| element.size() == binding.stride as usize)
            };
            let spirv =
                package.form(FormKind::Spirv).filter(|_| !package.interface().bindings().all(is_flat))?;
            let outline =
                kernlet::compiler::compile(Source::spirv(spirv.bytes), &Options::new().forms(&[])).ok()?;
            // A loop bound's report comes after the kernel's own buffers, and before its immediate block.
            let (mut types, bindings) = (outline.data_types, package.interface().bindings());
            let buffers = bindings.clone().filter(|binding| binding.kind != BindingKind::Immediate).count();
            let extra = types.len().checked_sub(bindings.len())?;
            types.drain(buffers..buffers + extra);
            Some(types)
        };
        match self {
            Self::Compiled(compiled) => compiled.data_types.clone(),
            Self::Read(package) => of_package(package).unwrap_or_default(),
        }
    }

    /// One form, or why it is missing.
    pub(crate) fn form(&self, kind: FormKind) -> Result<Form<'_>> {
        match self {
            Self::Compiled(compiled) => Ok(compiled.form(kind)?),
            Self::Read(package) => package.form(kind).with_context(|| format!("the package holds no {kind}")),
        }
    }

    pub(crate) fn print_warnings(&self) {
        if let Self::Compiled(compiled) = self {
            compiled.warnings().iter().for_each(crate::warn);
        }
    }
}
