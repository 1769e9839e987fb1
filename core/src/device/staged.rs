//! Transfers that pass through the staging ring, as copies in the queue.
#![allow(
    unsafe_code,
    reason = "has the backend copy to and from segments of the ring that this thread holds"
)]

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::fence::Work;
use super::staging::Status;
use super::transfer::Rows;
use crate::backend::{Backend, Span, Ticket};
use crate::pool::align_up;
use crate::table::Key;
use crate::tensor::{Part, Traits};
use crate::{ElementType, Error, Result, Setting};

/// A segment of the ring, which gets its `status` when this thread is done with it.
struct Held<'a, B: Backend> {
    device: &'a Device<B>,
    index: usize,
    span: Span,
    status: Status,
}

impl<B: Backend> Held<'_, B> {
    fn part(&self) -> Part {
        Part::new(Key::NONE, self.span, ElementType::U8, Traits::empty())
    }

    /// Queues a copy that uses the segment.
    fn copy(&mut self, from: &Part, to: &Part, blocking: bool) -> Result<Ticket> {
        let ticket = self.device.add(None, blocking, &|state, list| state.build_copy(list, from, to))?;
        self.status = Status::Until(ticket);
        Ok(ticket)
    }
}

impl<B: Backend> Drop for Held<'_, B> {
    fn drop(&mut self) {
        self.device.state.lock().ring.set(self.index, self.status);
    }
}

impl<B: Backend> Device<B> {
    pub(super) fn upload(&self, part: &Part, rows: Rows<'_>, blocking: bool) -> Result<()> {
        let step = if blocking { self.piece() } else { part.len };
        let mut done = 0;
        while done < part.len {
            let mut to = part.narrow(done, step.min(part.len - done));
            // The first piece clears the poison, so that a failure of any piece puts it back.
            to.traits.set(Traits::WHOLE, done == 0 && part.traits.contains(Traits::WHOLE));
            let sent = self.hold_segment(to.len, blocking).and_then(|mut held| {
                // SAFETY: this thread holds the segment, whose granules are its own and idle.
                rows.pieces(done, held.span, |to, bytes| unsafe { self.backend.write(to, bytes) })?;
                held.copy(&held.part(), &to, blocking)
            });
            let ticket = sent.inspect_err(|_| {
                if done > 0
                    && let Ok(tensor) = self.state.lock().tensor(part.key)
                {
                    tensor.set_poisoned(true);
                }
            })?;
            done += to.len;
            if done < part.len {
                self.start(ticket, true);
            }
        }
        Ok(())
    }

    pub(super) fn download(&self, part: &Part, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `fetch` lends each segment to this thread, with its copy finished.
        self.fetch(part, &mut |done, segment| unsafe {
            self.backend.read(segment, &mut bytes[done..][..segment.len])
        })
    }

    /// Copies a part to the ring piece by piece, and lends `take` each segment with its offset in the part.
    pub(super) fn fetch(&self, part: &Part, take: &mut dyn FnMut(usize, Span) -> Result<()>) -> Result<()> {
        for done in (0..part.len).step_by(self.piece()) {
            let len = self.piece().min(part.len - done);
            let mut held = self.hold_segment(len, true)?;
            let ticket = held.copy(&part.narrow(done, len), &held.part(), true)?;
            self.wait_for(Work { first: ticket, last: ticket }, Deadline::new(true))?;
            take(done, held.span)?;
        }
        Ok(())
    }

    /// Collects the part if an earlier call fetched it and it has not changed since, and else starts a fetch.
    pub(super) fn try_download(&self, part: &Part, bytes: &mut [u8]) -> Result<()> {
        let fetched = self.persist(Deadline::new(false), |state| {
            let tensor = state.tensor(part.key)?;
            let (last_write, poisoned) = (tensor.last_write, tensor.poisoned);
            let Some((index, span, ticket)) = state.ring.fetching(part, last_write).filter(|_| !poisoned)
            else {
                return Ok(Attempt::Ready(None));
            };
            let outcome = state.outcome(Work { first: ticket, last: ticket });
            if let Ok(Attempt::After(ticket)) = outcome {
                return Ok(Attempt::After(ticket));
            }
            state.ring.set(index, if outcome.is_ok() { Status::Held } else { Status::Until(ticket) });
            outcome.map(|_| Attempt::Ready(Some((index, span))))
        })?;
        if let Some((index, span)) = fetched {
            let held = Held { device: self, index, span, status: Status::Until(0) };
            // SAFETY: this thread holds the segment, and the one command that writes it has finished.
            return unsafe { self.backend.read(held.span, bytes) };
        }
        let mut held = self.hold_segment(part.len, false)?;
        let ticket = held.copy(part, &held.part(), false)?;
        held.status = Status::Fetching(ticket, *part);
        drop(held);
        self.start(ticket, false);
        self.call_waiter();
        Err(Error::WouldBlock)
    }

    /// Half of the ring, so that the host fills one half while the GPU drains the other.
    fn piece(&self) -> usize {
        let granule = self.capabilities.granule;
        ((self.capabilities.staging / 2) & !(granule - 1)).max(granule)
    }

    fn hold_segment(&self, len: usize, blocking: bool) -> Result<Held<'_, B>> {
        let (rounded, size) = (align_up(len, self.capabilities.granule)?, self.capabilities.staging);
        if rounded > size {
            return Err(Error::Full { setting: Setting::Staging, capacity: size });
        }
        let (index, span) = self.persist(Deadline::new(blocking), |state| {
            state.alive()?;
            state.ring.reserve(rounded, size, state.queue.completed)
        })?;
        Ok(Held { device: self, index, span: span.part(0, len), status: Status::Until(0) })
    }
}
