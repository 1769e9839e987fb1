//! Stands between glow and the driver's strings.
//!
//! A lost context gives null for every string, and glow, which reads several as it loads, would panic or
//! dereference it. The driver's error still stands, and fails the opening a little later.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use crate::loader::{Address, Direct, Layer, Loader};

pub(crate) type GetString = unsafe extern "system" fn(u32) -> *const c_char;
type GetIndexed = unsafe extern "system" fn(u32, u32) -> *const c_char;

thread_local! {
    /// That of the last context which this thread has loaded.
    static LAYER: Cell<&'static dyn Layer> = const { Cell::new(&Direct) };
}

/// What glow is to call in place of `name`, if that gives a string.
pub(crate) fn stand_in(loader: &Loader, name: &CStr) -> Option<Address> {
    LAYER.set(loader.layer);
    match name.to_bytes() {
        b"glGetString" => Some(get_string as GetString as Address),
        b"glGetStringi" => Some(get_indexed as GetIndexed as Address),
        _ => None,
    }
}

unsafe extern "system" fn get_string(name: u32) -> *const c_char {
    let or = if name == glow::VERSION { c"OpenGL ES 3.1" } else { c"" };
    // SAFETY: this is its type, and the call is passed on as it came.
    unsafe { ask(c"glGetString", |get: GetString| get(name), or) }
}

unsafe extern "system" fn get_indexed(name: u32, index: u32) -> *const c_char {
    // SAFETY: as above.
    unsafe { ask(c"glGetStringi", |get: GetIndexed| get(name, index), c"") }
}

/// # Safety
///
/// `F` is the function's pointer type.
unsafe fn ask<F: Copy>(
    function: &CStr,
    call: impl FnOnce(F) -> *const c_char,
    or: &'static CStr,
) -> *const c_char {
    // SAFETY: the caller's promise.
    let found = Loader::new(LAYER.get()).ok().and_then(|loader| unsafe { loader.function(function) });
    found.map(call).filter(|text| !text.is_null()).unwrap_or(or.as_ptr())
}
