//! Remembers which work failed, so that its fences and outputs can say why.

use crate::backend::Ticket;
use crate::{Error, Result};

const REMEMBERED: usize = if cfg!(target_os = "none") { 1 } else { 16 };

#[derive(Clone, Copy)]
struct Failure {
    from: Ticket,
    through: Ticket,
    error: Error,
}

#[derive(Default)]
pub(super) struct Failures {
    /// Oldest first; the newest is last.
    recent: [Option<Failure>; REMEMBERED],
    /// The last ticket of the newest failure that `recent` has dropped.
    forgotten: Ticket,
    /// No call has returned the newest failure yet.
    unreported: bool,
}

impl Failures {
    pub(super) fn record(&mut self, from: Ticket, through: Ticket, error: Error) {
        let mut carried = Some(Failure { from, through, error });
        for slot in self.recent.iter_mut().rev() {
            carried = core::mem::replace(slot, carried);
        }
        if let Some(oldest) = carried {
            self.forgotten = oldest.through;
        }
        self.unreported = true;
    }

    /// The caller brought about the newest failure, and need not hear of it.
    pub(super) fn acknowledge(&mut self) {
        self.unreported = false;
    }

    /// Where a fence for the work up to `last` starts: at a failure that nobody has heard of, if there is one.
    pub(super) fn start(&self, last: Ticket) -> Ticket {
        self.newest_unreported().map_or(last, |failure| failure.from)
    }

    /// The first failure among these tickets.
    pub(super) fn check(&mut self, first: Ticket, last: Ticket) -> Result<()> {
        let hit =
            self.recent.iter().flatten().find(|failure| failure.from <= last && first <= failure.through);
        let Some(&Failure { through, error, .. }) = hit else {
            return if first != 0 && first <= self.forgotten { Err(Error::FenceExpired) } else { Ok(()) };
        };
        // Work in flight may fail after it was given up with an earlier failure. That one speaks for both.
        if self.newest_unreported().is_some_and(|newest| newest.from <= through) {
            self.unreported = false;
        }
        Err(error)
    }

    /// Whether this ticket's work is known to have failed.
    #[cfg(feature = "std")]
    pub(super) fn covers(&self, ticket: Ticket) -> bool {
        self.recent.iter().flatten().any(|failure| (failure.from..=failure.through).contains(&ticket))
    }

    /// The error for using a poisoned tensor: the cause, if nobody has heard of it yet.
    pub(super) fn poison(&mut self) -> Error {
        let error = self.newest_unreported().map_or(Error::Poisoned, |failure| failure.error);
        self.unreported = false;
        error
    }

    fn newest_unreported(&self) -> Option<&Failure> {
        self.recent.last()?.as_ref().filter(|_| self.unreported)
    }
}
