//! Turns GLSL into programs, by way of the disk cache.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use glow::HasContext as _;
use kernlet_core::backend::{Bound, DiskCache, LoadedKernel, Witness, is_in_place};
use kernlet_core::package::Interface;
use kernlet_core::{Error, Features, Limits, Result};

use crate::bindings::{Point, Range};
use crate::context::{Context, Gl, Object};
use crate::watched::watch;

/// A linked compute program.
pub(crate) struct Program {
    context: Arc<Context>,
    name: glow::Program,
}

impl Program {
    pub(crate) fn bind(&self, gl: &Gl<'_>) {
        gl.bind(Point::Program, Range::whole(self.name.0));
    }

    /// Binds one of the backend's own programs, and sets its `uvec4` uniforms from location 0 on.
    pub(crate) fn bind_with(&self, gl: &Gl<'_>, uniforms: &[[u32; 4]]) {
        self.bind(gl);
        for (location, &[x, y, z, w]) in (0..).zip(uniforms) {
            // SAFETY: the context is current.
            unsafe { gl.uniform_4_u32(Some(&glow::NativeUniformLocation(location)), x, y, z, w) };
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.context.dispose([Object::Program(self.name)]);
    }
}

/// Makes the programs of one context.
pub(crate) struct Linker {
    context: Arc<Context>,
    cache: Option<DiskCache>,
}

impl Linker {
    pub(crate) fn new(context: &Arc<Context>, folder: Option<&Path>) -> Result<Self> {
        // SAFETY: the context is current, and this is one number.
        let formats = unsafe { context.enter()?.get_parameter_i32(glow::NUM_PROGRAM_BINARY_FORMATS) };
        let functions = &context.functions;
        let adapter = ["gles", &functions.vendor, &functions.renderer, &functions.version].join("\0");
        let cache = folder.filter(|_| formats > 0).map(|folder| DiskCache::new(folder, adapter.as_bytes()));
        Ok(Self { context: context.clone(), cache })
    }

