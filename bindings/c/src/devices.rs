//! Devices.

use std::ffi::c_char;
use std::sync::Arc;

use crate::handles::{self, Handle, Object, make};
use crate::pointers::{copy_text, optional_text, slice_mut};
use crate::status::{Status, call};

/// How to open a device. A field that is zero has its default.
#[repr(C)]
pub struct Options {
    /// "vulkan", "gles", "soft" or "fixed". By default, what `KERNLET_BACKEND` names, or else the best there is.
    pub backend: *const c_char,
    /// Part of a GPU's name.
    pub adapter: *const c_char,
    /// A board whose limits are enforced, such as "raspberry-pi-5".
    pub board: *const c_char,
    /// A folder that keeps a GPU's compiled kernels.
    pub cache: *const c_char,
    /// The bytes that hold every tensor: 256 MiB by default.
    pub pool: usize,
    /// The software backend's threads: one for each processor by default.
    pub threads: usize,
}

/// Opens a device. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_device_open(options: *const Options, device: *mut Handle) -> Status {
    // SAFETY: the pointers are null or valid.
    unsafe {
        make(device, || {
            let mut own = kernlet::Options::default();
            if let Some(given) = options.as_ref() {
                own.backend = optional_text(given.backend, "the backend")?.map(str::parse).transpose()?;
                own.adapter = optional_text(given.adapter, "the adapter")?.map(Into::into);
                own.board = optional_text(given.board, "the board")?.map(kernlet_owned::board).transpose()?;
                own.cache = optional_text(given.cache, "the cache")?.map(Into::into);
                own.pool = if given.pool == 0 { own.pool } else { given.pool };
                own.threads = Some(given.threads).filter(|&threads| threads > 0);
            }
            Ok(Object::Device(Arc::new(Box::new(kernlet::open_with(&own)?))))
        })
    }
}

/// Writes a device's name, cut to fit `size` bytes with its final zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_device_name(device: Handle, name: *mut c_char, size: usize) -> Status {
    call(|| {
        // SAFETY: the pointer is null or valid.
        copy_text(handles::device(device)?.name(), unsafe { slice_mut(name, size, "the name") }?);
        Ok(())
    })
}

/// Starts the queued work. If `wait` is set, it returns when that has finished.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_device_submit(device: Handle, wait: bool) -> Status {
    call(|| {
        let device = handles::device(device)?;
        Ok(if wait { device.finish() } else { device.submit().poll().map(drop) }?)
    })
}
