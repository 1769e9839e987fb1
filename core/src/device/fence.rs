//! Submitting work, and learning that it has finished.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::Device;
use super::deadline::{Attempt, Deadline, nanos};
use super::state::State;
use crate::backend::{Backend, Fault, Ticket};
use crate::{Error, Result};

/// The tickets that a fence answers for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) first: Ticket,
    pub(super) last: Ticket,
}

impl<B: Backend> State<B> {
    pub(super) fn outcome(&mut self, work: Work) -> Result<Attempt<()>> {
        self.failures.check(work.first, work.last)?;
        if work.last <= self.queue.completed {
            return Ok(Attempt::Ready(()));
        }
        self.alive()?;
        Ok(Attempt::After(work.last))
    }
}

/// Stands for all the work that was queued before one [`Device::submit`].
///
/// Poll it, wait on it, or `.await` it on any executor. Dropping it leaves the work running.
pub struct Fence<'a, B: Backend> {
    device: &'a Device<B>,
    work: Work,
}

impl<B: Backend> Device<B> {
    /// Starts everything that is queued, and returns without waiting for it.
    ///
    /// A software device with no waiter thread does the work inside polls and waits, a slice at a time.
    pub fn submit(&self) -> Fence<'_, B> {
        let fence = self.fence();
        if !self.is_software() {
            self.start(fence.work.last, true);
        }
        self.call_waiter();
        fence
    }

    /// Starts everything that is queued, and waits for it.
    pub fn finish(&self) -> Result<()> {
        self.fence().wait()
    }

    /// Cancels the work that has not reached a GPU, or in software all that has not finished.
    ///
    /// Its fences give [`Error::Cancelled`], and its outputs refuse reads until they are rewritten.
    pub fn cancel(&self) {
        let mut state = self.state.lock();
        if state.queue.handed < state.queue.issued {
            let from = state.queue.handed + 1;
            state.fail(Fault { from, error: Error::Cancelled });
            state.failures.acknowledge();
            self.settle(state);
        }
    }

    fn fence(&self) -> Fence<'_, B> {
        let mut state = self.state.lock();
        let last = state.queue.issued;
        state.queue.submitted = last;
        Fence { device: self, work: Work { first: state.failures.start(last), last } }
    }

    pub(super) fn wait_for(&self, work: Work, deadline: Deadline) -> Result<()> {
        self.persist(deadline, |state| state.outcome(work))
    }
}

impl<B: Backend> Fence<'_, B> {
    /// Whether the work has finished, or why it failed. In software, this runs one slice of it.
    pub fn poll(&self) -> Result<bool> {
        match self.device.wait_for(self.work, Deadline::new(false)) {
            Err(Error::WouldBlock) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Waits for the work. A GPU that finishes nothing for [`Config::timeout`](crate::Config::timeout) gives
    /// [`Error::Timeout`].
    pub fn wait(&self) -> Result<()> {
        self.device.wait_for(self.work, Deadline::new(true))
    }

    /// Waits for the work, or gives [`Error::Timeout`] and leaves it running.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.device.wait_for(self.work, Deadline::at_most(nanos(timeout)))
    }
}

impl<B: Backend> Clone for Fence<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Fence<'_, B> {}

impl<B: Backend> core::fmt::Debug for Fence<'_, B> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Fence").field(&self.work.last).finish()
    }
}

impl<'a, B: Backend> IntoFuture for Fence<'a, B> {
    type Output = Result<()>;
    type IntoFuture = FenceFuture<'a, B>;

    fn into_future(self) -> Self::IntoFuture {
        FenceFuture {
            fence: self,
            #[cfg(feature = "std")]
            slot: None,
        }
    }
}

/// A [`Fence`] that is being awaited.
///
/// With a waiter thread it sleeps until the work is done. Without one it polls the fence and yields, so that
/// other tasks run between slices.
#[must_use = "a future does nothing unless it is awaited"]
pub struct FenceFuture<'a, B: Backend> {
    fence: Fence<'a, B>,
    #[cfg(feature = "std")]
    slot: Option<usize>,
}

impl<B: Backend> Future for FenceFuture<'_, B> {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.get_mut();
        #[cfg(feature = "std")]
        if let Some(poll) = this.fence.device.park(this.fence.work, &mut this.slot, context.waker()) {
            return poll;
        }
        if this.fence.poll()? {
            return Poll::Ready(Ok(()));
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

#[cfg(feature = "std")]
impl<B: Backend> Drop for FenceFuture<'_, B> {
    fn drop(&mut self) {
        self.fence.device.unpark(&mut self.slot);
    }
}
