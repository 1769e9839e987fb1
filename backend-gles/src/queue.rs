//! Fences the batches that the GPU has, and waits for them with the context free.
//!
//! A GL fence can be asked only with its context current, so a wait polls and sleeps. EGL's fences need no
//! context, but NVIDIA's driver waits for the GPU as it makes one.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, PoisonError};
use std::time::{Duration, Instant};

use glow::HasContext as _;
use kernlet_core::backend::{Fault, Span, Ticket};
use kernlet_core::{Error, Limits, Result};

use crate::context::{Context, Fence, Gl, Object};
use crate::lock::Mutex;
use crate::memory::{Buffer, Memory, Reach};
use crate::reply::{self, Witnesses};

/// The size of a batch's buffer, which holds its parameters and checked grids. A full one ends the batch.
pub(crate) const BATCH_BYTES: usize = 128 << 10;
/// One more download into a shadow also ends a batch.
const DOWNLOADS: usize = 8;
/// A sleep is this part of the time for which the work has run, which bounds how late its end is seen.
const NAP_DIVISOR: u32 = 16;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// The commands between two flushes.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    /// Which buffer it has.
    slot: usize,
    pub(crate) first: Ticket,
    /// Bytes of its buffer.
    pub(crate) used: usize,
    /// It has an indirect dispatch or a bounded loop, so there is a reply to read.
    pub(crate) has_reply: bool,
    /// The first dispatch whose loops have a bound.
    pub(crate) first_bounded: Option<Ticket>,
    /// How many of its dispatches are watched.
    pub(crate) witnesses: usize,
    /// The parts of the ring that it writes, if the host reads them from a shadow.
    pub(crate) downloads: [Option<Span>; DOWNLOADS],
}

impl Batch {
    /// The offset of `len` more bytes of its buffer.
    pub(crate) fn take(&mut self, len: usize, alignment: usize) -> usize {
        let offset = self.used.next_multiple_of(alignment);
        self.used = offset + len;
        offset
    }
}

#[derive(Clone, Copy)]
struct Flight {
    batch: Batch,
    /// `None` if the driver would not make one.
    fence: Option<Fence>,
    started: Instant,
}

struct State {
    /// Oldest first. They are added and removed only with the context locked.
    flights: VecDeque<Flight>,
    /// The first ticket of the batch that is not yet in flight, if there is one.
    open: Option<Ticket>,
    /// What `flush` was last told. Anybody may call that, so it says nothing of what has finished.
    flushed: Ticket,
    /// Not yet reported.
    fault: Option<Fault>,
    /// The reported faults that the device has yet to take.
    untaken: Option<Fault>,
    /// `finished` as `poll` last reported it.
    reported: Ticket,
    sleepers: usize,
}

impl State {
    /// The last flushed ticket that comes before all unfinished work.
    fn finished(&self) -> Ticket {
        let unfinished = self.flights.front().map(|flight| flight.batch.first).or(self.open);
        unfinished.map_or(self.flushed, |first| self.flushed.min(first.saturating_sub(1)))
    }

    /// The next flight to wait for on the way to `goal`.
    fn awaited(&self, goal: Ticket) -> Option<Flight> {
        self.flights.front().filter(|_| self.fault.is_none() && self.finished() < goal).copied()
    }
}

pub(crate) struct Queue {
    context: Arc<Context>,
    pub(crate) memory: Memory,
    buffers: Vec<Buffer>,
    replies: Vec<Buffer>,
    /// There are none without a watchdog.
    witnesses: Vec<Witnesses>,
    spin: Duration,
    /// Never held across a call to the driver.
    state: Mutex<State>,
    news: Condvar,
}

impl Queue {
    pub(crate) fn new(
        context: &Arc<Context>,
        memory: Memory,
        in_flight: usize,
        spin: Duration,
        watchdog: Option<&Limits>,
    ) -> Result<Self> {
        let each =
            |len| (0..in_flight).map(|_| Buffer::new(context, len, Reach::Host)).collect::<Result<_>>();
        let (buffers, replies) = (each(BATCH_BYTES)?, each(reply::BYTES)?);
        let witnesses = (0..in_flight).filter_map(|_| watchdog);
        let witnesses = witnesses
            .map(|limits| Witnesses::new(context, limits.storage_alignment as usize))
            .collect::<Result<_>>()?;
        let state = State {
            flights: VecDeque::with_capacity(in_flight),
            open: None,
            flushed: 0,
            fault: None,
            untaken: None,
            reported: 0,
            sleepers: 0,
        };
        Ok(Self {
            context: context.clone(),
            memory,
            buffers,
            replies,
            witnesses,
            spin,
            state: Mutex::new(state),
            news: Condvar::new(),
        })
    }

