//! Makes an EGL context, or borrows the application's, with the surface that it needs to be current.

use std::ptr::{null_mut, with_exposed_provenance_mut};

use kernlet_core::{Error, Result};
use khronos_egl::api::EGL1_0 as _;
use khronos_egl::{self as egl, EGLConfig, EGLContext, EGLDisplay, EGLSurface, Int};

use crate::egl::{Current, Switch};
use crate::loader::Loader;
use crate::{Extensions, ExternalContext};

const RESET_NOTIFICATION_STRATEGY_EXT: Int = 0x3138;

/// The EGL objects of one context.
pub(crate) struct EglContext {
    pub(crate) loader: Loader,
    pub(crate) display: EGLDisplay,
    context: EGLContext,
    /// A pbuffer of ours, or null.
    surface: EGLSurface,
    /// The context is the application's.
    pub(crate) external: bool,
}

// SAFETY: EGL's handles belong to the process, and its functions are thread-safe.
unsafe impl Send for EglContext {}
// SAFETY: as above.
unsafe impl Sync for EglContext {}

impl EglContext {
    /// Makes a context of the newest ES 3 version that the display has.
    pub(crate) fn create(loader: Loader, display: EGLDisplay, extensions: Extensions) -> Result<Self> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers are to locals.
        loader.attempt("eglInitialize", || unsafe {
            loader.egl.eglInitialize(display, &mut major, &mut minor)
        })?;
        let _api = loader.bind_es()?;
        let mut native = Self { loader, display, context: null_mut(), surface: null_mut(), external: false };
        let pbuffer = native.needs_pbuffer(extensions);
        let surfaces = if pbuffer { egl::PBUFFER_BIT } else { 0 };
        let config = native.config(&[
            egl::RENDERABLE_TYPE,
            egl::OPENGL_ES3_BIT,
            egl::SURFACE_TYPE,
            surfaces,
            egl::NONE,
        ])?;

        let mut version = vec![egl::CONTEXT_MAJOR_VERSION, 3];
        if (major, minor) >= (1, 5) || loader.has(display, "EGL_KHR_create_context") {
            version.extend([egl::CONTEXT_MINOR_VERSION, 1]);
        }
        let create = |more: &[Int]| {
            let attributes = [&version, more, &[egl::NONE]].concat();
            // SAFETY: the list is terminated.
            let create =
                || unsafe { loader.egl.eglCreateContext(display, config, null_mut(), attributes.as_ptr()) };
            loader.attempt("eglCreateContext", create)
        };
        // Kernels bound their own indices, so this asks only to be told of a reset. Drivers refuse that
        // with several different errors.
        let robust = extensions.contains(Extensions::ROBUSTNESS)
            && loader.has(display, "EGL_EXT_create_context_robustness");
        let told = robust.then(|| create(&[RESET_NOTIFICATION_STRATEGY_EXT, egl::LOSE_CONTEXT_ON_RESET]));
        native.context = match told {
            Some(Ok(context)) => context,
            _ => create(&[])?,
        };
        if pbuffer {
            native.add_pbuffer(config)?;
        }
        Ok(native)
    }

    pub(crate) fn borrow(loader: Loader, external: ExternalContext, extensions: Extensions) -> Result<Self> {
        let [display, context] = [external.display, external.context].map(with_exposed_provenance_mut);
        let mut native = Self { loader, display, context, surface: null_mut(), external: true };
        let mut id = 0;
        // SAFETY: EGL checks its handles, and the pointer is to a local.
        let query = || unsafe { loader.egl.eglQueryContext(display, context, egl::CONFIG_ID, &mut id) };
        loader.attempt("eglQueryContext", query)?;
        // A context with no configuration needs no surface.
        if id != 0 && native.needs_pbuffer(extensions) {
            let config = native.config(&[egl::CONFIG_ID, id, egl::NONE]);
            // A configuration for windows alone still works on the thread that has the context current.
            if let Err(error) = config.and_then(|config| native.add_pbuffer(config)) {
                log::debug!("the application's context gets no pbuffer: {error}");
            }
        }
        Ok(native)
    }

    pub(crate) fn is_current(&self) -> bool {
        self.loader.current_context() == self.context
    }

    /// Makes it current on this thread, until the result is dropped.
    pub(crate) fn switch(&self) -> Result<Switch> {
        let Self { display, context, surface, .. } = *self;
        self.loader.switch(Current { display, context, draw: surface, read: surface }, self.external)
    }

    fn needs_pbuffer(&self, extensions: Extensions) -> bool {
        !(extensions.contains(Extensions::SURFACELESS)
            && self.loader.has(self.display, "EGL_KHR_surfaceless_context"))
    }

    fn config(&self, attributes: &[Int]) -> Result<EGLConfig> {
        let (mut config, mut count) = (null_mut(), 0);
        // SAFETY: callers terminate the list, and there is room for the one result.
        self.loader.attempt("eglChooseConfig", || unsafe {
            self.loader.egl.eglChooseConfig(self.display, attributes.as_ptr(), &mut config, 1, &mut count)
        })?;
        if count == 0 { Err(Error::Unavailable("the EGL display offers no OpenGL ES 3")) } else { Ok(config) }
    }

    fn add_pbuffer(&mut self, config: EGLConfig) -> Result<()> {
        let size = [egl::WIDTH, 1, egl::HEIGHT, 1, egl::NONE];
        // SAFETY: the list is terminated.
        let create =
            || unsafe { self.loader.egl.eglCreatePbufferSurface(self.display, config, size.as_ptr()) };
        self.surface = self.loader.attempt("eglCreatePbufferSurface", create)?;
        Ok(())
    }
}

impl Drop for EglContext {
    fn drop(&mut self) {
        let Self { loader, display, context, surface, external } = *self;
        // After a failed release, it would otherwise live for as long as the thread.
        if !external && !context.is_null() && self.is_current() {
            loader.release(display);
        }
        if !surface.is_null() {
            // SAFETY: we made it, and EGL puts off destroying one that is still current.
            _ = loader
                .attempt("eglDestroySurface", || unsafe { loader.egl.eglDestroySurface(display, surface) });
        }
        if !external && !context.is_null() {
            // SAFETY: as above.
            _ = loader
                .attempt("eglDestroyContext", || unsafe { loader.egl.eglDestroyContext(display, context) });
        }
    }
}
