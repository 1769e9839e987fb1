//! The lock round the context. [`Gl`], which holds it, is the backend's only way to reach GL.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use glow::HasContext as _;
use kernlet_core::backend::with_lifecycle_lock;
use kernlet_core::{Error, Result};

use crate::Options;
use crate::bindings::{Bindings, Point, Range};
use crate::egl::Switch;
use crate::egl_context::EglContext;
use crate::functions::Functions;
use crate::loader::Loader;
use crate::lock::{Guard, Lock, Mutex};
use crate::nesting::{self, Stay};

/// Something of the driver's that has to be deleted.
#[derive(Clone, Copy)]
pub(crate) enum Object {
    Buffer(glow::Buffer),
    Program(glow::Program),
    Query(glow::Query),
    Texture(glow::Texture),
    Fence(Fence),
}

#[derive(Clone, Copy)]
pub(crate) struct Fence(pub(crate) glow::Fence);

// SAFETY: it is a name, which is used only with the context current.
unsafe impl Send for Fence {}

/// What belongs to the thread that has the lock.
pub(crate) struct Held {
    /// The application holds a guard.
    pub(crate) guarded: Cell<bool>,
    /// How many [`Gl`]s are alive.
    depth: Cell<u32>,
    bindings: RefCell<Bindings>,
}

/// One context, and all that the threads which use it share.
pub(crate) struct Context {
    native: ManuallyDrop<EglContext>,
    pub(crate) functions: Functions,
    pub(crate) lock: Lock<Held>,
    /// The application makes GL calls of its own on it, so its bindings have to be put back.
    pub(crate) shared: AtomicBool,
    lost: AtomicBool,
    /// Work would not finish, so nothing that it may use is destroyed.
    pub(crate) leaked: AtomicBool,
    /// Objects that were dropped while another thread had the lock.
    garbage: Mutex<Vec<Object>>,
}

impl Context {
    pub(crate) fn new(native: EglContext, options: &Options) -> Result<Self> {
        let functions = {
            let _current = native.switch()?;
            // SAFETY: it was just made current.
            unsafe { Functions::load(&native.loader, options.extensions) }?
        };
        let held =
            Held { guarded: Cell::new(false), depth: Cell::new(0), bindings: RefCell::new(Bindings::new()) };
        Ok(Self {
            shared: AtomicBool::new(native.external),
            native: ManuallyDrop::new(native),
            functions,
            lock: Lock::new(held, options.lock_timeout),
            lost: AtomicBool::new(false),
            leaked: AtomicBool::new(false),
            garbage: Mutex::default(),
        })
    }

    /// Makes the context current. The caller has the lock, and keeps it until the result is dropped.
    pub(crate) fn switch(&self) -> Result<Switch> {
        self.native.switch().map_err(|error| self.note(error))
    }

    pub(crate) fn enter(&self) -> Result<Gl<'_>> {
        self.enter_unless(Duration::MAX, &|| false)
    }

    pub(crate) fn try_enter(&self) -> Result<Gl<'_>> {
        self.enter_unless(Duration::ZERO, &|| true)
    }

    /// Locks the context and makes it current. That costs next to nothing on a thread that has it already.
    pub(crate) fn enter_unless(&self, limit: Duration, needless: &dyn Fn() -> bool) -> Result<Gl<'_>> {
        let held = self.lock.lock(limit, needless)?;
        let outermost = held.depth.get() == 0;
        // Even under its guard, the application may have made another context current.
        let shared = self.shared.load(Relaxed);
        let current =
            nesting::is_innermost(self) || ((shared || held.guarded.get()) && self.native.is_current());
        let switch = if current { None } else { Some(self.switch()?) };
        held.depth.update(|depth| depth + 1);
        let gl = Gl { context: self, _switch: switch, _stay: Stay::begin(self), held };
        if outermost {
            gl.collect_garbage();
            if shared {
                // What the application left unread is not ours.
                _ = gl.check("");
            }
        }
        Ok(gl)
    }

    pub(crate) fn display(&self) -> (Loader, khronos_egl::EGLDisplay) {
        (self.native.loader, self.native.display)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }

    /// Deletes objects now if the lock is free, and otherwise leaves them to the next thread that enters.
    pub(crate) fn dispose(&self, objects: impl IntoIterator<Item = Object>) {
        self.garbage.lock().extend(objects);
        if let Ok(gl) = self.try_enter() {
            gl.collect_garbage();
        }
    }

    /// A lost context stays lost, though a driver says so only once.
    pub(crate) fn note(&self, error: Error) -> Error {
        self.lost.fetch_or(error == Error::DeviceLost, Relaxed);
        error
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if *self.leaked.get_mut() {
            return;
        }
        if !self.garbage.lock().is_empty()
            && let Err(error) = self.enter()
        {
            log::warn!("some objects are left in the context: {error}");
        }
        // SAFETY: it is not used again.
        with_lifecycle_lock(|| unsafe { ManuallyDrop::drop(&mut self.native) });
    }
}

/// The context, locked and current on this thread.
pub(crate) struct Gl<'a> {
    pub(crate) context: &'a Context,
    /// Declared before `held`, so that the context is released before the lock is.
    _switch: Option<Switch>,
    _stay: Stay,
    held: Guard<'a, Held>,
}

impl Deref for Gl<'_> {
    type Target = glow::Context;

    fn deref(&self) -> &glow::Context {
        &self.context.functions.glow
    }
}

impl Gl<'_> {
    /// Whether the lock would be released, and taken by another thread, if the backend left now.
    pub(crate) fn is_wanted(&self) -> bool {
        !self.is_guarded() && self.context.lock.is_wanted()
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.held.guarded.get()
    }

    /// Binds an object, in a way that is undone for an application that shares the context.
    pub(crate) fn bind(&self, point: Point, range: Range) {
        let save = self.context.shared.load(Relaxed);
        // SAFETY: the context is current.
        unsafe { self.held.bindings.borrow_mut().set(&self.context.functions, point, range, save) }
    }

    /// A call has failed, so no binding is taken for granted.
    pub(crate) fn doubt_bindings(&self) {
        self.held.bindings.borrow_mut().doubt();
    }

    fn collect_garbage(&self) {
        if self.context.leaked.load(Relaxed) {
            return;
        }
        while let Some(object) = { self.context.garbage.lock().pop() } {
            // Deleting unbinds, and frees the name for another object.
            self.restore_bindings();
            // SAFETY: the context is current, and each object is disposed of once, by its last owner.
            unsafe {
                match object {
                    Object::Buffer(buffer) => self.delete_buffer(buffer),
                    Object::Program(program) => self.delete_program(program),
                    Object::Query(query) => self.delete_query(query),
                    Object::Texture(texture) => self.delete_texture(texture),
                    Object::Fence(fence) => self.delete_sync(fence.0),
                }
            }
        }
    }

    fn restore_bindings(&self) {
        // SAFETY: the context is current.
        unsafe { self.held.bindings.borrow_mut().restore(&self.context.functions) }
    }
}

impl Drop for Gl<'_> {
    fn drop(&mut self) {
        self.held.depth.update(|depth| depth - 1);
        if self.held.depth.get() == 0 {
            self.restore_bindings();
        }
    }
}
