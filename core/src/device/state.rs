//! The state that a device keeps under its lock.

use super::failures::Failures;
use super::ops::{Link, List, Ops};
use super::staging::Ring;
use super::tables::Stores;
use crate::backend::{Backend, Capabilities, Fault, Ticket};
use crate::logging::warning;
use crate::pool::Pool;
use crate::table::{Key, Table};
use crate::{Error, Label, Resource, Result};

/// What the host is doing to a tensor's bytes, with the lock released.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    /// This many threads read it; none is the usual state.
    Readers(u16),
    Writer,
    Leased,
}

impl Hold {
    pub(super) const NONE: Self = Self::Readers(0);
}

pub(crate) struct TensorEntry {
    pub(super) last_use: Ticket,
    pub(super) last_write: Ticket,
    pub(super) hold: Hold,
    /// Failed or cancelled work was to write it.
    pub(super) poisoned: bool,
    /// It is poisoned, and dispatches may be rewriting it.
    #[cfg(feature = "std")]
    pub(super) sentinels: Option<super::recovery::Sentinels>,
    #[cfg(feature = "std")]
    pub(super) writers: super::repeat::Writers,
    pub(super) label: Label,
}

impl TensorEntry {
    /// Sets or clears the poison. Either ends a recovery.
    pub(super) fn set_poisoned(&mut self, poisoned: bool) {
        self.poisoned = poisoned;
        #[cfg(feature = "std")]
        {
            (self.sentinels, self.writers.failed) = (None, None);
        }
    }

    /// Poisons it if the work from the ticket `from` on was to write it.
    fn fail(&mut self, from: Ticket) {
        if self.last_write >= from {
            #[cfg(feature = "std")]
            let remedy = self.writers.remedy(from, self.poisoned);
            self.set_poisoned(true);
            #[cfg(feature = "std")]
            {
                self.writers.failed = remedy;
            }
        }
    }
}

pub(super) enum Body<B: Backend> {
    Kernel(B::Kernel),
    Bundle(List, Option<B::Bundle>),
    QuerySet(B::QuerySet),
}

/// A kernel, bundle or query set.
pub(crate) struct Object<B: Backend> {
    pub(super) body: Body<B>,
    pub(super) last_use: Ticket,
    /// The tensor that holds its bytes for the backend, or `Key::NONE`.
    pub(super) home: Key,
    /// How many frees it takes. At 0 it only waits for `last_use` to finish.
    pub(super) owners: u64,
    /// Uses by the backend that have no ticket. It can be freed meanwhile, but is not destroyed.
    pub(super) pins: u32,
    /// Failed or cancelled work used it. For a query set, some readings may then be older than they seem.
    #[cfg(feature = "std")]
    pub(super) poisoned: bool,
}

/// The commands that the backend has yet to get. `completed <= handed <= submitted <= issued`.
pub(super) struct Queue {
    /// The commands after `handed`.
    pub(super) list: List,
    /// The next command of the unrecorded bundle that is at the front, once that has begun; else the end.
    pub(super) inner: Link,
    pub(super) issued: Ticket,
    pub(super) submitted: Ticket,
    pub(super) handed: Ticket,
    pub(super) completed: Ticket,
    /// A thread is feeding the backend.
    pub(super) feeding: bool,
    /// The queue was emptied by a failure, and the backend has not been told.
    pub(super) aborted: bool,
}

pub(super) struct State<B: Backend> {
    pub(super) tensors: Table<TensorEntry>,
    pub(super) objects: Table<Object<B>>,
    pub(super) pool: Pool,
    pub(super) ops: Ops,
    pub(super) ring: Ring,
    pub(super) queue: Queue,
    pub(super) failures: Failures,
    /// The last use of any freed tensor. Free bytes are idle only once it has finished.
    pub(super) last_freed_use: Ticket,
    /// Freed objects that wait for their work to finish.
    pub(super) dying: u16,
    pub(super) lost: bool,
    #[cfg(feature = "std")]
    pub(super) waiter: super::waiter::Waiter,
}

impl<B: Backend> State<B> {
    pub(super) fn new(stores: Stores<B>, capabilities: &Capabilities, alignment: usize) -> Self {
        Self {
            tensors: Table::new(stores.tensors),
            objects: Table::new(stores.objects),
            pool: Pool::new(stores.blocks, capabilities.pool, alignment),
            ops: Ops::new(stores.commands),
            ring: Ring::new(stores.transfers),
            queue: Queue {
                list: List::EMPTY,
                inner: Link::END,
                issued: 0,
                submitted: 0,
                handed: 0,
                completed: 0,
                feeding: false,
                aborted: false,
            },
            failures: Failures::default(),
            last_freed_use: 0,
            dying: 0,
            lost: false,
            #[cfg(feature = "std")]
            waiter: super::waiter::Waiter::new(stores.wakers),
        }
    }

    pub(super) fn alive(&self) -> Result<()> {
        if self.lost { Err(Error::DeviceLost) } else { Ok(()) }
    }

    pub(super) fn tensor(&mut self, key: Key) -> Result<&mut TensorEntry> {
        self.tensors.get(key).ok_or(Error::StaleHandle(Resource::Tensor))
    }

    /// Frees a tensor's handle and bytes at once. Whatever gets the bytes next is ordered by `last_freed_use`.
    pub(super) fn remove_tensor(&mut self, key: Key) {
        self.tensors.revoke(key);
        if let Some(entry) = self.tensors.release(key.index()) {
            self.pool.free(key.index());
            self.last_freed_use = self.last_freed_use.max(entry.last_use);
        }
    }

    /// Cancels all that is queued, and poisons whatever the work from the fault on was to write.
    #[inline(never)]
    pub(super) fn fail(&mut self, Fault { from, error }: Fault) {
        warning!("work failed: {}", error);
        for tensor in self.tensors.values() {
            tensor.fail(from);
        }
        #[cfg(feature = "std")]
        for object in self.objects.values() {
            object.poisoned |= object.last_use >= from;
        }
        let queue = &mut self.queue;
        self.failures.record(from, queue.issued, error);
        self.ops.release(core::mem::replace(&mut queue.list, List::EMPTY));
        queue.inner = Link::END;
        queue.aborted = true;
        // One ticket is skipped, so that a fence made from now on stands clear of the failure.
        queue.issued += 1;
        queue.submitted = queue.issued;
        queue.handed = queue.issued;
        self.lost |= matches!(error, Error::DeviceLost);
    }
}
