//! A layer that logs the calls of one thread, and fails them as a test says.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::take;
use std::ptr::null;

use khronos_egl::Int;

use super::driver::wrappers;
use crate::loader::{Address, Layer};

/// What this thread's driver does, and has done.
#[derive(Default)]
pub(super) struct Script {
    /// The next calls of these names to EGL fail with these codes, once each.
    pub(super) refusals: Vec<(&'static str, Int)>,
    /// Functions that cannot be found.
    pub(super) missing: Vec<&'static CStr>,
    /// The next result of `glGetError`.
    pub(super) error: Option<u32>,
    /// Every result of `glClientWaitSync`.
    pub(super) fence_status: Option<u32>,
    pub(super) no_fences: bool,
    pub(super) reset: bool,
    pub(super) disjoint: bool,
    pub(super) ignores_binaries: bool,
    /// The calls to GL that are watched, each with its first argument.
    pub(super) log: Vec<(&'static str, u32)>,
}

thread_local! {
    static SCRIPT: RefCell<Script> = RefCell::default();
}

pub(super) fn script<R>(with: impl FnOnce(&mut Script) -> R) -> R {
    SCRIPT.with_borrow_mut(with)
}

/// How often this thread has made a call.
pub(super) fn count(call: &str) -> usize {
    script(|script| script.log.iter().filter(|(name, _)| *name == call).count())
}

pub(super) struct Spy;

/// Logs a call, which goes to the driver unless the script gives a result.
fn watch<T>(
    call: &'static str,
    first: u32,
    scripted: impl FnOnce(&mut Script) -> Option<T>,
    pass: impl FnOnce() -> T,
) -> T {
    script(|script| script.log.push((call, first)));
    script(scripted).unwrap_or_else(pass)
}

impl Layer for Spy {
    fn refuse(&self, call: &'static str) -> Option<Int> {
        script(|script| {
            let at = script.refusals.iter().position(|(name, _)| *name == call)?;
            Some(script.refusals.remove(at).1)
        })
    }

    fn replace(&self, name: &CStr, real: Address) -> Address {
        if real.is_null() || script(|script| script.missing.contains(&name)) {
            return null();
        }
        wrap(name.to_str().unwrap(), real).unwrap_or(real)
    }
}

wrappers! {
    wrap, name, real, pass;
    glGetError: fn() -> u32 = watch(name, 0, |s| s.error.take(), pass);
    glGetGraphicsResetStatus: fn() -> u32
        = watch(name, 0, |s| take(&mut s.reset).then_some(glow::GUILTY_CONTEXT_RESET), pass);
    glClientWaitSync: fn(sync: Address, flags: u32, nanos: u64) -> u32 = watch(name, 0, |s| s.fence_status, pass);
    glFenceSync: fn(on: u32, flags: u32) -> Address = watch(name, 0, |s| s.no_fences.then_some(null()), pass);
    glGetIntegerv: fn(which: u32, to: *mut i32)
        = watch(name, which, |s| (which == 0x8fbb && take(&mut s.disjoint)).then(|| to.write(1)), pass);
    glProgramBinary: fn(program: u32, format: u32, bytes: Address, len: i32)
        = watch(name, 0, |s| s.ignores_binaries.then_some(()), pass);
    glCompileShader | glDeleteProgram | glMemoryBarrier: fn(first: u32) = watch(name, first, |_| None, pass);
    glCreateProgram: fn() -> u32 = watch(name, 0, |_| None, pass);
    glGenBuffers | glDeleteBuffers: fn(count: i32, names: Address) = watch(name, 0, |_| None, pass);
    glDispatchCompute: fn(x: u32, y: u32, z: u32) = watch(name, x, |_| None, pass);
    glDispatchComputeIndirect: fn(offset: isize) = watch(name, 0, |_| None, pass);
    glCopyBufferSubData: fn(from: u32, to: u32, a: isize, b: isize, len: isize) = watch(name, 0, |_| None, pass);
}
