//! Knows a dispatch that repeats the one whose failure poisoned a tensor.
//!
//! If nothing else was to write the tensor, the repeat writes all that was spoilt. That holds for a kernel which
//! leaves a part alone too, such as a border, padding or the spare end of a buffer.

use core::num::NonZeroU64;

use super::ops::{Head, Link, List, Op, Ops};
use super::state::State;
use crate::backend::{Backend, Ticket};
use crate::tensor::Traits;

/// A hash of a direct dispatch's kernel, grid, parameters and tensors' sizes, and of one of its slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Signature(NonZeroU64);

impl Signature {
    /// That of the output at `output`, in the command at `command`.
    pub(super) fn of(ops: &Ops, mut command: Link, output: Link) -> Option<Self> {
        let &Op::Head(Head::Dispatch(kernel, groups)) = ops.next(&mut command)? else { return None };
        let mut hash = 0u64;
        // Only the last product waits for the hash so far, so those of a whole command overlap.
        let mut mix = |first: u64, second: u64| {
            let product =
                u128::from(first ^ 0x243f_6a88_85a3_08d3) * u128::from(second ^ 0x1319_8a2e_0370_7344);
            hash = (hash.rotate_left(29) ^ product as u64 ^ (product >> 64) as u64)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        };
        let [x, y, z] = groups.map(u64::from);
        mix(kernel.bits(), x << 32 | y);
        loop {
            let is_output = command == output;
            match ops.operand(&mut command) {
                Some(Op::Tensor(part)) => mix(part.len as u64, z << 1 | u64::from(is_output)),
                Some(&Op::Params(chunk, _)) => {
                    let [first, second] = bytemuck::cast(chunk);
                    mix(first, second);
                }
                _ => return NonZeroU64::new(hash).map(Self),
            }
        }
    }
}

/// The commands that have written a tensor.
#[derive(Clone, Copy, Default)]
pub(super) struct Writers {
    /// The latest, if it is a direct dispatch that has all of the tensor and does not read it.
    latest: Option<Signature>,
    /// The last write by any other.
    others: Ticket,
    /// The one dispatch whose failure poisoned the tensor, if there was only one.
    pub(super) failed: Option<Signature>,
}

impl Writers {
    /// Notes a new writer, which follows the one with the ticket `last_write`.
    pub(super) fn note(&mut self, writer: Option<Signature>, last_write: Ticket) {
        if core::mem::replace(&mut self.latest, writer) != writer {
            self.others = last_write;
        }
    }

    /// The dispatch that would make good a failure of the writers from the ticket `from` on.
    pub(super) fn remedy(&self, from: Ticket, poisoned_already: bool) -> Option<Signature> {
        self.latest.filter(|_| self.others < from && (!poisoned_already || self.failed == self.latest))
    }
}

impl<B: Backend> State<B> {
    /// If `list` is one dispatch, marks each output that it is the remedy for as rewritten. Says whether there is any.
    pub(super) fn trust_repeat(&mut self, list: List) -> bool {
        let (mut at, mut any) = (list.first, false);
        if !self.ops.is_one_command(list) {
            return false;
        }
        while at != Link::END {
            let signature = Signature::of(&self.ops, list.first, at);
            if let Some(Op::Tensor(part)) = self.ops.next_mut(&mut at)
                && part.is_whole_output()
                && self
                    .tensors
                    .get(part.key)
                    .is_some_and(|tensor| signature.is_some() && tensor.writers.failed == signature)
            {
                part.traits -= Traits::SPARSE;
                any = true;
            }
        }
        any
    }
}
