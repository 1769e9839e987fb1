//! What the caller chooses when it opens the backend.

use std::ffi::c_void;
use std::time::Duration;

use kernlet_core::backend::GpuOptions;

/// How to open [`Gles`](crate::Gles).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What every GPU backend has. The pool is under 2 GiB. By default the first GPU is taken, and a wait
    /// polls for 500 µs.
    pub gpu: GpuOptions,
    /// How long a call waits for another thread to release the context: 10 s by default.
    pub lock_timeout: Duration,
    /// The extensions to use where the driver has them: all by default.
    pub extensions: Extensions,
    /// The application's context, to use in place of a new one. `gpu.adapter` and `gpu.allow_software`
    /// are then ignored.
    pub context: Option<ExternalContext>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            gpu: GpuOptions::default(),
            lock_timeout: Duration::from_secs(10),
            extensions: Extensions::all(),
            context: None,
        }
    }
}

bitflags::bitflags! {
    /// The extensions that the backend can do without. Switch one off to step round a driver's fault.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Extensions: u32 {
        /// `GL_EXT_buffer_storage`, for persistent maps.
        const BUFFER_STORAGE = 1 << 0;
        /// `GL_EXT_disjoint_timer_query`, for timestamps.
        const TIMER_QUERY = 1 << 1;
        /// `EGL_EXT_create_context_robustness` and its GL side, to learn that the GPU was reset.
        const ROBUSTNESS = 1 << 2;
        /// `EGL_KHR_surfaceless_context`, to need no pbuffer.
        const SURFACELESS = 1 << 3;
        /// `GL_EXT_gpu_shader5`, its `OES` form or OpenGL ES 3.2, for kernels that use `precise`.
        const GPU_SHADER5 = 1 << 4;
        /// `GL_KHR_shader_subgroup`, for kernels that use subgroups.
        const SUBGROUPS = 1 << 5;
    }
}

/// An application's own EGL display and context.
///
/// The backend restores every binding that it touches, and destroys neither. It reads `glGetError`, so an
/// error that the application left unread is lost.
#[derive(Clone, Copy, Debug)]
pub struct ExternalContext {
    pub(crate) display: usize,
    pub(crate) context: usize,
}

impl ExternalContext {
    /// Wraps an `EGLDisplay` and an `EGLContext`.
    ///
    /// # Safety
    ///
    /// They come from the system's `libEGL`, and stay valid until every backend that is opened with them,
    /// and its [`AdapterContext`](crate::AdapterContext), is dropped. The application leaves the backend's
    /// objects alone.
    pub unsafe fn new(display: *mut c_void, context: *mut c_void) -> Self {
        Self { display: display.expose_provenance(), context: context.expose_provenance() }
    }
}
