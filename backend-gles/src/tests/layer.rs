//! A layer that fails the calls to EGL and GL as the harness says, and counts their objects.
//!
//! A GL call that fails does nothing and raises an error. A fence signals the second time that it is asked, so
//! that the calls of a test are the same each time.

use std::cell::RefCell;
use std::ffi::CStr;

use khronos_egl::{self as egl, Int};

use super::driver::{self, Fault, wrappers};
use crate::loader::{Address, Direct, Layer, Loader};

pub(super) struct Saboteur;

#[derive(Default)]
struct State {
    error: Option<u32>,
    /// The context has been told of the reset, which happens once.
    told: bool,
    /// A context could not be made current, so its objects may be left to go with it.
    shut_out: bool,
    /// The fence that has been asked once.
    asked: Option<Address>,
    /// The last range that was mapped for writing alone.
    written: Option<(*mut u8, usize)>,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

fn state<R>(with: impl FnOnce(&mut State) -> R) -> R {
    STATE.with_borrow_mut(with)
}

pub(super) fn has_current_context() -> bool {
    !Loader::new(&Direct).unwrap().current_context().is_null()
}

impl Layer for Saboteur {
    fn refuse(&self, call: &'static str) -> Option<Int> {
        let releases = call == "eglMakeCurrent" && has_current_context();
        // These take no memory, and work on a lost context too. A release may fail, but not time after time.
        if call.starts_with("eglDestroy") || (releases && driver::has_struck()) {
            return None;
        }
        let code = match driver::strike(call)? {
            Fault::OutOfMemory | Fault::Exhausted => egl::BAD_ALLOC,
            // Either EGL reports a loss or GL does, whichever meets it.
            Fault::Lost if driver::first_failed().is_some_and(|first| first.starts_with("egl")) => {
                egl::CONTEXT_LOST
            }
            Fault::Lost | Fault::Reset => return None,
        };
        state(|state| state.shut_out |= call == "eglMakeCurrent");
        Some(code)
    }

    fn succeeded(&self, call: &'static str) {
        match call {
            "eglCreatePbufferSurface" => driver::count("surface", 1),
            "eglDestroySurface" => driver::count("surface", -1),
            "eglCreateContext" => driver::count("context", 1),
            "eglDestroyContext" => {
                driver::count("context", -1);
                if STATE.take().shut_out {
                    let owned = driver::live().into_iter().filter(|(kind, _)| kind.starts_with("GL"));
                    owned.for_each(|(kind, count)| driver::count(kind, -count.max(0)));
                }
            }
            _ => {}
        }
    }

