//! The model that a command works on: a `.tflite` or `.onnx` file, or a stored program.
#![allow(unsafe_code, reason = "whoever names a file on the command line vouches for it")]

mod engine;
mod fit;
mod metadata;
mod onnx;
mod outline;
mod table;
mod tflite;

use std::borrow::Borrow;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernlet::graph::{Graph, ModelOptions, Target};
use kernlet::ops::int8;
use kernlet::ops::program::{Program, ProgramError, writer};
use kernlet::tflite::Description;
use kernlet::{BackendKind, Board, Device, Options};

use self::engine::Code;
pub(crate) use self::engine::Loaded;
pub(crate) use self::fit::has_gpu;
use self::fit::software;
use self::metadata::Metadata;
pub(crate) use self::outline::{Outline, Port};
pub(crate) use self::tflite::ImportArgs;
use crate::device::MAX_ALIGNMENT;
use crate::output::inert;
use crate::parse::has_extension;

/// The model, and how to import it.
#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// A .tflite or .onnx file, or a program that `kernlet compile` stored
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    #[command(flatten)]
    pub import: ImportArgs,
}

/// The bytes of a model's file, and what those of a `.tflite` file declare.
pub(crate) struct ModelFile<'a> {
    path: &'a Path,
    import: &'a ImportArgs,
    bytes: &'static [u8],
    pub declared: Description,
}

/// A model that is ready to load.
pub(crate) struct Model {
    pub code: Code,
    pub outline: Outline,
    pub metadata: Metadata,
    /// The only backend that it has kernels for.
    pub backend: Option<BackendKind>,
}

impl<'a> ModelFile<'a> {
    pub(crate) fn read(path: &'a Path, import: &'a ImportArgs) -> Result<Self> {
        let bytes = leak(&std::fs::read(path).with_context(|| cannot_use(path))?);
        Ok(Self { path, import, bytes, declared: import.describe(bytes) })
    }

    /// Whether a file has the name or the first bytes of a model.
    pub(crate) fn is_one(path: &Path) -> bool {
        let is = |wanted| has_extension(path, wanted);
        let mut start = [0; 8];
        // Reading from a pipe would take its bytes.
        let is_read = path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        is("tflite") || is("onnx") || is("knp") || is_read && (start.ends_with(b"TFL3") || is_program(&start))
    }

    /// Whether it is a stored program, and so cannot be compiled again.
    pub(crate) fn is_stored(&self) -> bool {
        is_program(self.bytes)
    }

    /// Prepares it for a device that is open, such as a checker.
    pub(crate) fn prepare_on(&self, device: &Device, arrays: &[&[u64]]) -> Result<Model> {
        self.try_prepare(|| Ok(Destination::Device(device)), arrays).with_context(|| cannot_use(self.path))
    }

    /// All that decides what is imported from it.
    pub(crate) fn identity(&self) -> impl std::hash::Hash {
        (self.bytes, self.import)
    }

    /// Prepares it for the device that `options` choose. Open extents of its inputs follow the shapes of `arrays`.
    pub(crate) fn prepare(&self, mut options: Options, arrays: &[&[u64]]) -> Result<Model> {
        // The pool is sized from the program, so this device serves only to say what to compile or choose for.
        options.pool = MAX_ALIGNMENT;
        self.try_prepare(|| Ok(Destination::Device(kernlet::open_with(&options)?)), arrays)
            .with_context(|| cannot_use(self.path))
    }

    /// Prepares it with no driver: for the GPU of a board that has one, or else for software.
    pub(crate) fn prepare_for(&self, board: Option<Board>) -> Result<Model> {
        match board.filter(|&board| has_gpu(board)) {
            Some(board) => self
                .try_prepare::<Device>(|| Ok(Destination::Board(board)), &[])
                .with_context(|| cannot_use(self.path)),
            None => self.prepare(software(board), &[]),
        }
    }

    /// The bytes of a stored program for every backend of `board`.
    pub(crate) fn store(&self, board: Board, fraction_bits: Option<u8>) -> Result<Vec<u8>> {
        let store = || {
            let graph = self.graph(&[])?;
            let compiled = graph
                .compile(&fraction_bits.into_iter().fold(Target::board(board), Target::fraction_bits))?;
            let bytes = writer::with_notes(&compiled.program(), &Metadata::of(&self.declared).to_notes())?;
            let model = Model::stored(Program::from_static(leak(&bytes))?)?;
            model.check(model.pool_on(Some(board))?, Some(board))?;
            anyhow::Ok(bytes)
        };
        store().with_context(|| cannot_use(self.path))
    }

