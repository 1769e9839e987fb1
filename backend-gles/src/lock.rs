//! A re-entrant lock that can time out, takes turns, and never allocates.
//!
//! The standard library's has no timeout, and parking_lot allocates when a new thread first blocks.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kernlet_core::{Error, Result};

/// How often a thread that waits for the lock looks whether it still needs it.
const GLANCE: Duration = Duration::from_millis(5);

/// A mutex that ignores poison: nothing under the backend's mutexes is left half done by a panic.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Holder {
    owner: usize,
    /// How many guards the owner has; 0 if the lock is free.
    guards: usize,
    waiting: usize,
}

pub(crate) struct Lock<T> {
    holder: Mutex<Holder>,
    freed: Condvar,
    timeout: Duration,
    value: T,
}

// SAFETY: only guards reach the value, and all that are alive are on one thread.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) fn new(value: T, timeout: Duration) -> Self {
        Self { holder: Mutex::default(), freed: Condvar::new(), timeout, value }
    }

    /// Waits for the shorter of `limit` and the lock's own timeout, or until there is no more need.
    pub(crate) fn lock(&self, limit: Duration, needless: &dyn Fn() -> bool) -> Result<Guard<'_, T>> {
        let (me, mut holder) = (this_thread(), self.holder.lock());
        // A newcomer does not pass those who wait, or a frame loop would starve them.
        let at_once = if holder.guards == 0 { holder.waiting == 0 } else { holder.owner == me };
        let mut start = None;
        while !at_once && (start.is_none() || holder.guards > 0) {
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited >= limit || needless() {
                return Err(Error::WouldBlock);
            }
            if waited >= self.timeout && holder.guards > 0 {
                return Err(Error::LockTimeout { millis: self.timeout.as_millis() as u64 });
            }
            let nap = GLANCE.min(limit.min(self.timeout).saturating_sub(waited));
            holder.waiting += 1;
            (holder, _) = self.freed.wait_timeout(holder, nap).unwrap_or_else(PoisonError::into_inner);
            holder.waiting -= 1;
        }
        (holder.owner, holder.guards) = (me, holder.guards + 1);
        Ok(Guard { lock: self, thread: PhantomData })
    }

    /// Another guard, if this thread has one already.
    pub(crate) fn again(&self) -> Option<Guard<'_, T>> {
        let mut holder = self.holder.lock();
        (holder.guards > 0 && holder.owner == this_thread()).then(|| {
            holder.guards += 1;
            Guard { lock: self, thread: PhantomData }
        })
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.holder.lock().waiting > 0
    }
}

/// A number that no other living thread has.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    thread: PhantomData<*mut ()>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.lock.value
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        let mut holder = self.lock.holder.lock();
        holder.guards -= 1;
        if holder.guards == 0 && holder.waiting > 0 {
            self.lock.freed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_thread_that_locks_again_at_once_goes_behind_one_that_waits() {
        let lock = Lock::new(Cell::new(false), Duration::from_secs(60));
        let take = || lock.lock(Duration::MAX, &|| false).unwrap();
        std::thread::scope(|scope| {
            let (outer, inner) = (take(), take());
            scope.spawn(|| take().set(true));
            while !lock.is_wanted() {
                std::thread::yield_now();
            }
            drop(outer);
            assert!(!inner.get());
            drop(inner);
            // It may come first if the other thread is not scheduled for a whole glance, but not for ever.
            assert!((0..1000).any(|_| take().get()));
        });
    }
}
