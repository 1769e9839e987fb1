//! How a call waits for the queue: not at all, until it stalls, or until a deadline.

use super::Device;
use super::state::State;
use crate::backend::{Backend, Ticket};
use crate::sync::relax;
use crate::{Error, Result};

/// The longest that one pause lasts, so that a sleeper notices a cancel or a drop.
pub(super) const PAUSE_NANOS: u64 = 20_000_000;

/// What came of trying something under the lock.
pub(super) enum Attempt<T> {
    Ready(T),
    /// Try again when this work has finished.
    After(Ticket),
}

impl<T> Attempt<T> {
    /// Another thread is in the way for a moment.
    pub(super) const BUSY: Self = Self::After(0);
}

#[derive(Clone, Copy)]
enum Limit {
    /// Feed the backend once, and never wait.
    Once,
    /// Give up when the device has finished nothing for its whole timeout.
    Stall,
    /// Give up after this many nanoseconds.
    Total(u64),
}

pub(super) struct Deadline {
    limit: Limit,
    fed: bool,
    /// When the clock started, and what had finished by then.
    since: Option<(u64, Ticket)>,
}

impl Deadline {
    pub(super) const fn new(blocking: bool) -> Self {
        Self { limit: if blocking { Limit::Stall } else { Limit::Once }, fed: false, since: None }
    }

    pub(super) const fn at_most(nanos: u64) -> Self {
        Self { limit: Limit::Total(nanos), fed: false, since: None }
    }

    /// Moves the work towards `goal`. The caller then tries again, unless this says to give up.
    pub(super) fn advance<B: Backend>(&mut self, device: &Device<B>, goal: Ticket) -> Result<()> {
        let mut left = self.time_left(device)?;
        let again = core::mem::replace(&mut self.fed, true);
        if again {
            if left == 0 {
                device.call_waiter();
                return Err(if let Limit::Once = self.limit { Error::WouldBlock } else { Error::Timeout });
            }
            device.pause(goal, left);
            left = self.time_left(device)?;
        }
        match device.feed(goal, left, !again && left > 0) {
            Err(Error::WouldBlock) => Ok(()),
            outcome => outcome,
        }
    }

    fn time_left<B: Backend>(&mut self, device: &Device<B>) -> Result<u64> {
        let (nanos, progress) = match self.limit {
            Limit::Once | Limit::Total(0) => return Ok(0),
            Limit::Total(nanos) => (nanos, 0),
            Limit::Stall if self.fed && !device.is_software() && device.timeout != u64::MAX => {
                (device.timeout, device.state.lock().queue.completed)
            }
            Limit::Stall => return Ok(u64::MAX),
        };
        let now = device.now().ok_or(Error::NoClock)?;
        let (start, _) =
            *self.since.insert(self.since.filter(|since| since.1 == progress).unwrap_or((now, progress)));
        Ok(nanos.saturating_sub(now.wrapping_sub(start)))
    }
}

impl<B: Backend> Device<B> {
    /// Repeats `attempt` under the lock until it is ready.
    pub(super) fn persist<T>(
        &self,
        mut deadline: Deadline,
        mut attempt: impl FnMut(&mut State<B>) -> Result<Attempt<T>>,
    ) -> Result<T> {
        loop {
            let outcome = attempt(&mut self.state.lock())?;
            match outcome {
                Attempt::Ready(value) => return Ok(value),
                Attempt::After(goal) => deadline.advance(self, goal)?,
            }
        }
    }

    /// Lets at most `nanos` pass, if feeding again now would be of no use.
    pub(super) fn pause(&self, goal: Ticket, nanos: u64) {
        let nanos = nanos.min(PAUSE_NANOS);
        let state = self.state.lock();
        let completed = state.queue.completed;
        if completed < goal && state.queue.feeding {
            return self.feed_free.sleep(state, nanos);
        }
        drop(state);
        if completed >= goal {
            relax();
        } else if !self.is_software() {
            self.backend.wait(goal, nanos);
        }
    }

    #[cfg(feature = "std")]
    fn now(&self) -> Option<u64> {
        Some(self.opened.elapsed().as_nanos() as u64)
    }

    #[cfg(not(feature = "std"))]
    fn now(&self) -> Option<u64> {
        self.backend.now()
    }

    #[cfg(not(feature = "std"))]
    pub(super) fn call_waiter(&self) {}
}

/// A duration in nanoseconds. One of over 584 years counts as for ever.
pub(super) fn nanos(duration: core::time::Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}
