//! Finds out whether dispatches have rewritten all of a poisoned tensor.
//!
//! Nothing says beforehand which elements a kernel will write. So the tensor is filled with sentinels before the
//! first dispatch that is given all of it to write, unless `repeat` knows that dispatch. It stays poisoned until
//! somebody wants to read it, and the poison is then cleared if no sentinel is left.
#![allow(unsafe_code, reason = "reads a tensor that it holds, or a segment of the ring")]

use core::cell::Cell;

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::ops::{Link, List, Op};
use super::state::{Hold, State, TensorEntry};
use crate::backend::{Backend, Space, Span, Ticket};
use crate::sync::Guard;
use crate::table::Key;
use crate::tensor::{Part, Traits};
use crate::{ElementType, Result};

/// A signalling NaN, which no arithmetic on floats gives. A kernel that does write it is refused, never misread.
const SENTINEL: u32 = 0x7fa5_c3e1;

/// The fill that put sentinels in a tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sentinels {
    pub(super) ticket: Ticket,
    /// The tensor's bytes, in whole words.
    pub(super) len: usize,
}

/// What must be done before some commands can be admitted.
#[derive(Clone, Copy)]
pub(super) enum Remedy {
    Fill(Part),
    Check(Key),
    /// There are several commands, and each may need steps of its own.
    Split,
}

impl TensorEntry {
    pub(super) fn recovery_step(&self, part: &Part) -> Option<Remedy> {
        match self.sentinels {
            _ if !self.poisoned || part.traits.contains(Traits::SENTINELS) => None,
            None => (part.is_whole_output() && !part.is_rewritten()).then_some(Remedy::Fill(*part)),
            Some(_) => part.is_read().then_some(Remedy::Check(part.key)),
        }
    }
}

impl<B: Backend> State<B> {
    /// The first step that the valid commands of `list` need, if any.
    pub(super) fn recovery_step(&mut self, list: List) -> Option<Remedy> {
        let replayed = self.replayed(list).ok()?;
        let step = self.ops.iter(replayed.unwrap_or(list.first)).find_map(|op| match op {
            Op::Tensor(part) => self.tensors.get(part.key)?.recovery_step(part),
            Op::Head(_) | Op::Params(..) => None,
        })?;
        Some(if replayed.is_none() && self.ops.is_one_command(list) { step } else { Remedy::Split })
    }
}

impl<B: Backend> Device<B> {
    /// Takes a step for `list`, and frees that. Gives a ticket if its commands have been queued meanwhile.
    #[cold]
    pub(super) fn recover(
        &self,
        mut state: Guard<'_, State<B>>,
        step: Remedy,
        list: List,
    ) -> Result<Option<Ticket>> {
        if !matches!(step, Remedy::Split) {
            state.ops.release(list);
        }
        drop(state);
        match step {
            Remedy::Fill(part) => self.fill_sentinels(&part).map(|_| None),
            Remedy::Check(key) => self.check_sentinels(key, true).map(|()| None),
            Remedy::Split => {
                let queued = self.add_one_by_one(list);
                self.state.lock().ops.release(list);
                queued.map(Some)
            }
        }
    }

    fn fill_sentinels(&self, part: &Part) -> Result<Ticket> {
        let words = Part::new(part.key, part.words(), ElementType::U32, Traits::SENTINELS);
        // Another thread may have filled or rewritten it since the lock was released.
        self.add(None, true, &|state, list| match state.tensor(part.key)?.recovery_step(part) {
            Some(_) => state.build_fill(list, &words, SENTINEL),
            None => Ok(()),
        })
    }

    fn add_one_by_one(&self, list: List) -> Result<Ticket> {
        let first = self.state.lock().replayed(list)?.unwrap_or(list.first);
        let (mut command, next, mut ticket) = (first, Cell::new(Link::END), 0);
        while command != Link::END {
            ticket = self.add(None, true, &|state, copy| {
                // A bundle's nodes are good for as long as it has not been freed.
                state.replayed(list)?;
                let mut at = command;
                let mut op = state.ops.next(&mut at).copied();
                while let Some(each) = op {
                    state.ops.push(copy, each)?;
                    op = state.ops.operand(&mut at).copied();
                }
                next.set(at);
                Ok(())
            })?;
            command = next.get();
        }
        Ok(ticket)
    }

    /// If the tensor was filled with sentinels, waits for its writers and clears its poison, or refuses the read.
    pub(super) fn check_sentinels(&self, key: Key, blocking: bool) -> Result<()> {
        let filled = self.persist(Deadline::new(blocking), |state| {
            let Some(&mut TensorEntry { sentinels: Some(sentinels), last_write, .. }) =
                state.tensors.get(key)
            else {
                return Ok(Attempt::Ready(None));
            };
            state.alive()?;
            let span =
                Span { space: Space::Pool, offset: state.pool.block(key.index()).0, len: sentinels.len };
            let busy = last_write > state.queue.completed;
            Ok(if busy { Attempt::After(last_write) } else { Attempt::Ready(Some((sentinels, span))) })
        })?;
        let Some((sentinels, span)) = filled else { return Ok(()) };
        let left =
            self.holds_sentinel(&Part::new(key, span, ElementType::U32, Traits::SENTINELS), blocking)?;
        let mut state = self.state.lock();
        let tensor = state.tensor(key)?;
        // If it has been rewritten or has failed again meanwhile, that stands.
        if tensor.sentinels == Some(sentinels) {
            if left {
                return Err(state.failures.poison());
            }
            tensor.set_poisoned(false);
        }
        Ok(())
    }

    fn holds_sentinel(&self, part: &Part, blocking: bool) -> Result<bool> {
        let (mut buffer, mut found) = ([0u32; 1024], false);
        let mut search = |_, span: Span| {
            for done in (0..span.len).step_by(size_of_val(&buffer)) {
                let words = buffer.split_at_mut(((span.len - done) / 4).min(1024)).0;
                let piece = span.part(done, size_of_val(words));
                // SAFETY: this thread holds the span, and the work that writes it has finished.
                unsafe { self.backend.read(piece, bytemuck::cast_slice_mut(words)) }?;
                found |= words.contains(&SENTINEL);
            }
            Ok(())
        };
        if self.stages(part) {
            self.fetch(part, &mut search)?;
        } else {
            // Only a writer's hold is given on a poisoned tensor.
            self.hold(part.key, Hold::Writer, blocking)?;
            let searched = search(0, part.span());
            self.let_go(part.key, None);
            searched?;
        }
        Ok(found)
    }
}