    fn replace(&self, name: &CStr, real: Address) -> Address {
        if real.is_null() {
            return real;
        }
        let name = name.to_str().unwrap();
        let below = super::quirks::wrap(name, real).unwrap_or(real);
        wrap(name, below).unwrap_or(below)
    }
}

fn fails(call: &'static str) -> bool {
    let Some(fault) = driver::strike(call) else { return false };
    match fault {
        Fault::OutOfMemory | Fault::Exhausted => _ = state(|state| state.error.replace(glow::OUT_OF_MEMORY)),
        Fault::Lost => _ = state(|state| state.error.replace(glow::CONTEXT_LOST)),
        Fault::Reset => {}
    }
    true
}

fn fallible<T: Default>(call: &'static str, pass: impl FnOnce() -> T) -> T {
    if fails(call) { T::default() } else { pass() }
}

fn create<T: Default>(call: &'static str, kind: &'static str, pass: impl FnOnce() -> T) -> T {
    fallible(call, || {
        driver::count(kind, 1);
        pass()
    })
}

fn destroy(kind: &'static str, pass: impl FnOnce()) {
    driver::count(kind, -1);
    pass();
}

wrappers! {
    wrap, name, real, pass;
    glGetError: fn() -> u32 = state(|state| state.error.take()).unwrap_or_else(pass);
    glGetGraphicsResetStatus | glGetGraphicsResetStatusKHR | glGetGraphicsResetStatusEXT: fn() -> u32
        = if driver::is_lost() && !state(|state| std::mem::replace(&mut state.told, true)) {
            glow::GUILTY_CONTEXT_RESET
        } else {
            pass()
        };

    glGenBuffers: fn(count: i32, to: Address) = create(name, "GL buffer", pass);
    glGenQueries: fn(count: i32, to: Address) = create(name, "GL query", pass);
    glCreateProgram: fn() -> u32 = create(name, "GL program", pass);
    glCreateShader: fn(stage: u32) -> u32 = create(name, "GL shader", pass);
    glFenceSync: fn(on: u32, flags: u32) -> Address = create(name, "GL fence", pass);
    glDeleteBuffers: fn(count: i32, names: Address) = destroy("GL buffer", pass);
    glDeleteQueries: fn(count: i32, names: Address) = destroy("GL query", pass);
    glDeleteProgram: fn(program: u32) = destroy("GL program", pass);
    glDeleteShader: fn(shader: u32) = destroy("GL shader", pass);
    glDeleteSync: fn(fence: Address) = destroy("GL fence", pass);

    glFinish | glFlush: fn() = fallible(name, pass);
    glCompileShader | glLinkProgram | glUseProgram | glMemoryBarrier: fn(a: u32) = fallible(name, pass);
    glAttachShader | glDetachShader | glBindBuffer | glQueryCounterEXT: fn(a: u32, b: u32) = fallible(name, pass);
    glBindBufferBase | glProgramParameteri: fn(a: u32, b: u32, c: u32) = fallible(name, pass);
    glDispatchCompute: fn(x: u32, y: u32, z: u32) = fallible(name, || driver::dispatch(pass));
    glGetIntegerv | glGetInteger64v: fn(a: u32, to: Address) = fallible(name, pass);
    glGetIntegeri_v | glGetInteger64i_v | glGetProgramiv | glGetShaderiv | glGetQueryivEXT | glGetQueryObjectui64vEXT:
        fn(a: u32, b: u32, to: Address) = fallible(name, pass);
    glGetProgramInfoLog | glGetShaderInfoLog | glShaderSource: fn(a: u32, b: i32, c: Address, d: Address)
        = fallible(name, pass);
    glGetProgramBinary: fn(program: u32, room: i32, len: Address, format: Address, to: Address) = fallible(name, pass);
    glProgramBinary: fn(program: u32, format: u32, bytes: Address, len: i32) = fallible(name, pass);
    glUniform4ui: fn(location: i32, x: u32, y: u32, z: u32, w: u32) = fallible(name, pass);
    glBufferData | glBufferStorageEXT: fn(target: u32, len: isize, bytes: Address, flags: u32) = fallible(name, pass);
    glBufferSubData: fn(target: u32, offset: isize, len: isize, bytes: Address) = fallible(name, pass);
    glBindBufferRange: fn(target: u32, index: u32, buffer: u32, offset: isize, len: isize) = fallible(name, pass);
    glCopyBufferSubData: fn(from: u32, to: u32, a: isize, b: isize, len: isize) = fallible(name, pass);
    glDispatchComputeIndirect: fn(offset: isize) = fallible(name, || driver::dispatch(pass));
    glGetString: fn(which: u32) -> Address = fallible(name, pass);
    // Two of the extensions stand for all of them.
    glGetStringi: fn(which: u32, index: u32) -> Address
        = if index < 2 || driver::is_lost() { fallible(name, pass) } else { pass() };

    glMapBufferRange: fn(target: u32, offset: isize, len: isize, access: u32) -> *mut u8 = {
        let address = fallible(name, pass);
        let written = access & glow::MAP_READ_BIT == 0 && !address.is_null();
        state(|state| state.written = written.then_some((address, len as usize)));
        address
    };
    // It reports spoilt contents by its result alone.
    glUnmapBuffer: fn(target: u32) -> u8 = {
        let (spoilt, written) = (driver::strike(name).is_some(), state(|state| state.written.take()));
        written.filter(|_| spoilt).inspect(|&(address, len)| address.write_bytes(0, len));
        pass() & u8::from(!spoilt)
    };
    glClientWaitSync: fn(fence: Address, flags: u32, nanos: u64) -> u32 = if fails(name) {
        if driver::is_lost() { glow::ALREADY_SIGNALED } else { glow::WAIT_FAILED }
    } else if state(|state| state.asked.take_if(|asked| *asked == fence).is_some()) {
        real(fence, glow::SYNC_FLUSH_COMMANDS_BIT, 60_000_000_000)
    } else {
        state(|state| state.asked = Some(fence));
        glow::TIMEOUT_EXPIRED
    };
}
