//! The waiter thread, which moves submitted work along and wakes futures while the caller does other things.

use core::ops::Deref;
use core::task::{Poll, Waker};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

use super::Device;
use super::deadline::Attempt;
use super::fence::Work;
use super::state::State;
use crate::backend::{Backend, Ticket};
use crate::store::Store;
use crate::sync::Guard;
use crate::{Error, Result, Setting};

/// How long the waiter sleeps when another thread has the backend's driver to itself.
const RETRY_NANOS: u64 = 1_000_000;

/// A future's slot, which is its own until it ends. The waker is taken when it is woken.
struct Parked {
    ticket: Ticket,
    waker: Option<Waker>,
}

pub(super) struct Waiter {
    slots: Store<Option<Parked>>,
    running: bool,
    /// It could not reach the backend, which may be held by the very thread that awaits a future.
    shut_out: bool,
}

impl Waiter {
    pub(super) fn new(slots: usize) -> Self {
        Self { slots: Store::with_capacity(slots), running: false, shut_out: false }
    }

    fn vacant(&mut self) -> Result<usize> {
        let full = Error::Full { setting: Setting::Wakers, capacity: self.slots.capacity() };
        let found = self.slots.iter().position(Option::is_none);
        found.or_else(|| self.slots.push(None).ok().map(|()| self.slots.len() - 1)).ok_or(full)
    }
}

impl<B: Backend> State<B> {
    /// The work that the waiter thread must see to: the earliest that a future awaits, or else all that the
    /// backend has yet to get.
    fn waiter_goal(&self) -> Option<Ticket> {
        let asleep = self.waiter.slots.iter().flatten().filter(|parked| parked.waker.is_some());
        let backlog = Some(self.queue.submitted).filter(|&submitted| self.queue.handed < submitted);
        asleep.map(|parked| parked.ticket).min().or(backlog).filter(|_| !self.lost)
    }
}

impl<B: Backend> Device<B> {
    /// Wakes the waiter thread, if there is something for it to do.
    pub(super) fn call_waiter(&self) {
        if self.state.lock().waiter_goal().is_some() {
            self.wake_waiter.notify();
        }
    }

    /// Polls a future by way of the waiter thread, or gives `None` if there is none.
    pub(super) fn park(
        &self,
        work: Work,
        slot: &mut Option<usize>,
        waker: &Waker,
    ) -> Option<Poll<Result<()>>> {
        if self.state.lock().waiter.shut_out {
            self.start(work.last, false);
        }
        // Wakers run foreign code, so they are cloned and dropped outside the lock.
        let mut parked = Some(Parked { ticket: work.last, waker: Some(waker.clone()) });
        let mut state = self.state.lock();
        if !state.waiter.running || state.waiter.slots.capacity() == 0 {
            return None;
        }
        let poll = state.outcome(work).and_then(|attempt| {
            let Attempt::After(_) = attempt else { return Ok(Poll::Ready(())) };
            let index = *slot.insert(slot.map_or_else(|| state.waiter.vacant(), Ok)?);
            core::mem::swap(&mut state.waiter.slots[index], &mut parked);
            self.wake_waiter.notify();
            Ok(Poll::Pending)
        });
        drop(state);
        let poll = poll.map_or_else(|error| Poll::Ready(Err(error)), |poll| poll.map(Ok));
        if poll.is_ready() {
            self.unpark(slot);
        }
        Some(poll)
    }

    pub(super) fn unpark(&self, slot: &mut Option<usize>) {
        if let Some(index) = slot.take() {
            let parked = self.state.lock().waiter.slots[index].take();
            drop(parked);
        }
    }

    /// Wakes the futures whose work has ended, or `all` of them.
    pub(super) fn wake_futures<'a>(&'a self, mut state: Guard<'a, State<B>>, all: bool) {
        for index in 0..state.waiter.slots.len() {
            let State { waiter, queue, failures, lost, .. } = &mut *state;
            let ended = |parked: &&mut Parked| {
                all || *lost || parked.ticket <= queue.completed || failures.covers(parked.ticket)
            };
            if let Some(waker) =
                waiter.slots[index].as_mut().filter(ended).and_then(|parked| parked.waker.take())
            {
                drop(state);
                waker.wake();
                state = self.state.lock();
            }
        }
    }

    fn serve(&self) {
        self.wake_futures(self.state.lock(), false);
        loop {
            let state = self.state.lock();
            if !state.waiter.running {
                return;
            }
            let Some(goal) = state.waiter_goal() else {
                self.wake_waiter.sleep(state, u64::MAX);
                continue;
            };
            drop(state);
            let shut_out = self.feed(goal, 0, false).is_err();
            self.state.lock().waiter.shut_out = shut_out;
            if shut_out {
                self.wake_waiter.sleep(self.state.lock(), RETRY_NANOS);
                self.wake_futures(self.state.lock(), true);
            } else {
                self.pause(goal, u64::MAX);
            }
        }
    }
}

/// A [`Device`] with a waiter thread, so that submitted work goes on by itself and futures sleep.
pub struct Hosted<B: Backend> {
    device: Arc<Device<B>>,
    thread: Option<JoinHandle<()>>,
}

impl<B: Backend> Hosted<B> {
    /// Starts the thread. It sleeps whenever there is nothing to do, and ends when this is dropped.
    pub fn new(device: Device<B>) -> Result<Self> {
        device.state.lock().waiter.running = true;
        let device = Arc::new(device);
        let (served, started) = (Arc::clone(&device), Arc::new(std::sync::Barrier::new(2)));
        let ready = Arc::clone(&started);
        let thread = std::thread::Builder::new().name("kernlet-waiter".into()).spawn(move || {
            ready.wait();
            // After a panic in a backend or a waker, other futures still need this thread.
            while catch_unwind(AssertUnwindSafe(|| served.serve())).is_err() {}
        });
        let thread = thread.map_err(|_| Error::Unavailable("the waiter thread could not be started"))?;
        // A thread allocates as it starts, and that belongs to set-up.
        started.wait();
        Ok(Self { device, thread: Some(thread) })
    }
}

impl<B: Backend> Deref for Hosted<B> {
    type Target = Device<B>;

    fn deref(&self) -> &Device<B> {
        &self.device
    }
}

impl<B: Backend> Drop for Hosted<B> {
    fn drop(&mut self) {
        self.device.state.lock().waiter.running = false;
        self.device.cancel();
        self.device.wake_waiter.notify();
        // A waker may drop the device on the waiter thread itself, which cannot join itself.
        let other = |thread: &JoinHandle<()>| thread.thread().id() != std::thread::current().id();
        if let Some(thread) = self.thread.take().filter(other) {
            // The thread catches its own panics, so this cannot fail.
            _ = thread.join();
        }
    }
}
