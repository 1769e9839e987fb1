//! A layer that makes the driver pass for another.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use super::driver::wrappers;

/// Nanoseconds between two readings of a `short_clock`.
pub(super) const TICKS: u64 = 10;

/// How this thread's driver differs from the real one.
#[derive(Clone, Copy, Default)]
pub(super) struct Quirks {
    /// Its name, by which the backend chooses how to reach memory.
    pub(super) renderer: Option<&'static CStr>,
    /// It has the least that OpenGL ES 3.1 allows.
    pub(super) floor: bool,
    /// Its 32-bit clock wraps after the first reading.
    pub(super) short_clock: bool,
}

thread_local! {
    static QUIRKS: Cell<Quirks> = Cell::default();
    static CLOCK: Cell<u32> = const { Cell::new(u32::MAX) };
}

pub(super) fn set(quirks: Quirks) {
    QUIRKS.set(quirks);
}

fn floor(limit: u32, axis: u32) -> Option<i32> {
    let least = match limit {
        glow::MAX_COMPUTE_WORK_GROUP_SIZE => [128, 128, 64][axis as usize],
        glow::MAX_COMPUTE_WORK_GROUP_COUNT => 65_535,
        glow::MAX_COMPUTE_WORK_GROUP_INVOCATIONS => 128,
        glow::MAX_COMPUTE_SHARED_MEMORY_SIZE | glow::MAX_UNIFORM_BLOCK_SIZE => 16 << 10,
        glow::MAX_COMPUTE_SHADER_STORAGE_BLOCKS | glow::MAX_SHADER_STORAGE_BUFFER_BINDINGS => 4,
        glow::MAX_COMPUTE_UNIFORM_BLOCKS => 12,
        glow::MAX_SHADER_STORAGE_BLOCK_SIZE => 1 << 27,
        glow::SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT | glow::UNIFORM_BUFFER_OFFSET_ALIGNMENT => 256,
        _ => return None,
    };
    QUIRKS.get().floor.then_some(least)
}

wrappers! {
    wrap, name, real, pass;
    glGetString: fn(which: u32) -> *const c_char
        = QUIRKS.get().renderer.filter(|_| which == glow::RENDERER).map_or_else(pass, CStr::as_ptr);
    glGetInteger64v: fn(limit: u32, to: *mut i64) = floor(limit, 0).map_or_else(pass, |least| to.write(least.into()));
    glGetIntegeri_v: fn(limit: u32, axis: u32, to: *mut i32) = floor(limit, axis).map_or_else(pass, |least| to.write(least));
    glGetQueryivEXT: fn(target: u32, which: u32, to: *mut i32) = if QUIRKS.get().short_clock { to.write(32) } else { pass() };
    glGetQueryObjectui64vEXT: fn(query: u32, which: u32, to: *mut u64) = if QUIRKS.get().short_clock {
        to.write(CLOCK.replace(CLOCK.get().wrapping_add(TICKS as u32)).into())
    } else {
        pass()
    };
}
