//! Timestamp query sets.
#![allow(unsafe_code, reason = "has the backend make and read checked query sets")]

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::fence::Work;
use super::ops::{Head, Op};
use super::state::Body;
use crate::backend::{Backend, Ticket};
use crate::table::Key;
use crate::{Error, Features, QuerySet, Resource, Result};

const MAX_TIMESTAMPS: usize = 4096;

impl QuerySet {
    pub(super) fn check_range(&self, start: usize, count: usize) -> Result<()> {
        let (end, len) = (start.saturating_add(count), self.len as usize);
        if end <= len { Ok(()) } else { Err(Error::OutOfBounds { start, end, len }) }
    }
}

impl<B: Backend> Device<B> {
    /// A set of from 1 to 4,096 timestamps. It needs [`Features::TIMESTAMPS`].
    pub fn query_set(&self, len: usize) -> Result<QuerySet> {
        self.require(Features::TIMESTAMPS)?;
        if !(1..=MAX_TIMESTAMPS).contains(&len) {
            return Err(Error::QueryCount { count: len, max: MAX_TIMESTAMPS });
        }
        let len = len as u32;
        let id = self.make(self.backend.query_set_home(len), "timestamps", &|home| {
            // SAFETY: the feature and the count were checked, and `make` gives the home to this set alone.
            unsafe { self.backend.query_set(len, home) }.map(Body::QuerySet)
        })?;
        self.reset_queries(id.key).inspect_err(|_| _ = self.free_object(id, Resource::QuerySet))?;
        Ok(QuerySet { id, len })
    }

    #[inline(always)]
    fn reset_queries(&self, key: Key) -> Result<Ticket> {
        self.add(None, true, &|state, list| state.ops.push(list, Op::Head(Head::ResetQueries(key))))
    }

    /// Waits for the work that uses `set`, and reads its timestamps from `first` on.
    ///
    /// They come as nanoseconds since the earliest of those that are read. With `std`, the first read after
    /// failed work that used the set is an error, and leaves all of its timestamps unwritten.
    pub fn read_timestamps(&self, set: QuerySet, first: usize, nanos: &mut [u64]) -> Result<()> {
        let key = self.key(set.id, Resource::QuerySet)?;
        set.check_range(first, nanos.len())?;
        let mut deadline = Deadline::new(true);
        loop {
            #[cfg(feature = "std")]
            self.clear_poison(key)?;
            // Like a feeder, it enters the backend before it sets `feeding`.
            match self.backend.enter(Ticket::MAX, u64::MAX, || self.collect(key, first, nanos))?? {
                Attempt::Ready(()) => return Ok(()),
                Attempt::After(goal) => deadline.advance(self, goal)?,
            }
        }
    }

    /// Starts a poisoned set afresh, and gives the error that its reader must hear.
    #[cfg(feature = "std")]
    fn clear_poison(&self, key: Key) -> Result<()> {
        let mark = |poisoned| {
            let mut state = self.state.lock();
            state.objects.get(key).is_some_and(|set| core::mem::replace(&mut set.poisoned, poisoned))
        };
        if !mark(false) {
            return Ok(());
        }
        self.reset_queries(key).inspect_err(|_| _ = mark(true))?;
        Err(self.state.lock().failures.poison())
    }

    /// Reads timestamps, if the work on their set has finished.
    fn collect(&self, key: Key, first: usize, nanos: &mut [u64]) -> Result<Attempt<()>> {
        let queries = {
            let state = &mut *self.state.lock();
            state.alive()?;
            let stale = Error::StaleHandle(Resource::QuerySet);
            let last = state.objects.get(key).ok_or(stale)?.last_use;
            if let Attempt::After(ticket) = state.outcome(Work { first: last, last })? {
                return Ok(Attempt::After(ticket));
            }
            let object = state.objects.get(key).ok_or(stale)?;
            let Body::QuerySet(queries) = &object.body else { return Err(stale) };
            #[cfg(feature = "std")]
            if object.poisoned {
                return Ok(Attempt::BUSY);
            }
            // `feeding` keeps new work off the set, and the pin keeps its home, while it is read.
            if core::mem::replace(&mut state.queue.feeding, true) {
                return Ok(Attempt::BUSY);
            }
            object.pins += 1;
            queries.clone()
        };
        let result = if nanos.is_empty() {
            Ok(())
        } else {
            // SAFETY: the range was checked, the work on the set has finished, and no more can start.
            unsafe { self.backend.timestamps(&queries, first as u32, nanos) }
        };
        let mut state = self.state.lock();
        state.queue.feeding = false;
        if let Some(object) = state.objects.at(key.index()) {
            object.pins -= 1;
        }
        self.feed_free.notify();
        self.settle(state);
        self.call_waiter();
        result.map(Attempt::Ready)
    }
}
