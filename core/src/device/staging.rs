//! The state of the staging ring, through which the host reaches a pool that it cannot address.

use super::deadline::Attempt;
use crate::backend::{Space, Span, Ticket};
use crate::store::Store;
use crate::tensor::Part;
use crate::{Error, Result, Setting};

#[derive(Clone, Copy)]
pub(super) enum Status {
    /// A thread is using it.
    Held,
    /// It is free once this work has finished.
    Until(Ticket),
    /// Once this work has finished it holds a part, for a later `try_read`, unless the room is needed first.
    Fetching(Ticket, Part),
}

pub(crate) struct Segment {
    start: usize,
    end: usize,
    status: Status,
}

/// Segments are taken at the back and given up at the front, in the buffer and in the table alike.
pub(super) struct Ring {
    segments: Store<Segment>,
    front: usize,
    count: usize,
}

impl Ring {
    pub(super) fn new(segments: Store<Segment>) -> Self {
        Self { segments, front: 0, count: 0 }
    }

    /// Holds `len` bytes, which are at most `size` and a whole number of granules.
    pub(super) fn reserve(
        &mut self,
        len: usize,
        size: usize,
        completed: Ticket,
    ) -> Result<Attempt<(usize, Span)>> {
        let start = loop {
            let room = self.room(len, size);
            let Some(oldest) = self.nth(0) else {
                break room.ok_or(Error::Full { setting: Setting::Transfers, capacity: 0 })?;
            };
            match (oldest.status, room) {
                (Status::Until(ticket), _) | (Status::Fetching(ticket, _), None) if ticket <= completed => {
                    self.count -= 1;
                    self.front = if self.count == 0 { 0 } else { self.index(1) };
                }
                (_, Some(start)) => break start,
                (Status::Until(ticket) | Status::Fetching(ticket, _), None) => {
                    return Ok(Attempt::After(ticket));
                }
                (Status::Held, None) => return Ok(Attempt::BUSY),
            }
        };
        let (index, segment) =
            (self.index(self.count), Segment { start, end: start + len, status: Status::Held });
        match self.segments.get_mut(index) {
            Some(old) => *old = segment,
            // `room` saw that the table is not full.
            None => _ = self.segments.push(segment),
        }
        self.count += 1;
        Ok(Attempt::Ready((index, Span { space: Space::Staging, offset: start, len })))
    }

    pub(super) fn set(&mut self, index: usize, status: Status) {
        if let Some(segment) = self.segments.get_mut(index) {
            segment.status = status;
        }
    }

    /// A segment that fetches `part` as it is after `last_write`: its index, its bytes and its ticket.
    pub(super) fn fetching(&self, part: &Part, last_write: Ticket) -> Option<(usize, Span, Ticket)> {
        (0..self.count).find_map(|nth| match *self.nth(nth)? {
            Segment { start, status: Status::Fetching(ticket, held), .. }
                if held.key == part.key && held.span() == part.span() && last_write < ticket =>
            {
                Some((self.index(nth), Span { space: Space::Staging, offset: start, len: part.len }, ticket))
            }
            _ => None,
        })
    }

    /// Where `len` bytes would go.
    fn room(&self, len: usize, size: usize) -> Option<usize> {
        if self.count == self.segments.capacity() {
            return None;
        }
        let Some((oldest, newest)) = self.nth(0).zip(self.nth(self.count.wrapping_sub(1))) else {
            return Some(0);
        };
        if newest.start < oldest.start {
            Some(newest.end).filter(|end| len <= oldest.start - end)
        } else if len <= size - newest.end {
            Some(newest.end)
        } else {
            Some(0).filter(|_| len <= oldest.start)
        }
    }

    fn index(&self, nth: usize) -> usize {
        let index = self.front + nth;
        index.checked_sub(self.segments.capacity()).unwrap_or(index)
    }

    fn nth(&self, nth: usize) -> Option<&Segment> {
        if nth < self.count { self.segments.get(self.index(nth)) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unfinished_segments_never_overlap_and_waiting_always_makes_room() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut ring = Ring::new(Store::with_capacity(rng.usize(1..9)));
            let mut live = std::vec::Vec::<(Span, Ticket)>::new();
            let mut completed = 0;
            for ticket in 1..300 {
                let len = rng.usize(1..=100);
                let (index, span) = loop {
                    match ring.reserve(len, 100, completed).unwrap() {
                        Attempt::Ready(reserved) => break reserved,
                        Attempt::After(goal) => {
                            assert!(goal > completed);
                            completed = goal;
                        }
                    }
                };
                live.retain(|&(_, ticket)| ticket > completed);
                assert!(span.end() <= 100 && live.iter().all(|(old, _)| !old.overlaps(&span)), "seed {seed}");
                ring.set(index, Status::Until(ticket));
                live.push((span, ticket));
            }
        }
    }
}
