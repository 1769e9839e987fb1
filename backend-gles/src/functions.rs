//! Loads a context's GL functions, after checking all that glow would panic on.

use std::ffi::CStr;
use std::ptr::null;

use glow::HasContext as _;
use kernlet_core::{Error, Result};

use crate::Extensions;
use crate::loader::Loader;
use crate::strings::{self, GetString};

/// The core functions that the backend calls.
pub(crate) const REQUIRED: &str = "glAttachShader glBindBuffer glBindBufferBase glBindBufferRange glBufferData \
    glBufferSubData glClientWaitSync glCompileShader glCopyBufferSubData glCreateProgram glCreateShader \
    glDeleteBuffers glDeleteProgram glDeleteQueries glDeleteShader glDeleteSync glDetachShader \
    glDispatchCompute glDispatchComputeIndirect glFenceSync glFinish glFlush glGenBuffers glGenQueries \
    glGetError glGetInteger64i_v glGetInteger64v glGetIntegeri_v glGetIntegerv glGetProgramBinary \
    glGetProgramInfoLog glGetProgramiv glGetShaderInfoLog glGetShaderiv glGetString glGetStringi \
    glLinkProgram glMapBufferRange glMemoryBarrier glProgramBinary glProgramParameteri glShaderSource \
    glUniform4ui glUnmapBuffer glUseProgram";

/// glow prefers these to the `EXT` forms that ES has, and a dispatching library has a stub for each.
const DESKTOP_ONLY: [&CStr; 3] = [c"glBufferStorage", c"glQueryCounter", c"glGetQueryObjectui64v"];

type GetQuery = unsafe extern "system" fn(u32, u32, *mut i32);
type GetResetStatus = unsafe extern "system" fn() -> u32;
type Unmap = unsafe extern "system" fn(u32) -> u8;
type BindRange = unsafe extern "system" fn(u32, u32, u32, isize, isize);

/// What can be called on one context, and what its driver says of itself.
pub(crate) struct Functions {
    pub(crate) glow: glow::Context,
    pub(crate) vendor: String,
    pub(crate) renderer: String,
    pub(crate) version: String,
    pub(crate) is_es_3_2: bool,
    /// Shaders may use the qualifier `precise`.
    pub(crate) precise: bool,
    pub(crate) subgroups: bool,
    pub(crate) persistent_maps: bool,
    /// The valid bits of a timestamp, or 0 if there are none.
    pub(crate) timer_bits: u32,
    pub(crate) reset_status: Option<GetResetStatus>,
    /// glow's takes `i32`, which an application's own range need not fit.
    pub(crate) bind_range: BindRange,
    /// glow's drops the result, which alone says that the contents were spoilt.
    pub(crate) unmap: Unmap,
}

