//! Which context a thread is inside.
//!
//! `Backend::enter` runs its caller's code inside a context, and that code may enter another, or drop a guard.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;

use crate::egl::Switch;

thread_local! {
    /// The address of the context that this thread entered last and has not left, or 0.
    static INNERMOST: Cell<usize> = const { Cell::new(0) };
    /// With no destructor, so that a thread's first use of it allocates nothing.
    static POSTPONED: Cell<Option<ManuallyDrop<Switch>>> = const { Cell::new(None) };
}

/// Whether this thread is inside any context.
pub(crate) fn is_inside() -> bool {
    INNERMOST.get() != 0
}

/// Whether `context` is the one that this thread is innermost in, and so is current.
pub(crate) fn is_innermost<T>(context: &T) -> bool {
    INNERMOST.get() == ptr::from_ref(context).addr()
}

/// Undoes a guard's switch, once the thread has left every context that it entered under that guard.
pub(crate) fn undo_outside(switch: Switch) {
    if is_inside() {
        POSTPONED.set(Some(ManuallyDrop::new(switch)));
    }
}

/// One stay inside a context. Stays end in the reverse of the order in which they began.
pub(crate) struct Stay {
    outer: usize,
}

impl Stay {
    pub(crate) fn begin<T>(context: &T) -> Self {
        Self { outer: INNERMOST.replace(ptr::from_ref(context).addr()) }
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
        if !is_inside() {
            drop(POSTPONED.take().map(ManuallyDrop::into_inner));
        }
    }
}
