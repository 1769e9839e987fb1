//! The lock around a device's books, and the signals that threads sleep on.
//!
//! With `std` these are a mutex and condition variables. Without it the lock spins, and on bare metal it
//! masks interrupts first, so that a handler can never wait for the code that it interrupted.

pub(crate) use imp::{Guard, Lock, Signal, relax};

#[cfg(feature = "std")]
mod imp {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::sync::{Condvar, Mutex, PoisonError};
    use std::time::Duration;

    pub(crate) type Guard<'a, T> = std::sync::MutexGuard<'a, T>;

    pub(crate) struct Lock<T>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }

        /// Nothing that can panic runs under this lock, so its poison carries no news.
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }

    #[derive(Default)]
    pub(crate) struct Signal {
        condvar: Condvar,
        /// Changed only under the lock. It spares a system call when nobody sleeps.
        sleepers: AtomicUsize,
    }

    impl Signal {
        /// Gives up the lock, and sleeps until notified or for `nanos`.
        pub(crate) fn sleep<T>(&self, guard: Guard<'_, T>, nanos: u64) {
            self.sleepers.fetch_add(1, Relaxed);
            let _guard = self.condvar.wait_timeout(guard, Duration::from_nanos(nanos));
            self.sleepers.fetch_sub(1, Relaxed);
        }

        /// Wakes every sleeper. The change that they wait for was made under the lock.
        pub(crate) fn notify(&self) {
            if self.sleepers.load(Relaxed) > 0 {
                self.condvar.notify_all();
            }
        }
    }

    pub(crate) fn relax() {
        std::thread::yield_now();
    }
}

#[cfg(not(feature = "std"))]
mod imp {
    use core::ops::{Deref, DerefMut};

    use spin::mutex::{SpinMutex, SpinMutexGuard};

    pub(crate) struct Lock<T>(SpinMutex<T>);

    /// The fields drop in this order: the lock is free before interrupts come back.
    pub(crate) struct Guard<'a, T> {
        value: SpinMutexGuard<'a, T>,
        #[cfg(target_os = "none")]
        _masked: masked::Masked,
    }

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(SpinMutex::new(value))
        }

        #[inline(never)]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            Guard {
                #[cfg(target_os = "none")]
                _masked: masked::Masked::new(),
                value: self.0.lock(),
            }
        }
    }

    impl<T> Deref for Guard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.value
        }
    }

    impl<T> DerefMut for Guard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.value
        }
    }

    #[cfg(target_os = "none")]
    #[allow(unsafe_code, reason = "a critical section that lasts as long as a guard")]
    mod masked {
        pub(super) struct Masked(critical_section::RestoreState);

        impl Masked {
            pub(super) fn new() -> Self {
                // SAFETY: `drop` releases it on this thread, and the device never holds two guards at once.
                Self(unsafe { critical_section::acquire() })
            }
        }

        impl Drop for Masked {
            fn drop(&mut self) {
                // SAFETY: this is the state that `new` got, and sections nest as the guards' scopes do.
                unsafe { critical_section::release(self.0) }
            }
        }
    }

    #[derive(Default)]
    pub(crate) struct Signal(());

    impl Signal {
        pub(crate) fn sleep<T>(&self, guard: Guard<'_, T>, _nanos: u64) {
            drop(guard);
            relax();
        }

        pub(crate) fn notify(&self) {}
    }

    pub(crate) fn relax() {
        core::hint::spin_loop();
    }
}
