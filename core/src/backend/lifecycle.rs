//! The process's one lock round the set-up and tear-down of drivers.

use core::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

std::thread_local!(static HELD: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, which loads a driver or makes or destroys an instance, device, display or context, while no
/// other thread does so through any backend. It may be called again inside `work`.
///
/// A vendor's Vulkan and EGL share one library, and NVIDIA's cannot do these things on two threads at once.
pub fn with_lifecycle_lock<R>(work: impl FnOnce() -> R) -> R {
    let _outermost = (!HELD.get()).then(Outermost::lock);
    work()
}

struct Outermost {
    _guard: MutexGuard<'static, ()>,
}

impl Outermost {
    fn lock() -> Self {
        static LOCK: Mutex<()> = Mutex::new(());
        let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        HELD.set(true);
        Self { _guard }
    }
}

impl Drop for Outermost {
    fn drop(&mut self) {
        HELD.set(false);
    }
}
