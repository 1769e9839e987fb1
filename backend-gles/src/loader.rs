//! Opens the driver's libraries. Every function that the backend calls is found here.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use kernlet_core::{Error, Result};
use khronos_egl::{Dynamic, EGL1_4};
use libloading::Library;

/// The address of a function, or null.
pub(crate) type Address = *const c_void;

/// Sits between the backend and the driver, so that tests can watch calls and make them fail.
pub(crate) trait Layer: Sync {
    /// The error code with which this call to EGL fails, without reaching the driver.
    fn refuse(&self, _call: &'static str) -> Option<khronos_egl::Int> {
        None
    }

    /// This call to EGL has succeeded.
    fn succeeded(&self, _call: &'static str) {}

    /// What to call in place of a GL function or an extension's.
    fn replace(&self, _name: &CStr, real: Address) -> Address {
        real
    }
}

/// The layer that changes nothing.
pub(crate) struct Direct;

impl Layer for Direct {}

/// The libraries, seen through a layer. They are never unloaded, since drivers leave thread destructors.
#[derive(Clone, Copy)]
pub(crate) struct Loader {
    /// The raw calls: the crate's checked ones panic when a driver fails without setting an error.
    pub(crate) egl: &'static Dynamic<Library, EGL1_4>,
    pub(crate) layer: &'static dyn Layer,
}

impl Loader {
    pub(crate) fn new(layer: &'static dyn Layer) -> Result<Self> {
        static EGL: OnceLock<Result<Dynamic<Library, EGL1_4>>> = OnceLock::new();
        let egl = EGL.get_or_init(|| {
            let library = open(&["libEGL.so.1", "libEGL.so"])
                .ok_or(Error::Unavailable("there is no EGL library (libEGL.so.1)"))?;
            // SAFETY: a library of this name implements EGL.
            unsafe { Dynamic::<_, EGL1_4>::load_required(library) }
                .map_err(|_| Error::Unavailable("the EGL library is older than version 1.4"))
        });
        Ok(Self { egl: egl.as_ref().map_err(|error| *error)?, layer })
    }

    /// Finds a function of GL, of GBM, or of an extension to EGL. A dispatching library gives an address
    /// for any name that starts with `gl`, so an address does not show that the driver has the function.
    pub(crate) fn address(&self, name: &CStr) -> Address {
        static GLES: OnceLock<Option<Library>> = OnceLock::new();
        static GBM: OnceLock<Option<Library>> = OnceLock::new();
        let real = if name.to_bytes().starts_with(b"gbm") {
            symbol(GBM.get_or_init(|| open(&["libgbm.so.1", "libgbm.so"])), name)
        } else {
            // khronos-egl's own form returns a function pointer, which must not be null.
            type GetAddress = unsafe extern "system" fn(*const c_char) -> Address;
            // SAFETY: this is its type, and the name is a C string.
            let known = unsafe {
                let get = self.egl.library().get::<GetAddress>(b"eglGetProcAddress\0");
                get.ok().map(|get| get(name.as_ptr())).filter(|address| !address.is_null())
            };
            // Before version 1.5, EGL need not know the core functions.
            known.unwrap_or_else(|| {
                symbol(GLES.get_or_init(|| open(&["libGLESv2.so.2", "libGLESv2.so"])), name)
            })
        };
        self.layer.replace(name, real)
    }

    /// Finds a function that neither glow nor khronos-egl wraps.
    ///
    /// # Safety
    ///
    /// `F` is the function's pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Address>()) };
        let address = self.address(name);
        // SAFETY: the caller names the type, and the address is not null.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}

fn open(names: &[&str]) -> Option<Library> {
    // SAFETY: these are the system's graphics libraries, whose initialisers have no preconditions.
    names.iter().find_map(|name| unsafe { Library::new(name) }.inspect_err(|why| log::debug!("{why}")).ok())
}

fn symbol(library: &Option<Library>, name: &CStr) -> Address {
    // SAFETY: only the address is taken, and the library is never unloaded.
    let found = library.as_ref().and_then(|library| unsafe { library.get(name.to_bytes_with_nul()) }.ok());
    found.map_or(std::ptr::null(), |symbol: libloading::Symbol<'_, Address>| *symbol)
}
