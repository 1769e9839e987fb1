//! From a source to a package: which forms are made, and whether the kernel fits its board.

use kernlet_core::package::{BindingKind, Form, FormKind, PackageWriter};
use kernlet_core::{Board, Features, Limit, Package};

use crate::error::{Error, Result, Warning};
use crate::shader::{Language, Shader};
use crate::{Compiled, Native, Options, Source, harden, limits, panics, rust};

/// One form of a kernel, as its maker hands it over.
pub(crate) struct Made {
    pub bytes: Vec<u8>,
    /// What a device must offer to run it.
    pub features: Features,
    /// The least scratch memory that the interpreter needs, in bytes.
    pub scratch: u32,
    pub warnings: Vec<Warning>,
    /// Chunks for the package's debug data.
    pub debug: Vec<u8>,
}

impl Made {
    pub(crate) fn new(bytes: Vec<u8>, features: Features) -> Self {
        Self { bytes, features, scratch: 0, warnings: Vec::new(), debug: Vec::new() }
    }
}

/// Each form has one line here.
fn make(kind: FormKind, shader: &Shader, options: &Options) -> Result<Made> {
    match kind {
        FormKind::Spirv => harden::harden(&*harden::bound_loops(shader, options)?, options.has_dot_product),
        FormKind::Bytecode | FormKind::FixedBytecode => crate::bytecode::make(kind, shader, options),
        FormKind::Glsl => crate::glsl::make(&*harden::bound_loops(shader, options)?),
        _ => Err(Error::new(format!("this compiler cannot make {kind}"))),
    }
}

/// Compiles one entry point of a kernel into a package.
///
/// The same source and options always give the same bytes.
///
/// ```
/// use kernlet_compiler::{Options, compile};
///
/// let source = "
///     override gain = 2.0;
///     @group(0) @binding(0) var<storage, read_write> samples: array<f32>;
///     @compute @workgroup_size(64) fn amplify(@builtin(global_invocation_id) id: vec3u) {
///         samples[id.x] *= gain;
///     }";
/// let compiled = compile(source, &Options::new().set("gain", 0.5))?;
/// assert_eq!(compiled.package().interface().name(), "amplify");
/// # Ok::<(), kernlet_compiler::Error>(())
/// ```
pub fn compile<'a>(source: impl Into<Source<'a>>, options: &Options) -> Result<Compiled> {
    let source = source.into();
    // The stack that the stated limits need is more than a caller's thread can be expected to have.
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name("kernlet-compiler".into()).stack_size(limits::STACK_BYTES);
        let thread = thread
            .spawn_scoped(scope, || panics::catch(|| compile_here(&source, options)))
            .map_err(|error| Error::new(format!("the compiler cannot start its thread: {error}")))?;
        let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map_err(|why| Error::new(format!("the compiler failed on {}: {why}", source.name)))?
    })
}