impl Functions {
    /// # Safety
    ///
    /// The context is current.
    pub(crate) unsafe fn load(loader: &Loader, wanted: Extensions) -> Result<Self> {
        const INCOMPLETE: Error = Error::Unavailable("the GLES library lacks a function of OpenGL ES 3.1");
        // SAFETY: this is its type.
        let get_string = unsafe { loader.function::<GetString>(c"glGetString") }.ok_or(INCOMPLETE)?;
        let [vendor, renderer, version] = [glow::VENDOR, glow::RENDERER, glow::VERSION].map(|name| {
            // SAFETY: the context is current, and the result is null or a static C string.
            let text = unsafe { get_string(name).as_ref().map(|text| CStr::from_ptr(text)) };
            text.and_then(|text| text.to_str().ok()).unwrap_or_default().to_owned()
        });
        let Some(number) = es_version(&version).filter(|&number| number >= (3, 1)) else {
            return Err(Error::Unavailable("the context is not OpenGL ES 3.1 or later"));
        };
        let found =
            |name: &str| std::ffi::CString::new(name).is_ok_and(|name| !loader.address(&name).is_null());
        if !REQUIRED.split(' ').all(found) {
            return Err(INCOMPLETE);
        }
        let address = |name: &CStr| match strings::stand_in(loader, name) {
            Some(stand_in) => stand_in,
            None if DESKTOP_ONLY.contains(&name) => null(),
            None => loader.address(name),
        };
        // SAFETY: the context is current, and its version can be parsed.
        let glow = unsafe { glow::Context::from_loader_function_cstr(address) };

        let has = |extension: &str| glow.supported_extensions().contains(extension);
        let is_es_3_2 = number >= (3, 2);
        let precise = wanted.contains(Extensions::GPU_SHADER5)
            && (is_es_3_2 || has("GL_EXT_gpu_shader5") || has("GL_OES_gpu_shader5"));
        let subgroups =
            wanted.contains(Extensions::SUBGROUPS) && has("GL_KHR_shader_subgroup") && has_subgroups(&glow);
        let persistent_maps = wanted.contains(Extensions::BUFFER_STORAGE)
            && has("GL_EXT_buffer_storage")
            && found("glBufferStorageEXT");
        let timer = wanted.contains(Extensions::TIMER_QUERY)
            && has("GL_EXT_disjoint_timer_query")
            && ["glQueryCounterEXT", "glGetQueryObjectui64vEXT"].into_iter().all(found);
        let reset = [
            (is_es_3_2, c"glGetGraphicsResetStatus"),
            (has("GL_KHR_robustness"), c"glGetGraphicsResetStatusKHR"),
            (has("GL_EXT_robustness"), c"glGetGraphicsResetStatusEXT"),
        ];
        let reset = reset.iter().find(|(offered, _)| *offered && wanted.contains(Extensions::ROBUSTNESS));
        let mut timer_bits = 0;
        // SAFETY: these are the functions' types, the driver offers each, and the pointer is to a local.
        let (reset_status, bind_range, unmap) = unsafe {
            if timer && let Some(get) = loader.function::<GetQuery>(c"glGetQueryivEXT") {
                get(glow::TIMESTAMP, glow::QUERY_COUNTER_BITS, &mut timer_bits);
            }
            (
                reset.and_then(|(_, name)| loader.function(name)),
                loader.function(c"glBindBufferRange").ok_or(INCOMPLETE)?,
                loader.function(c"glUnmapBuffer").ok_or(INCOMPLETE)?,
            )
        };
        let timer_bits = timer_bits.clamp(0, 64) as u32;
        Ok(Self {
            glow,
            vendor,
            renderer,
            version,
            is_es_3_2,
            precise,
            subgroups,
            persistent_maps,
            timer_bits,
            reset_status,
            bind_range,
            unmap,
        })
    }
}

/// Whether a driver with `GL_KHR_shader_subgroup` has the parts of it that the compiler's GLSL uses.
fn has_subgroups(gl: &glow::Context) -> bool {
    const SUPPORTED_STAGES: u32 = 0x9533;
    const SUPPORTED_FEATURES: u32 = 0x9534;
    /// The basic operations, arithmetic, ballots and shuffles.
    const NEEDED: u32 = 0x1 | 0x4 | 0x8 | 0x10;
    // SAFETY: the context is current, and each name is one number.
    let [stages, features] =
        [SUPPORTED_STAGES, SUPPORTED_FEATURES].map(|name| unsafe { gl.get_parameter_i32(name) } as u32);
    stages & glow::COMPUTE_SHADER_BIT != 0 && features & NEEDED == NEEDED
}

/// Reads "OpenGL ES N.M", which the vendor's own text may follow.
fn es_version(text: &str) -> Option<(u8, u8)> {
    let mut numbers = text.strip_prefix("OpenGL ES ")?.split([' ', '.']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::es_version;

    #[test]
    fn only_es_versions_are_read() {
        assert_eq!(es_version("OpenGL ES 3.2 NVIDIA 580.65"), Some((3, 2)));
        assert_eq!(es_version("OpenGL ES 3.1.0 v1.r26p0-01rel0"), Some((3, 1)));
        for other in ["", "4.6 (Core Profile) Mesa 22.3.6", "OpenGL ES-CM 1.1", "OpenGL ES 3"] {
            assert_eq!(es_version(other), None);
        }
    }
}
