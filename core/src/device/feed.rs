//! Feeds the queue to the backend, and learns what has finished.
//!
//! One thread at a time feeds it, and holds no lock while the backend works. Any other thread only raises
//! `submitted`, and the one that is feeding carries on for both.
#![allow(unsafe_code, reason = "hands validated commands to the backend")]

use super::Device;
use super::deadline::PAUSE_NANOS;
use super::ops::{Head, Link, Op};
use super::state::{Body, State};
use crate::Result;
use crate::backend::{Backend, Fault, Step, Ticket};
use crate::logging::trace;
use crate::sync::Guard;

/// The device that this thread is feeding. If the backend unwinds, its unfinished work fails and another thread may feed it.
#[cfg(panic = "unwind")]
struct Feeding<'a, B: Backend>(Option<&'a Device<B>>);

#[cfg(panic = "unwind")]
impl<B: Backend> Drop for Feeding<'_, B> {
    fn drop(&mut self) {
        let Some(device) = self.0 else { return };
        let mut state = device.state.lock();
        let from = state.queue.completed + 1;
        state.fail(Fault { from, error: crate::Error::Unavailable("the backend panicked during this work") });
        state.queue.feeding = false;
        device.feed_free.notify();
    }
}

impl<B: Backend> Device<B> {
    /// Submits the work up to `goal`, without waiting for a GPU. In software it runs at most one slice of it.
    ///
    /// It waits at most `nanos` to reach the backend, and if it cannot, the work stays queued. A caller that
    /// would wait next asks to `linger`: the first pause then costs no second entry.
    pub(super) fn feed(&self, goal: Ticket, nanos: u64, linger: bool) -> Result<()> {
        let mut state = self.state.lock();
        state.queue.submitted = state.queue.submitted.max(goal);
        drop(state);
        self.backend.enter(goal, nanos, || {
            self.take_turn(goal);
            if linger && !self.is_software() && self.state.lock().queue.completed < goal {
                self.pause(goal, nanos);
                self.take_turn(goal);
            }
        })?;
        self.settle(self.state.lock());
        Ok(())
    }

    /// Feeds for a caller that does not wait for the work. Whoever does will meet any error again.
    pub(super) fn start(&self, goal: Ticket, blocking: bool) {
        _ = self.feed(goal, if blocking { PAUSE_NANOS } else { 0 }, false);
    }

    fn take_turn(&self, goal: Ticket) {
        #[cfg(panic = "unwind")]
        let mut feeding = Feeding(None);
        let mut state = self.state.lock();
        if state.queue.feeding || state.lost {
            return;
        }
        state.queue.feeding = true;
        #[cfg(panic = "unwind")]
        feeding.0.replace(self);
        let software = self.is_software();
        loop {
            let mut stalled = false;
            while !stalled && !state.lost {
                if core::mem::take(&mut state.queue.aborted) {
                    drop(state);
                    self.backend.abandon();
                } else if state.queue.handed < if software { goal } else { state.queue.submitted } {
                    stalled = self.hand_over(state) == Step::Again;
                } else {
                    break;
                }
                state = self.state.lock();
            }
            let before = state.queue.completed;
            state = self.exchange(state);
            let more =
                state.queue.handed < state.queue.submitted && (!stalled || state.queue.completed > before);
            if software || state.lost || !more {
                break;
            }
        }
        #[cfg(panic = "unwind")]
        feeding.0.take();
        state.queue.feeding = false;
        self.feed_free.notify();
    }

    /// Gives the backend the next command, or the next of an unrecorded bundle.
    #[inline(never)]
    fn hand_over<'a>(&'a self, mut state: Guard<'a, State<B>>) -> Step {
        let ticket = state.queue.handed + 1;
        let inner =
            Some(state.queue.inner).filter(|&at| at != Link::END).or_else(|| state.unrecorded_front());
        let mut at = inner.unwrap_or(state.queue.list.first);
        let outcome = self.with_command(state, &mut at, true, |command| {
            // SAFETY: the command passed `validate` and `admit`. What it uses has this ticket as its
            // `last_use`, which keeps objects alive and the host off the bytes until `completed` reaches it.
            unsafe { self.backend.execute(command, ticket) }
        });
        self.advance(outcome.as_ref(), if inner.is_some() { at } else { Link::END })
    }

    /// Moves the queue past a command that has run, or had nothing to do. `inner` is the next command of its bundle, or the end.
    #[inline(never)]
    fn advance(&self, outcome: Option<&Result<Step, Fault>>, inner: Link) -> Step {
        let state = &mut *self.state.lock();
        match *outcome.unwrap_or(&Ok(Step::Done)) {
            Err(fault) => state.fail(fault),
            // It was cancelled meanwhile, and its nodes are gone.
            Ok(_) if state.queue.aborted => {}
            Ok(Step::Again) => return Step::Again,
            Ok(Step::Done) if inner != Link::END => state.queue.inner = inner,
            Ok(Step::Done) => {
                state.ops.release_first(&mut state.queue.list);
                state.queue.inner = Link::END;
                state.queue.handed += 1;
            }
        }
        Step::Done
    }

    /// Starts what was handed over, and collects the backend's news.
    fn exchange<'a>(&'a self, mut state: Guard<'a, State<B>>) -> Guard<'a, State<B>> {
        let mut flush = true;
        while !state.lost {
            let through = state.queue.handed;
            drop(state);
            let news =
                if flush { self.backend.flush(through) } else { Ok(()) }.and_then(|()| self.backend.poll());
            // SAFETY: this is the only thread that feeds the backend.
            let news = unsafe { self.backend.take_fault() }.map_or(news, Err);
            state = self.state.lock();
            match news {
                Ok(completed) => {
                    // Another caller may have flushed a ticket whose commands the backend has yet to get.
                    let completed = completed.min(through);
                    if completed > state.queue.completed {
                        trace!("work has finished through ticket {}", completed);
                        state.queue.completed = completed;
                    }
                    break;
                }
                Err(fault) => state.fail(fault),
            }
            flush = false;
        }
        state
    }

    /// Destroys the freed objects and wakes the futures whose work has finished, each outside the lock.
    #[inline(never)]
    pub(super) fn settle<'a>(&'a self, mut state: Guard<'a, State<B>>) {
        let mut index = 0;
        while state.dying > 0 && index < state.objects.extent() {
            if let Some(body) = state.reap(index) {
                drop(state);
                drop(body);
                state = self.state.lock();
            }
            index += 1;
        }
        #[cfg(feature = "std")]
        self.wake_futures(state, false);
    }
}

impl<B: Backend> State<B> {
    /// The first command of the bundle at the front of the queue, if the backend did not record it.
    fn unrecorded_front(&mut self) -> Option<Link> {
        let Op::Head(Head::Replay(key)) = self.ops.next(&mut { self.queue.list.first })? else { return None };
        match self.objects.at(key.index())?.body {
            Body::Bundle(list, None) => Some(list.first),
            _ => None,
        }
    }

    /// Removes the object at `index`, if it was freed and its work has finished.
    fn reap(&mut self, index: usize) -> Option<Body<B>> {
        self.objects.at(index).filter(|object| {
            object.owners == 0 && object.pins == 0 && object.last_use <= self.queue.completed
        })?;
        let object = self.objects.release(index)?;
        self.dying -= 1;
        self.remove_tensor(object.home);
        if let Body::Bundle(list, _) = object.body {
            self.ops.release(list);
        }
        Some(object.body)
    }
}
