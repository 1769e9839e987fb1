//! A layer that logs the calls of one thread, and fails them as a test says.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use khronos_egl::Int;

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

/// Wraps the listed functions. Each is logged, and goes to the driver unless its script gives a result.
macro_rules! wrap {
    ($name:expr, $real:expr; $($call:ident($($arg:ident: $type:ty),*) -> $result:ty, $first:expr, $script:expr;)*) => {
        match $name {
            $(stringify!($call) => {
                static REAL: OnceLock<unsafe extern "system" fn($($type),*) -> $result> = OnceLock::new();
                extern "system" fn wrapper($($arg: $type),*) -> $result {
                    script(|script| script.log.push((stringify!($call), $first)));
                    // SAFETY: the call is passed on as it came.
                    script($script).unwrap_or_else(|| unsafe { REAL.get().unwrap()($($arg),*) })
                }
                // SAFETY: this is the function's type.
                REAL.get_or_init(|| unsafe { std::mem::transmute_copy(&$real) });
                wrapper as Address
            })*
            _ => $real,
        }
    };
}

impl Layer for Spy {
    fn refuse(&self, call: &str) -> Option<Int> {
        script(|script| {
            let at = script.refusals.iter().position(|(name, _)| *name == call)?;
            Some(script.refusals.remove(at).1)
        })
    }

    fn replace(&self, name: &CStr, real: Address) -> Address {
        if real.is_null() || script(|script| script.missing.contains(&name)) {
            return std::ptr::null();
        }
        wrap! { name.to_str().unwrap(), real;
            glGetError() -> u32, 0, |s| s.error.take();
            glGetGraphicsResetStatus() -> u32, 0, |s| std::mem::take(&mut s.reset).then_some(0x8253);
            glClientWaitSync(sync: Address, flags: u32, nanos: u64) -> u32, 0, |s| s.fence_status;
            glFenceSync(on: u32, flags: u32) -> Address, 0, |s| s.no_fences.then_some(std::ptr::null());
            glDeleteSync(sync: Address) -> (), 0, |_| None;
            glGetIntegerv(name: u32, to: *mut i32) -> (), name, |s| {
                // SAFETY: the caller has room for one number.
                (name == 0x8fbb && std::mem::take(&mut s.disjoint)).then(|| unsafe { to.write(1) })
            };
            glProgramBinary(program: u32, format: u32, bytes: *const c_void, len: i32) -> (), 0,
                |s| s.ignores_binaries.then_some(());
            glCompileShader(shader: u32) -> (), 0, |_| None;
            glCreateProgram() -> u32, 0, |_| None;
            glDeleteProgram(program: u32) -> (), 0, |_| None;
            glGenBuffers(count: i32, names: *mut u32) -> (), 0, |_| None;
            glDeleteBuffers(count: i32, names: *const u32) -> (), 0, |_| None;
            glGenQueries(count: i32, names: *mut u32) -> (), 0, |_| None;
            glDeleteQueries(count: i32, names: *const u32) -> (), 0, |_| None;
            glMemoryBarrier(bits: u32) -> (), bits, |_| None;
            glDispatchCompute(x: u32, y: u32, z: u32) -> (), x, |_| None;
            glDispatchComputeIndirect(offset: isize) -> (), 0, |_| None;
            glCopyBufferSubData(from: u32, to: u32, a: isize, b: isize, len: isize) -> (), 0, |_| None;
        }
    }
}
