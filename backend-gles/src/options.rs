//! What the caller chooses when it opens the backend.

use std::ffi::c_void;
use std::path::PathBuf;
use std::time::Duration;

use kernlet_core::{Result, Setting};

/// How to open [`Gles`](crate::Gles). Sizes are in bytes, and never grow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The size of the pool that holds all tensors. Under 2 GiB.
    pub pool: usize,
    /// The size of the ring that writes and reads pass through. With `None`, a GPU that shares the host's
    /// memory and has persistent maps gets no ring, and any other gets 4 MiB.
    pub staging: Option<usize>,
    /// How many submissions the GPU may have unfinished.
    pub in_flight: usize,
    /// Part of the adapter's name, in any case.
    pub adapter: Option<String>,
    /// Whether a driver that runs on the host's processor will do, if there is no other.
    pub allow_software: bool,
    /// A folder to keep program binaries in.
    pub cache: Option<PathBuf>,
    /// How long a wait polls before it sleeps.
    pub spin: Duration,
    /// How long a call waits for another thread to release the context.
    pub lock_timeout: Duration,
    /// The extensions to use where the driver has them.
    pub extensions: Extensions,
    /// The application's context, to use in place of a new one. `adapter` and `allow_software` are then
    /// ignored.
    pub context: Option<ExternalContext>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pool: 64 << 20,
            staging: None,
            in_flight: 8,
            adapter: None,
            allow_software: false,
            cache: None,
            spin: Duration::from_micros(500),
            lock_timeout: Duration::from_secs(10),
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
        self.staging.map_or(Ok(()), |staging| Setting::Staging.check(staging, 256, MAX_BYTES))?;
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