    /// The model in the form that firmware includes.
    pub(crate) fn for_firmware(
        &self,
        reuses_input: bool,
        limit: Option<usize>,
        fraction_bits: Option<u8>,
    ) -> Result<int8::Model> {
        let make = || {
            let options = limit
                .into_iter()
                .fold(ModelOptions::new().reuse_input(reuses_input), ModelOptions::activation_limit);
            let options = fraction_bits.into_iter().fold(options, ModelOptions::fixed_point);
            anyhow::Ok(self.graph(&[])?.model(&options)?)
        };
        make().with_context(|| cannot_use(self.path))
    }

    /// A network again as a program with the same ports, and with steps that are made for `device`.
    pub(crate) fn recompiled(&self, network: &Model, device: &Device) -> Option<Model> {
        (network.code.is_network() && device.kind() != BackendKind::Fixed).then_some(())?;
        let mut program = Destination::Device(device).compile(&self.graph(&[]).ok()?).ok()?;
        let sizes = |model: &Model| {
            model.outline.inputs.iter().chain(&model.outline.outputs).map(Port::bytes).collect::<Vec<_>>()
        };
        (sizes(&program) == sizes(network)).then_some(())?;
        program.outline.outputs.clone_from(&network.outline.outputs);
        Some(program)
    }

    fn graph(&self, arrays: &[&[u64]]) -> Result<Graph> {
        let ImportArgs { signature, shapes, onnx } = self.import;
        if has_extension(self.path, "onnx") {
            ensure!(signature.is_none(), "`--signature` is for a `.tflite` model");
            return onnx.graph(self.path, self.bytes, shapes, arrays);
        }
        ensure!(!onnx.is_set(), "`--dim` and `--constant` are for a `.onnx` model");
        self.import.graph(self.bytes, &self.declared, arrays)
    }

    fn try_prepare<D: Borrow<Device>>(
        &self,
        destination: impl FnOnce() -> Result<Destination<D>>,
        arrays: &[&[u64]],
    ) -> Result<Model> {
        match Program::from_static(self.bytes) {
            Err(ProgramError::NotAProgram) => {}
            program => {
                ensure!(
                    !self.import.is_set(),
                    "a program's signature and shapes were fixed when it was compiled"
                );
                let (program, destination) = (program?, destination()?);
                return Ok(Model {
                    metadata: Metadata::from_notes(program.notes())?,
                    ..destination.take(program)?
                });
            }
        }
        let (code, backend) = match self.import.int8(self.bytes, &self.declared, arrays) {
            Some(model) => (Code::Network(model.leak().into()), None),
            None => {
                let graph = self.graph(arrays)?;
                let Model { code, backend, .. } = destination()?.compile(&graph)?;
                (code, backend)
            }
        };
        let mut outline = code.outline();
        let declared = self.declared.inputs.iter().zip(&mut outline.inputs);
        for (declared, port) in declared.chain(self.declared.outputs.iter().zip(&mut outline.outputs)) {
            port.name = inert(&declared.name);
        }
        Ok(Model { code, outline, metadata: Metadata::of(&self.declared), backend })
    }
}

/// What a model is prepared for.
enum Destination<D> {
    Device(D),
    Board(Board),
}

impl<D: Borrow<Device>> Destination<D> {
    fn compile(&self, graph: &Graph) -> Result<Model> {
        let target = match self {
            Self::Device(device) => Target::device(device.borrow()),
            Self::Board(board) => Target::board(*board),
        };
        self.take(Program::from_static(leak(graph.compile(&target)?.bytes()))?)
    }

    /// A device takes the version of the program that it runs.
    fn take(&self, program: Program<'static>) -> Result<Model> {
        let Self::Device(device) = self else { return Model::stored(program) };
        Ok(Model {
            backend: Some(device.borrow().kind()),
            ..Model::stored(program.for_device(device.borrow()))?
        })
    }
}

impl Model {
    fn stored(program: Program<'static>) -> Result<Self> {
        // SAFETY: the user has asked for this file to be run, as they might a program. The manual says so.
        let code = Code::Program(unsafe { program.assume_trusted() }.into());
        Ok(Self {
            outline: code.outline(),
            code,
            metadata: Metadata::from_notes(program.notes())?,
            backend: None,
        })
    }
}

fn is_program(start: &[u8]) -> bool {
    !matches!(Program::parse(start), Err(ProgramError::NotAProgram))
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", path.display())
}

/// A copy that starts on a cache line and lasts until the command ends, so that software can use it in place.
fn leak(bytes: &[u8]) -> &'static [u8] {
    const LINE: usize = 64;
    let room = vec![0; bytes.len() + LINE].leak();
    let start = room.as_ptr().align_offset(LINE);
    let copy = &mut room[start..][..bytes.len()];
    copy.copy_from_slice(bytes);
    copy
}