    /// # Safety
    ///
    /// The source may reach a driver: it is ours, or from a trusted package.
    pub(crate) unsafe fn link(&self, source: &str) -> Result<Program> {
        // The disk is read and written with the context free.
        let cached = self.cache.as_ref().and_then(|cache| cache.load(source.as_bytes()));
        let gl = self.context.enter()?;
        // SAFETY: the context is current.
        let name = unsafe { gl.create_program() }.map_err(|_| gl.failure("glCreateProgram"))?;
        let program = Program { context: self.context.clone(), name };
        if cached.is_some_and(|cached| load_binary(&gl, name, &cached)) {
            return Ok(program);
        }
        // SAFETY: the context is current, and the caller vouches for the source.
        let binary = unsafe {
            gl.program_binary_retrievable_hint(name, self.cache.is_some());
            compile(&gl, name, source)?;
            self.cache.as_ref().zip(self.cache.as_ref().and_then(|_| gl.get_program_binary(name)))
        };
        // A binary is only a help, and the errors of asking for one must not be laid at the next work's door.
        let sound = gl.check("glGetProgramBinary").is_ok();
        drop(gl);
        if let Some((cache, binary)) = binary.filter(|(_, binary)| sound && !binary.buffer.is_empty()) {
            let data = [&binary.format.to_le_bytes()[..], &binary.buffer].concat();
            if let Err(error) = cache.save(source.as_bytes(), &data) {
                log::warn!("a program binary cannot be saved: {error}");
            }
        }
        Ok(program)
    }
}

/// Whether the driver took a cached format and binary. It may refuse them at any time.
fn load_binary(gl: &Gl<'_>, program: glow::Program, cached: &[u8]) -> bool {
    let Some((format, buffer)) = cached.split_first_chunk() else { return false };
    let binary = glow::ProgramBinary { format: u32::from_le_bytes(*format), buffer: buffer.to_vec() };
    // SAFETY: the context is current, and the cache has checked that this driver made these very bytes.
    unsafe {
        gl.program_binary(program, &binary);
        gl.check("glProgramBinary").is_ok() && gl.get_program_link_status(program)
    }
}

unsafe fn compile(gl: &Gl<'_>, program: glow::Program, source: &str) -> Result<()> {
    // SAFETY: the context is current, and the caller vouches for the source.
    unsafe {
        let shader = gl.create_shader(glow::COMPUTE_SHADER).map_err(|_| gl.failure("glCreateShader"))?;
        gl.shader_source(shader, source);
        gl.compile_shader(shader);
        let refusal = if gl.get_shader_compile_status(shader) {
            gl.attach_shader(program, shader);
            gl.link_program(program);
            gl.detach_shader(program, shader);
            (!gl.get_program_link_status(program))
                .then(|| ("glLinkProgram", gl.get_program_info_log(program)))
        } else {
            Some(("glCompileShader", gl.get_shader_info_log(shader)))
        };
        gl.delete_shader(shader);
        gl.check("glLinkProgram")?;
        gl.check_reset()?;
        refusal.map_or(Ok(()), |(call, message)| {
            log::error!("the driver refused a kernel: {}", String::from_utf8_lossy(message.as_bytes()));
            Err(Error::Driver { call, result: "a message, which is in the log" })
        })
    }
}

/// A kernel that [`Gles`](crate::Gles) has loaded.
#[derive(Clone)]
pub struct Kernel(Arc<Loaded>);

struct Loaded {
    program: Program,
    /// For dispatches in place: the source with no `readonly` buffer, which a driver may take as memory that
    /// never changes. Its program is made at the first of them.
    aliased: Option<(String, OnceLock<Program>)>,
    bounds_loops: bool,
    /// A number that no other kernel has, if it takes a witness.
    watched: Option<u64>,
    interface: Box<[u8]>,
}

impl Kernel {
    /// # Safety
    ///
    /// The source is the GLSL form of a trusted package, and has this interface and these features. With a
    /// `watchdog`, those are the driver's limits.
    pub(crate) unsafe fn new(
        linker: &Linker,
        source: &str,
        interface: Interface<'_>,
        features: Features,
        watchdog: Option<&Limits>,
    ) -> Result<Self> {
        let bounds_loops = features.contains(Features::LOOP_BOUND);
        let watched = watchdog
            .and_then(|limits| Witness::add_to(&interface, bounds_loops, limits, |n| watch(source, n)));
        let (mut source, watched) =
            watched.map_or((Cow::Borrowed(source), None), |(source, id)| (source.into(), Some(id)));
        if features.contains(Features::PRECISE) && linker.context.functions.is_es_3_2 {
            source = source.replacen("#version 310 es", "#version 320 es", 1).into();
        }
        let aliased = source.replace(") readonly buffer ", ") buffer ");
        Ok(Self(Arc::new(Loaded {
            // SAFETY: the caller's promise.
            program: unsafe { linker.link(&source) }?,
            aliased: (aliased != source).then(|| (aliased, OnceLock::new())),
            bounds_loops,
            watched,
            interface: interface.bytes().into(),
        })))
    }

    /// The program that is right for these arguments.
    pub(crate) fn program(&self, bindings: &[Bound<'_>]) -> Result<&Program> {
        let Some((source, aliased)) = self.0.aliased.as_ref().filter(|_| is_in_place(bindings)) else {
            return Ok(&self.0.program);
        };
        if let Some(program) = aliased.get() {
            return Ok(program);
        }
        // This may run in a frame, so it leaves out the disk cache, which allocates.
        let linker = Linker { context: self.0.program.context.clone(), cache: None };
        // SAFETY: the source is a trusted one, less a qualifier.
        let program = unsafe { linker.link(source) }?;
        Ok(aliased.get_or_init(|| program))
    }

    /// Whether it takes a loop report after its own storage buffers.
    pub(crate) fn bounds_loops(&self) -> bool {
        self.0.bounds_loops
    }

    /// Its number for the pacer, if it takes a witness after all its other storage buffers.
    pub(crate) fn watched(&self) -> Option<u64> {
        self.0.watched
    }
}

impl LoadedKernel for Kernel {
    fn interface(&self) -> Interface<'_> {
        Interface::new(&self.0.interface)
    }
}
