//! Lets an application hold the context.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kernlet_core::{Error, Result};

use crate::context::{Context, Held};
use crate::egl::Switch;
use crate::lock::Guard;
use crate::nesting;

thread_local! {
    /// With one guard a thread, guards cannot be dropped out of order or wait for each other.
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// A backend's one EGL context, behind a mutex. Clones share it, and may outlive the device.
#[derive(Clone)]
pub struct AdapterContext(pub(crate) Arc<Context>);

impl AdapterContext {
    /// Locks the context and makes it current on this thread.
    ///
    /// The thread can go on calling the device, which then has no context to switch. Other threads wait.
    ///
    /// # Errors
    ///
    /// - [`Error::LockTimeout`] if another thread keeps it for all of
    ///   [`lock_timeout`](crate::Options::lock_timeout).
    /// - [`Error::AlreadyLocked`] if this thread holds a guard, of this context or another, or is inside
    ///   `Backend::enter`.
    /// - [`Error::Driver`] or [`Error::DeviceLost`] if EGL cannot make it current.
    pub fn lock(&self) -> Result<ContextGuard<'_>> {
        if GUARDED.get() || nesting::is_inside() {
            return Err(Error::AlreadyLocked);
        }
        let held = self.0.lock.lock(Duration::MAX, &|| false)?;
        let switch = self.0.switch()?;
        held.guarded.set(true);
        GUARDED.set(true);
        Ok(ContextGuard { context: &self.0, switch: Some(switch), held })
    }
}

impl fmt::Debug for AdapterContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AdapterContext").field(&self.0.functions.renderer).finish()
    }
}

/// The context, locked and current on this thread. Dropping it puts back the API, display, context and
/// surfaces that the thread had before.
///
/// An [`AdapterContext`] crosses threads:
///
/// ```
/// fn elsewhere(context: &kernlet_gles::AdapterContext) {
///     std::thread::scope(|scope| _ = scope.spawn(move || drop(context.lock())));
/// }
/// ```
///
/// Its guard cannot be sent to another:
///
/// ```compile_fail,E0277
/// fn elsewhere(guard: kernlet_gles::ContextGuard<'_>) {
///     std::thread::scope(|scope| _ = scope.spawn(move || drop(guard)));
/// }
/// ```
///
/// Nor can it be lent to one:
///
/// ```compile_fail,E0277
/// fn elsewhere(guard: &kernlet_gles::ContextGuard<'_>) {
///     std::thread::scope(|scope| _ = scope.spawn(move || _ = guard.gl()));
/// }
/// ```
#[must_use = "the context is released when the guard is dropped"]
pub struct ContextGuard<'a> {
    context: &'a Context,
    /// Taken by the drop, so that the context is released before the lock is.
    switch: Option<Switch>,
    held: Guard<'a, Held>,
}

impl ContextGuard<'_> {
    /// The context's functions, for the application's own calls, which must leave the backend's objects
    /// alone. From the first use of this on, the backend restores every binding that it touches.
    pub fn gl(&self) -> &glow::Context {
        self.context.shared.store(true, Relaxed);
        &self.context.functions.glow
    }
}

impl Drop for ContextGuard<'_> {
    fn drop(&mut self) {
        self.held.guarded.set(false);
        GUARDED.set(false);
        if let Some(switch) = self.switch.take() {
            nesting::undo_outside(switch);
        }
    }
}

impl fmt::Debug for ContextGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ContextGuard").field(&self.context.functions.renderer).finish()
    }
}