    /// Starts a batch, if fewer than `in_flight` are unfinished.
    pub(crate) fn open(&self, first: Ticket) -> Option<Batch> {
        let mut state = self.state.lock();
        let slot = state.flights.back().map_or(0, |last| (last.batch.slot + 1) % self.buffers.len());
        let batch = Batch {
            slot,
            first,
            used: 0,
            has_reply: false,
            first_bounded: None,
            witnesses: 0,
            downloads: [None; DOWNLOADS],
        };
        state.open = (state.flights.len() < self.buffers.len()).then_some(first);
        state.open.map(|_| batch)
    }

    pub(crate) fn buffer(&self, batch: &Batch) -> &Buffer {
        &self.buffers[batch.slot]
    }

    pub(crate) fn reply(&self, batch: &Batch) -> &Buffer {
        &self.replies[batch.slot]
    }

    pub(crate) fn witnesses(&self, batch: &Batch) -> Option<&Witnesses> {
        self.witnesses.get(batch.slot)
    }

    /// Fences a batch and starts it. Whatever happens, it is in flight until it has finished.
    pub(crate) fn submit(&self, gl: Result<Gl<'_>>, batch: Batch) -> Result<(), Fault> {
        let mut fence = None;
        let outcome = gl.as_ref().map_err(|error| *error).and_then(|gl| {
            // SAFETY: the context is current.
            unsafe {
                let made = gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0).ok();
                fence = made.filter(|fence| !fence.0.is_null()).map(Fence);
                gl.flush();
            }
            if fence.is_some() { gl.ready() } else { Err(gl.failure("glFenceSync")) }
        });
        let mut state = self.state.lock();
        state.open = None;
        state.flights.push_back(Flight { batch, fence, started: Instant::now() });
        outcome.map_err(|error| Fault { from: batch.first, error }.keep_in(&mut state.untaken))
    }

    /// Reports `through` along with the work so far.
    pub(crate) fn extend(&self, through: Ticket) {
        let state = &mut *self.state.lock();
        let before = state.finished();
        state.flushed = through;
        if state.finished() != before {
            self.announce(state);
        }
    }

    /// It never waits for the context: with that taken, it reports what is known.
    pub(crate) fn poll(&self) -> Result<Ticket, Fault> {
        if !self.state.lock().flights.is_empty() {
            match self.context.try_enter() {
                Ok(gl) => while self.retire(&gl, Duration::ZERO) {},
                Err(Error::DeviceLost) => self.abandon(),
                Err(_) => {}
            }
        }
        let mut state = self.state.lock();
        if let Some(fault) = state.fault.take() {
            return Err(fault.keep_in(&mut state.untaken));
        }
        state.reported = state.finished();
        Ok(state.reported)
    }

    pub(crate) fn take_fault(&self) -> Option<Fault> {
        self.state.lock().untaken.take()
    }

    pub(crate) fn has_reported(&self, goal: Ticket) -> bool {
        self.state.lock().reported >= goal
    }

    /// Lets at most `timeout` pass, while the work up to `goal` runs.
    pub(crate) fn wait(&self, goal: Ticket, timeout: Duration) {
        if self.context.lock.again().is_some()
            && let Ok(gl) = self.context.try_enter()
        {
            return self.watch(&gl, goal, timeout);
        }
        let mut state = self.state.lock();
        if let Some(flight) = state.awaited(goal).filter(|_| state.finished() == state.reported) {
            let nap = (flight.started.elapsed() / NAP_DIVISOR).clamp(SHORTEST_NAP, LONGEST_NAP);
            state.sleepers += 1;
            (state, _) =
                self.news.wait_timeout(state, nap.min(timeout)).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
        }
    }

    /// Waits on a thread that has the context. It spins only while no other thread wants that, and blocks
    /// only under the application's guard, which is not ours to release.
    fn watch(&self, gl: &Gl<'_>, goal: Ticket, timeout: Duration) {
        let start = Instant::now();
        let in_flight = self.state.lock().flushed >= goal;
        while let Some(flight) = { self.state.lock().awaited(goal) } {
            let left = timeout.saturating_sub(start.elapsed());
            let spinning = flight.started.elapsed() < self.spin;
            let blocking = !spinning && gl.is_guarded();
            let retired = self.retire(gl, if blocking { left } else { Duration::ZERO });
            // With the goal not yet in flight, the room that one batch leaves has to be filled first.
            let over = if retired { !in_flight } else { !spinning || left.is_zero() || gl.is_wanted() };
            if over {
                return;
            }
            std::hint::spin_loop();
        }
    }

    /// Waits for all work, for at most `timeout`, and says whether it finished.
    pub(crate) fn drain(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        loop {
            _ = self.poll();
            let idle = self.state.lock().flights.is_empty();
            match timeout.checked_sub(start.elapsed()) {
                Some(left) if !idle => self.wait(Ticket::MAX, left),
                _ => return idle,
            }
        }
    }

    /// Takes the oldest flight off the queue if it finishes within `timeout`.
    fn retire(&self, gl: &Gl<'_>, timeout: Duration) -> bool {
        let oldest = Some(self.state.lock()).filter(|state| state.fault.is_none());
        let Some(flight) = oldest.and_then(|state| state.flights.front().copied()) else { return false };
        let nanos = timeout.as_nanos().min(i32::MAX as u128) as i32;
        // SAFETY: the context is current, and only its holder deletes fences.
        let status = flight.fence.map(|fence| unsafe { gl.client_wait_sync(fence.0, 0, nanos) });
        let mut outcome = Ok(());
        match status {
            // A driver that knows of a reset signals every fence.
            Some(glow::TIMEOUT_EXPIRED) if !self.context.is_lost() => return false,
            Some(glow::ALREADY_SIGNALED | glow::CONDITION_SATISFIED) => {}
            _ => {
                if status.is_some() {
                    outcome = Err(gl.failure("glClientWaitSync"));
                }
                // SAFETY: the context is current. With no fence, only this shows that the work is over.
                unsafe { gl.finish() };
            }
        }
        let from = flight.batch.first;
        let mut downloads = flight.batch.downloads.into_iter().flatten();
        // SAFETY: the batch has finished, and the host reads its downloads only once that is reported.
        let fetch = |()| downloads.try_for_each(|span| unsafe { self.memory.fetch(span) });
        // A driver may raise an error only once it gets to the work, and without robustness a loss is one.
        let outcome = gl.ready().and(outcome);
        let mut outcome =
            gl.check_reset().and(outcome).and_then(fetch).map_err(|error| Fault { from, error });
        if outcome.is_ok() {
            let batch = &flight.batch;
            // SAFETY: the batch has finished.
            let refused = batch.has_reply.then(|| unsafe { reply::judge(self.reply(batch), batch) });
            // SAFETY: as above.
            let killed = self.witnesses(batch).map(|witnesses| unsafe { witnesses.judge(batch) });
            // A grid that the guard refused has not run either, so its own error comes first.
            let faults = refused.into_iter().chain(killed).filter_map(Result::err);
            outcome = faults.min_by_key(|fault| fault.from).map_or(Ok(()), Err);
        }
        if let Some(fence) = flight.fence {
            // SAFETY: the context is current, and the flight is removed before it is released.
            unsafe { gl.delete_sync(fence.0) };
        }
        let mut state = self.state.lock();
        state.flights.pop_front();
        state.fault = outcome.err();
        self.announce(&state);
        true
    }

    /// Waking nobody would still cost a system call.
    fn announce(&self, state: &State) {
        if state.sleepers > 0 {
            self.news.notify_all();
        }
    }

    /// Fails every flight of a context that is too lost to be made current. Its fences go with it.
    fn abandon(&self) {
        let mut state = self.state.lock();
        while let Some(flight) = state.flights.pop_front() {
            state.fault.get_or_insert(Fault { from: flight.batch.first, error: Error::DeviceLost });
        }
        self.announce(&state);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let flights = std::mem::take(&mut self.state.lock().flights);
        self.context.dispose(flights.iter().filter_map(|flight| flight.fence).map(Object::Fence));
    }
}
