//! How the feeding thread invites one helper to a slice, and waits for it to leave.
//!
//! Both sides spin on one cache line for a bounded time, and then sleep. The lock serves only that sleep.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU8};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use super::lock;

/// How long a helper stays awake for more work. It spans the steps of a model that one thread runs alone.
pub(super) const HELPER_SPIN: Duration = Duration::from_micros(300);
/// After this long it offers its processor to others between looks, since the feeding thread may be one of them.
const YIELD_AFTER: Duration = Duration::from_micros(30);
/// How long the feeding thread spins for a helper. Its sleep frees a processor for one that the system has preempted.
const FEEDER_SPIN: Duration = Duration::from_micros(60);

/// The helper spins.
const IDLE: u8 = 0;
const ASLEEP: u8 = 1;
/// The helper may start, unless the invitation is withdrawn first.
const INVITED: u8 = 2;
const WORKING: u8 = 3;
/// The helper works, and the feeding thread sleeps until it leaves.
const AWAITED: u8 = 4;
/// The helper has not run since it missed an invitation.
const ABSENT: u8 = 5;
/// The helper is to end.
const CLOSED: u8 = 6;

pub(super) struct Mailbox {
    state: AtomicU8,
    message: AtomicPtr<()>,
    sleep: Mutex<()>,
    changed: Condvar,
}

impl Mailbox {
    pub(super) fn new() -> Self {
        let (state, message) = (AtomicU8::new(ASLEEP), AtomicPtr::default());
        Self { state, message, sleep: Mutex::new(()), changed: Condvar::new() }
    }

    /// Whether the helper would come at once.
    pub(super) fn is_ready(&self) -> bool {
        self.state.load(Relaxed) == IDLE
    }

    /// Offers `message` to a helper that has none. It may use that until [`recall`](Self::recall) returns.
    pub(super) fn invite(&self, message: *const ()) {
        self.message.store(message.cast_mut(), Relaxed);
        self.publish(INVITED, ASLEEP);
    }

    /// Withdraws the invitation, or waits for the helper to leave. A helper that never came costs no wait.
    pub(super) fn recall(&self) {
        if self.state.load(Relaxed) == INVITED && self.change(INVITED, ABSENT) {
            return;
        }
        if !self.spin_while(WORKING, FEEDER_SPIN, Duration::MAX) && self.change(WORKING, AWAITED) {
            self.sleep_while(AWAITED);
        }
    }

    /// Makes [`serve`](Self::serve) return. The helper has no invitation.
    pub(super) fn close(&self) {
        self.publish(CLOSED, ASLEEP);
    }

    /// A helper's whole life: calls `work` with the message of each invitation that it is in time for.
    pub(super) fn serve(&self, mut work: impl FnMut(*const ())) {
        /// Leaves the slice, even if `work` unwinds.
        struct Leave<'a>(&'a Mailbox);

        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.publish(IDLE, AWAITED);
            }
        }

        self.sleep_while(ASLEEP);
        loop {
            if !self.spin_while(IDLE, HELPER_SPIN, YIELD_AFTER) && self.change(IDLE, ASLEEP) {
                self.sleep_while(ASLEEP);
            }
            match self.state.compare_exchange(INVITED, WORKING, Acquire, Relaxed) {
                Ok(_) => {
                    let _leave = Leave(self);
                    work(self.message.load(Relaxed));
                }
                Err(ABSENT) => _ = self.change(ABSENT, IDLE),
                Err(CLOSED) => return,
                Err(_) => {}
            }
        }
    }

    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, AcqRel, Acquire).is_ok()
    }

    /// Sets the state, and wakes the other side if the old one was `sleeping`.
    fn publish(&self, state: u8, sleeping: u8) {
        if self.state.swap(state, Release) == sleeping {
            // The sleeper holds the lock from its last look at the state until it waits.
            drop(lock(&self.sleep));
            self.changed.notify_all();
        }
    }

    /// Says whether the state changed within `limit`.
    fn spin_while(&self, state: u8, limit: Duration, yield_after: Duration) -> bool {
        let mut start = None;
        loop {
            for _ in 0..64 {
                if self.state.load(Acquire) != state {
                    return true;
                }
                core::hint::spin_loop();
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited > limit {
                return false;
            } else if waited > yield_after {
                std::thread::yield_now();
            }
        }
    }

    fn sleep_while(&self, state: u8) {
        drop(self.changed.wait_while(lock(&self.sleep), |()| self.state.load(Acquire) == state));
    }
}
