//! What the caller chooses when it opens the backend.

use std::ffi::c_void;
use std::path::PathBuf;
use std::time::Duration;

use kernlet_core::{Result, Setting};

/// How to open [`Gles`](crate::Gles).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Bytes in the pool: 256 MiB by default, and under 2 GiB.
    pub pool: usize,
    /// Bytes in the staging ring, where one is needed: 16 MiB by default.
    pub staging: usize,
    /// Submissions that the GPU may hold at once: 4 by default. More work waits in the device's queue.
    pub in_flight: usize,
    /// Part of the adapter's name, in any case. By default the first GPU is taken.
    pub adapter: Option<String>,
    /// Whether a driver that runs on the CPU will do, if there is no other. It will by default.
    pub allow_software: bool,
    /// A folder for program binaries. There is none by default.
    pub cache: Option<PathBuf>,
    /// How long a wait polls before it sleeps: 500 µs by default.
    pub spin: Duration,
    /// How long a call waits for another thread to release the context: 10 s by default.
    pub lock_timeout: Duration,
    /// Uses the staging ring even where the host could address the pool.
    pub force_staging: bool,
    /// The extensions to use where the driver has them: all by default.
    pub extensions: Extensions,
    /// The application's context, to use in place of a new one. `adapter` and `allow_software` are then
    /// ignored.
    pub context: Option<ExternalContext>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pool: 256 << 20,
            staging: 16 << 20,
            in_flight: 4,
            adapter: None,
            allow_software: true,
            cache: None,
            spin: Duration::from_micros(500),
            lock_timeout: Duration::from_secs(10),
            force_staging: false,
            extensions: Extensions::all(),
            context: None,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        // Offsets reach the driver as `i32`, and the pool is padded.
        const MAX_BYTES: usize = (1 << 31) - 256;
        Setting::Pool.check(self.pool, 4, MAX_BYTES)?;
        Setting::Staging.check(self.staging, 256, MAX_BYTES)?;
        Setting::InFlight.check(self.in_flight, 1, 64)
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
