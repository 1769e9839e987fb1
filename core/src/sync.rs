//! The lock around a device's state, and the signals that threads sleep on.
//!
//! With `std` these are a mutex and condition variables. Without it the lock spins, and on bare metal it
//! masks interrupts first, so that a handler can never wait for the code that it interrupted. Work on a whole command
//! lets interrupts in between its arguments.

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

        #[inline(always)]
        pub(crate) fn let_interrupts_in(&self, _: &mut Guard<'_, T>) -> bool {
            false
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

    /// Beside the value is a count of how often it has been locked.
    pub(crate) struct Lock<T>(SpinMutex<(T, u32)>);

    /// The fields drop in this order: the lock is free before interrupts come back.
    pub(crate) struct Guard<'a, T> {
        value: SpinMutexGuard<'a, (T, u32)>,
        #[cfg(target_os = "none")]
        _masked: masked::Masked,
    }

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(SpinMutex::new((value, 0)))
        }

        #[inline(never)]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            self.lock_in_line()
        }

        #[inline]
        fn lock_in_line(&self) -> Guard<'_, T> {
            let mut guard = Guard {
                #[cfg(target_os = "none")]
                _masked: masked::Masked::new(),
                value: self.0.lock(),
            };
            guard.value.1 = guard.value.1.wrapping_add(1);
            guard
        }

        /// On bare metal, gives up the lock for a moment. It says whether another took it, and so may have changed anything.
        #[allow(unsafe_code, reason = "replaces a guard in place")]
        #[inline(never)]
        pub(crate) fn let_interrupts_in<'a>(&'a self, guard: &mut Guard<'a, T>) -> bool {
            let before = guard.value.1;
            if cfg!(target_os = "none") {
                // SAFETY: the place gets a new guard at once, and nothing between the two can unwind.
                unsafe {
                    core::ptr::drop_in_place(guard);
                    core::ptr::write(guard, self.lock_in_line());
                }
            }
            guard.value.1.wrapping_sub(before) > 1
        }
    }

    impl<T> Deref for Guard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.value.0
        }
    }

    impl<T> DerefMut for Guard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.value.0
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