fn compile_here(source: &Source<'_>, options: &Options) -> Result<Compiled> {
    if !limits::FRACTION_BITS.contains(&options.fraction_bits_or_default()) {
        let (least, most) = limits::FRACTION_BITS.into_inner();
        return Err(Error::new(format!(
            "fixed point takes {least} to {most} fraction bits, not {}",
            options.fraction_bits_or_default()
        )));
    }
    let shader = Shader::new(source, options)?;
    let declarations: Vec<_> =
        shader.bindings.iter().chain(&shader.unused).map(|binding| binding.as_stored()).collect();
    let mut writer =
        PackageWriter::new(&shader.name, shader.workgroup_size, shader.workgroup_memory, &declarations);
    if let Some(board) = &options.board {
        check_board(&shader, &writer.finish(), board)?;
    }

    let kinds: Vec<FormKind> = match &options.forms {
        Some(kinds) => kinds.iter().copied().collect(),
        None if options.without_gpu && options.native.is_some() => Vec::new(),
        None if options.without_gpu => vec![FormKind::Bytecode, FormKind::FixedBytecode],
        None => FormKind::ALL.to_vec(),
    };
    let (mut warnings, mut omitted) = (shader.warnings.clone(), Vec::new());
    let mut debug = shader.sources.encode();
    for &kind in &kinds {
        let made = match make(kind, &shader, options).and_then(|made| offered(&shader, made, options)) {
            Ok(made) => made,
            Err(error) if options.forms.is_some() => return Err(error),
            Err(error) => {
                omitted.push((kind, error));
                continue;
            }
        };
        if let Some(board) = options.board.filter(|board| made.scratch > board.limits.scratch) {
            return Err(over_limit(&shader, &board, Limit::Scratch, made.scratch, board.limits.scratch));
        }
        let mut form = Form::new(kind, made.features, &made.bytes);
        form.scratch = made.scratch;
        form.fraction_bits =
            if kind == FormKind::FixedBytecode { options.fraction_bits_or_default() } else { 0 };
        writer.form(form);
        debug.extend(made.debug);
        for warning in made.warnings {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    if !kinds.is_empty() && omitted.len() == kinds.len() {
        return Err(omitted.swap_remove(0).1);
    }
    if options.debug {
        writer.debug(&debug);
    }
    // Constants that do not fit fixed point are found while its bytecode is made.
    if options.native.is_some_and(|native| native != Native::Float)
        && !kinds.contains(&FormKind::FixedBytecode)
    {
        warnings.extend(
            make(FormKind::FixedBytecode, &shader, options).into_iter().flat_map(|made| made.warnings),
        );
    }
    let mut compiled = Compiled::new(writer.finish(), shader.language == Language::Wgsl, warnings, omitted)?;
    if kinds.is_empty() {
        compiled.data_types = crate::data_type::of_bindings(&shader);
    }
    if options.typed_bindings {
        compiled.rust = rust::typed_bindings(&shader) + "\n";
    }
    if let Some(native) = options.native {
        let (code, scratch) = rust::native(&shader, options, native, compiled.package().interface().bytes())?;
        compiled.rust += &code;
        compiled.native_scratch = scratch;
    }
    Ok(compiled)
}

/// A form may need more of a board than the source shows.
fn offered(shader: &Shader, made: Made, options: &Options) -> Result<Made> {
    match options.board.filter(|board| !board.features.contains(made.features)) {
        Some(board) => Err(lacking(shader, &board, made.features - board.features)),
        None => Ok(made),
    }
}

fn lacking(shader: &Shader, board: &Board, features: Features) -> Error {
    let at =
        shader.needs.iter().filter(|need| features.contains(need.feature)).find_map(|need| need.position);
    shader.error(at, format!("kernel `{}` needs {features}, which {} lacks", shader.name, board.name))
}

fn check_board(shader: &Shader, package: &[u8], board: &Board) -> Result<()> {
    let package = Package::parse(package).map_err(|error| Error::new(error.to_string()))?;
    if let Err(kernlet_core::Error::KernelOverLimit { limit, value, max, .. }) =
        board.limits.check(&package.interface())
    {
        return Err(over_limit(shader, board, limit, value, max));
    }
    let missing = shader.features() - board.features;
    if missing.is_empty() { Ok(()) } else { Err(lacking(shader, board, missing)) }
}

fn over_limit(shader: &Shader, board: &Board, limit: Limit, value: u32, max: u32) -> Error {
    let of_kind = |kind| shader.bindings.iter().filter(move |binding| binding.kind == kind);
    let of_size = |kind| of_kind(kind).find(|binding| binding.min_size == value)?.position;
    let one_too_many = |kind| of_kind(kind).nth(max as usize)?.position;
    let at = match limit {
        Limit::WorkgroupMemory => shader.workgroup_position,
        Limit::StorageBindings => one_too_many(BindingKind::Storage),
        Limit::UniformBindings => one_too_many(BindingKind::Uniform),
        Limit::StorageRange => of_size(BindingKind::Storage),
        Limit::UniformRange => of_size(BindingKind::Uniform),
        Limit::ImmediateSize => of_size(BindingKind::Immediate),
        _ => shader.position,
    };
    shader
        .error(at, format!("kernel `{}` needs {value} {limit}, but {} allows {max}", shader.name, board.name))
}
