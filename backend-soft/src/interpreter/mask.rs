//! Divergence: which lanes of a batch run, and where the others wait.
//!
//! Bytecode describes one invocation. A batch always runs the earliest instruction that any of its lanes is at;
//! a lane that jumps ahead of the others waits there until they catch up. For structured code that is the
//! earliest possible reconvergence, and it needs no stack: one word for each lane says where it waits.
#![allow(unsafe_code, reason = "the lanes' words lie in scratch memory")]

use super::isa::{Chunk, Isa};
use super::lanes::Source;

/// Where a lane beyond the batch's invocations waits: past every instruction.
pub(super) const NEVER: u32 = u32::MAX;

/// A summary of the lanes' words, each of which is 0 if its lane is active.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mask {
    /// The first active lane.
    pub(super) first: u32,
    /// Just past the last active lane, or 0 if there is none.
    pub(super) end: u32,
    /// The earliest instruction at which a lane waits.
    pub(super) wake: u32,
}

impl Mask {
    /// Makes `size` lanes active.
    ///
    /// # Safety
    ///
    /// The processor has `I`, and `waits` has `size` words, rounded up to whole chunks.
    #[inline(always)]
    pub(super) unsafe fn full<I: Isa>(waits: *mut u32, size: u32) -> Self {
        // SAFETY: the caller's promise.
        let waits =
            unsafe { core::slice::from_raw_parts_mut(waits, (size as usize).next_multiple_of(I::WIDTH)) };
        if let Some((active, beyond)) = waits.split_at_mut_checked(size as usize) {
            active.fill(0);
            beyond.fill(NEVER);
        }
        Self { first: 0, end: size, wake: NEVER }
    }

    /// The lanes of the chunks that hold every active lane.
    #[inline(always)]
    pub(super) fn span<I: Isa>(&self) -> (usize, usize) {
        (self.first as usize & !(I::WIDTH - 1), (self.end as usize + I::WIDTH - 1) & !(I::WIDTH - 1))
    }

    /// Sends to `target` the active lanes whose `condition` has the truth `when`.
    ///
    /// # Safety
    ///
    /// The processor has `I`, `self` summarises `waits`, and `condition` starts at the span.
    #[inline(never)]
    pub(super) unsafe fn park<I: Isa>(
        &mut self,
        waits: *mut u32,
        mut condition: Source,
        when: bool,
        target: u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            I::enable(
                #[inline(always)]
                move || {
                    let (start, end) = self.span::<I>();
                    let (if_true, if_false) = if when { (target, 0) } else { (0, target) };
                    let (mut active, mut moved) = (Extent::default(), 0);
                    let mut lane = start;
                    while lane < end {
                        let (old, truth) = (I::Chunk::read(waits.add(lane)), condition.next::<I::Chunk>());
                        let new = I::Chunk::build(|n| {
                            let goal = if truth.lane(n) == 0 { if_false } else { if_true };
                            old.lane(n) | if old.lane(n) == 0 { goal } else { 0 }
                        });
                        new.write(waits.add(lane));
                        let staying = I::zeros(new);
                        moved |= I::zeros(old) ^ staying;
                        active.note(lane, staying);
                        lane += I::WIDTH;
                    }
                    *self = active.mask::<I>(if moved == 0 { self.wake } else { self.wake.min(target) });
                },
            );
        }
    }

    /// Activates the lanes that wait at [`wake`](Self::wake).
    ///
    /// # Safety
    ///
    /// As for [`full`](Self::full).
    #[inline(never)]
    pub(super) unsafe fn rouse<I: Isa>(&mut self, waits: *mut u32, size: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            I::enable(
                #[inline(always)]
                move || {
                    let (mut active, here) = (Extent::default(), self.wake);
                    // One less than the earliest place, so that the 0 of an active lane counts as the latest.
                    let mut earliest = I::Chunk::build(|_| NEVER - 1);
                    let mut lane = 0;
                    while lane < size as usize {
                        let old = I::Chunk::read(waits.add(lane));
                        let new = I::Chunk::build(|n| if old.lane(n) == here { 0 } else { old.lane(n) });
                        new.write(waits.add(lane));
                        earliest = I::Chunk::build(|n| earliest.lane(n).min(new.lane(n).wrapping_sub(1)));
                        active.note(lane, I::zeros(new));
                        lane += I::WIDTH;
                    }
                    *self = active.mask::<I>(earliest.as_ref().iter().fold(NEVER - 1, |a, &b| a.min(b)) + 1);
                },
            );
        }
    }
}

/// The first and the last chunk with an active lane: where each starts, and a bit for each such lane.
#[derive(Default)]
struct Extent {
    first: (usize, u32),
    last: (usize, u32),
}

impl Extent {
    #[inline(always)]
    fn note(&mut self, lane: usize, active: u32) {
        if self.first.1 == 0 {
            self.first = (lane, active);
        }
        if active != 0 {
            self.last = (lane, active);
        }
    }

    #[inline(always)]
    fn mask<I: Isa>(&self, wake: u32) -> Mask {
        let ((first, low), (last, high)) = (self.first, self.last);
        let (before, through) =
            if I::WIDTH == 1 { (0, high) } else { (low.trailing_zeros() % 32, 32 - high.leading_zeros()) };
        Mask { first: first as u32 + before, end: last as u32 + through, wake }
    }
}
