//! Turns EGL's failures into errors, and switches a thread between contexts.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null_mut;

use kernlet_core::{Error, Result};
use khronos_egl::api::{EGL1_0 as _, EGL1_2 as _, EGL1_4 as _};
use khronos_egl::{self as egl, EGLContext, EGLDisplay, EGLSurface, Enum, Int};

use crate::loader::Loader;

/// What an EGL call returns.
pub(crate) trait Outcome {
    fn failed(&self) -> bool;
}

impl Outcome for egl::Boolean {
    fn failed(&self) -> bool {
        *self == egl::FALSE
    }
}

impl<T> Outcome for *mut T {
    fn failed(&self) -> bool {
        self.is_null()
    }
}

/// The arguments of `eglMakeCurrent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Current {
    pub(crate) display: EGLDisplay,
    pub(crate) context: EGLContext,
    pub(crate) draw: EGLSurface,
    pub(crate) read: EGLSurface,
}

impl Loader {
    /// Makes a call that can fail.
    pub(crate) fn attempt<T: Outcome>(&self, call: &'static str, make: impl FnOnce() -> T) -> Result<T> {
        if let Some(code) = self.layer.refuse(call) {
            return Err(error(call, code));
        }
        let outcome = make();
        if outcome.failed() {
            // SAFETY: it has no preconditions.
            return Err(error(call, unsafe { self.egl.eglGetError() }));
        }
        self.layer.succeeded(call);
        Ok(outcome)
    }

    /// Whether a display has an extension. The null display stands for the client library.
    pub(crate) fn has(&self, display: EGLDisplay, extension: &str) -> bool {
        // SAFETY: EGL checks its handles.
        let query = || unsafe { self.egl.eglQueryString(display, egl::EXTENSIONS) }.cast_mut();
        self.attempt("eglQueryString", query).is_ok_and(|list| {
            // SAFETY: it is a static C string.
            let list = unsafe { CStr::from_ptr(list) }.to_bytes();
            list.split(|&byte| byte == b' ').any(|name| name == extension.as_bytes())
        })
    }

    pub(crate) fn current_context(&self) -> EGLContext {
        // SAFETY: it has no preconditions.
        unsafe { self.egl.eglGetCurrentContext() }
    }

    /// What this thread has current.
    pub(crate) fn current(&self) -> Option<Current> {
        let context = self.current_context();
        // SAFETY: these have no preconditions.
        (!context.is_null()).then(|| unsafe {
            Current {
                display: self.egl.eglGetCurrentDisplay(),
                context,
                draw: self.egl.eglGetCurrentSurface(egl::DRAW),
                read: self.egl.eglGetCurrentSurface(egl::READ),
            }
        })
    }

    pub(crate) fn make_current(&self, to: Current) -> Result<()> {
        // SAFETY: EGL checks its handles.
        let make = || unsafe { self.egl.eglMakeCurrent(to.display, to.draw, to.read, to.context) };
        self.attempt("eglMakeCurrent", make).map(drop)
    }

    /// Binds the ES API to this thread, until the result is dropped.
    pub(crate) fn bind_es(&self) -> Result<BoundApi> {
        // SAFETY: it has no preconditions.
        let previous = unsafe { self.egl.eglQueryAPI() };
        if previous != egl::OPENGL_ES_API {
            // SAFETY: EGL checks the value.
            self.attempt("eglBindAPI", || unsafe { self.egl.eglBindAPI(egl::OPENGL_ES_API) })?;
        }
        Ok(BoundApi { loader: *self, previous, thread: PhantomData })
    }

    /// Leaves this thread with no context.
    pub(crate) fn release(&self, display: EGLDisplay) {
        let none = Current { display, context: null_mut(), draw: null_mut(), read: null_mut() };
        if let Err(error) = self.make_current(none) {
            log::warn!("the context cannot be released: {error}");
        }
    }

    /// Makes a context current on this thread, until the result is dropped.
    ///
    /// If the thread has it current already, an `external` one stays so, with its surfaces. One of ours is
    /// there only because a release failed, so that is tried again.
    pub(crate) fn switch(&self, to: Current, external: bool) -> Result<Switch> {
        let api = self.bind_es()?;
        let previous = self.current();
        let already = previous.is_some_and(|previous| previous.context == to.context);
        // Made first, because a failed call may have released the previous context.
        let switch = Switch { api, display: to.display, previous: previous.filter(|_| external || !already) };
        if !already {
            self.make_current(to)?;
        }
        Ok(switch)
    }
}

/// Puts back a thread's bound API.
pub(crate) struct BoundApi {
    loader: Loader,
    previous: Enum,
    thread: PhantomData<*mut ()>,
}

impl Drop for BoundApi {
    fn drop(&mut self) {
        if ![egl::OPENGL_ES_API, egl::NONE as Enum].contains(&self.previous) {
            // SAFETY: the value came from EGL.
            unsafe { self.loader.egl.eglBindAPI(self.previous) };
        }
    }
}

/// Puts back a thread's display, context and surfaces, and then its API.
pub(crate) struct Switch {
    api: BoundApi,
    display: EGLDisplay,
    previous: Option<Current>,
}

impl Drop for Switch {
    fn drop(&mut self) {
        let loader = self.api.loader;
        if let Some(previous) = self.previous {
            if loader.current() == Some(previous) {
                return;
            }
            match loader.make_current(previous) {
                Ok(()) => return,
                // Ours is still released, or no other thread could have it.
                Err(error) => log::warn!("the thread's own context cannot be put back: {error}"),
            }
        }
        loader.release(self.display);
    }
}

fn error(call: &'static str, code: Int) -> Error {
    let result = match code {
        egl::CONTEXT_LOST => return Error::DeviceLost,
        egl::NOT_INITIALIZED => "EGL_NOT_INITIALIZED",
        egl::BAD_ACCESS if call == "eglMakeCurrent" => {
            "EGL_BAD_ACCESS: the context is current on another thread, or this thread has a GLX context"
        }
        egl::BAD_ACCESS => "EGL_BAD_ACCESS",
        egl::BAD_ALLOC => "EGL_BAD_ALLOC",
        egl::BAD_ATTRIBUTE => "EGL_BAD_ATTRIBUTE",
        egl::BAD_CONFIG => "EGL_BAD_CONFIG",
        egl::BAD_CONTEXT => "EGL_BAD_CONTEXT",
        egl::BAD_CURRENT_SURFACE => "EGL_BAD_CURRENT_SURFACE",
        egl::BAD_DISPLAY => "EGL_BAD_DISPLAY",
        egl::BAD_MATCH => "EGL_BAD_MATCH",
        egl::BAD_PARAMETER => "EGL_BAD_PARAMETER",
        egl::BAD_SURFACE => "EGL_BAD_SURFACE",
        _ => "no error code that EGL defines for it",
    };
    Error::Driver { call, result }
}
