//! Admits valid commands to the queue: checks them against the state as it is now, then enters them.

use super::Device;
use super::deadline::Attempt;
use super::ops::{Head, Link, List, Op};
use super::state::{Body, Hold, State};
#[cfg(feature = "std")]
use super::{recovery::Sentinels, repeat::Signature};
use crate::backend::{Backend, Space, Ticket};
use crate::sync::Guard;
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

impl<B: Backend> Device<B> {
    /// Queues `list`, which is either one replay or has none, and gives its last ticket.
    /// Unless it is ready, nothing has changed and the list is still the caller's.
    #[inline(never)]
    pub(super) fn admit<'g>(
        &'g self,
        state: &mut Guard<'g, State<B>>,
        list: List,
    ) -> Result<Attempt<Ticket>> {
        // The checks are made again if an interrupt has used the device since. The last time, none gets in.
        let mut tries = 4;
        let replayed = loop {
            state.alive()?;
            let replayed = state.replayed(list)?;
            if !state.check(replayed.unwrap_or(list.first), true)? {
                return Ok(Attempt::BUSY);
            }
            tries -= 1;
            if tries == 0 || !self.state.let_interrupts_in(state) {
                break replayed;
            }
        };
        let state = &mut **state;
        state.enter(list.first, 1);
        if let Some(commands) = replayed {
            state.enter(commands, 0);
        }
        state.ops.append(&mut state.queue.list, list);
        Ok(Attempt::Ready(state.queue.issued))
    }
}

impl<B: Backend> State<B> {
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

    /// Checks that nothing which the commands use has been freed. For commands that are `to_run` it also checks for leases
    /// and poison, and is false while another thread copies to or from a tensor, or one needs a step of `recovery` first.
    #[cfg_attr(not(feature = "std"), allow(unused_mut, reason = "only `recovery` changes `free`"))]
    pub(super) fn check(&mut self, first: Link, to_run: bool) -> Result<bool> {
        let (mut earlier, mut free) = (0, true);
        for (index, op) in self.ops.iter(first).enumerate() {
            let part = match op {
                Op::Head(head) => {
                    earlier = index;
                    if let Some((key, resource)) = head.object() {
                        self.objects.get(key).ok_or(Error::StaleHandle(resource))?;
                    }
                    continue;
                }
                Op::Tensor(part) if part.space != Space::Staging => part,
                Op::Tensor(_) | Op::Params(..) => continue,
            };
            let tensor = self.tensors.get(part.key).ok_or(Error::StaleHandle(Resource::Tensor))?;
            match tensor.hold {
                _ if !to_run => continue,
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
