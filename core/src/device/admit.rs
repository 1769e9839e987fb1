//! Admits valid commands to the queue: checks them against the books as they are now, then enters them.

use super::ops::{Head, Link, List, Op};
use super::patience::Attempt;
use super::state::{Body, Hold, State};
#[cfg(feature = "std")]
use super::{recovery::Sentinels, repeat::Signature};
use crate::backend::{Backend, Space, Ticket};
use crate::table::Key;
use crate::tensor::{Part, Traits};
use crate::{Error, Resource, Result, Usage};

impl Head {
    /// The object that the command uses.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn object(&self) -> Option<(Key, Resource)> {
        match *self {
            Self::Copy | Self::Fill(_) => None,
            Self::Dispatch(key, _) | Self::Indirect(key) => Some((key, Resource::Kernel)),
            Self::ResetQueries(key) | Self::Timestamp(key, _) => Some((key, Resource::QuerySet)),
            Self::Replay(key) => Some((key, Resource::Bundle)),
        }
    }
}

impl Part {
    #[cfg_attr(feature = "std", inline)]
    fn is_written(&self) -> bool {
        !Usage::READ_ONLY.contains(self.used)
    }

    /// Whether the command needs what the bytes held.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn is_read(&self) -> bool {
        Usage::READ_ONLY.intersects(self.used) && !self.traits.contains(Traits::SCRATCH)
    }

    /// Whether the command replaces all of the tensor, without looking at what was there.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn is_rewritten(&self) -> bool {
        self.is_whole_output() && !self.traits.contains(Traits::SPARSE)
    }

    /// Whether the command is given all of the tensor to write, and does not read it.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn is_whole_output(&self) -> bool {
        self.traits.contains(Traits::WHOLE) && self.is_written() && !self.is_read()
    }
}

impl<B: Backend> State<B> {
    /// Queues `list`, which is either one replay or has none and whose own handles are live, and gives its last ticket.
    /// Unless it is ready, nothing has changed and the list is still the caller's.
    #[inline(never)]
    pub(super) fn admit(&mut self, list: List) -> Result<Attempt<Ticket>> {
        self.alive()?;
        let replayed = self.replayed(list)?;
        let commands = replayed.unwrap_or(list.first);
        if replayed.is_some() {
            self.check_handles(commands)?;
        }
        if !self.is_free_to_run(commands)? {
            return Ok(Attempt::BUSY);
        }
        self.enter(list.first, 1);
        if let Some(commands) = replayed {
            self.enter(commands, 0);
        }
        self.ops.append(&mut self.queue.list, list);
        Ok(Attempt::Ready(self.queue.issued))
    }

    /// The commands of the bundle that `list` replays, if it is a replay.
    #[inline(always)]
    pub(super) fn replayed(&mut self, list: List) -> Result<Option<Link>> {
        match self.ops.next(&mut { list.first }) {
            Some(&Op::Head(Head::Replay(key))) => Ok(Some(self.bundle(key)?.first)),
            _ => Ok(None),
        }
    }

    pub(super) fn bundle(&mut self, key: Key) -> Result<List> {
        match self.objects.get(key).map(|object| &object.body) {
            Some(Body::Bundle(list, _)) => Ok(*list),
            _ => Err(Error::StaleHandle(Resource::Bundle)),
        }
    }

    /// Checks that nothing which the commands use has been freed.
    pub(super) fn check_handles(&mut self, first: Link) -> Result<()> {
        for op in self.ops.iter(first) {
            match op {
                Op::Head(head) => {
                    if let Some((key, resource)) = head.object() {
                        self.objects.get(key).ok_or(Error::StaleHandle(resource))?;
                    }
                }
                Op::Tensor(part) if part.space != Space::Staging => {
                    self.tensors.get(part.key).ok_or(Error::StaleHandle(Resource::Tensor))?;
                }
                Op::Tensor(_) | Op::Params(..) => {}
            }
        }
        Ok(())
    }

    /// Checks for leases and poison. False while another thread copies to or from one of the tensors, or
    /// while a poisoned one needs a step of `recovery` first.
    #[cfg_attr(not(feature = "std"), allow(unused_mut, reason = "only `recovery` changes `free`"))]
    fn is_free_to_run(&mut self, first: Link) -> Result<bool> {
        let (mut earlier, mut free) = (0, true);
        for (index, op) in self.ops.iter(first).enumerate() {
            if let Op::Head(_) = op {
                earlier = index;
            }
            let Op::Tensor(part) = op else { continue };
            let Some(tensor) = self.tensors.get(part.key) else { continue };
            match tensor.hold {
                Hold::Leased => return Err(Error::Leased),
                Hold::Writer => return Ok(false),
                Hold::Readers(1..) if part.is_written() => return Ok(false),
                Hold::Readers(_) => {}
            }
            if !tensor.poisoned {
                continue;
            }
            let follows = |test: fn(&Part) -> bool| {
                let passes =
                    |op: &Op| matches!(op, Op::Tensor(other) if other.key == part.key && test(other));
                self.ops.iter(first).take(earlier).any(passes)
            };
            #[cfg(feature = "std")]
            if part.traits.contains(Traits::SENTINELS) {
                continue;
            }
            if follows(Part::is_rewritten) {
                continue;
            }
            #[cfg(feature = "std")]
            if tensor.recovery_step(part).is_some() || (part.is_read() && follows(Part::is_whole_output)) {
                free = false;
                continue;
            }
            if part.is_read() {
                return Err(self.failures.poison());
            }
        }
        Ok(free)
    }

    /// Notes what the commands use. Each takes `tickets` new tickets.
    #[cfg_attr(not(feature = "std"), allow(unused, reason = "only a signature needs the positions"))]
    fn enter(&mut self, first: Link, tickets: Ticket) {
        let (mut next, mut command) = (first, first);
        while let (at, Some(op)) = (next, self.ops.next(&mut next)) {
            match op {
                Op::Head(head) => {
                    command = at;
                    self.queue.issued += tickets;
                    if let Some(object) = head.object().and_then(|(key, _)| self.objects.get(key)) {
                        object.last_use = self.queue.issued;
                    }
                }
                Op::Tensor(part) => {
                    let Some(tensor) = self.tensors.get(part.key) else { continue };
                    tensor.last_use = self.queue.issued;
                    if part.is_written() {
                        #[cfg(feature = "std")]
                        tensor.writers.note(
                            part.is_whole_output().then(|| Signature::of(&self.ops, command, at)).flatten(),
                            tensor.last_write,
                        );
                        tensor.last_write = self.queue.issued;
                        if part.is_rewritten() {
                            tensor.set_poisoned(false);
                        }
                        #[cfg(feature = "std")]
                        if part.traits.contains(Traits::SENTINELS) {
                            tensor.sentinels = Some(Sentinels { ticket: self.queue.issued, len: part.len });
                            tensor.writers.failed = None;
                        }
                    }
                }
                Op::Params(..) => {}
            }
        }
    }
}
