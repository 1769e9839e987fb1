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
    /// The first lane of the first chunk with an active lane.
    pub(super) start: usize,
    /// Just past the last such chunk, or `start` if there is none.
    pub(super) end: usize,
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
        Self { start: 0, end: waits.len(), wake: NEVER }
    }

    /// Sends to `target` the active lanes whose `condition` has the truth `when`.
    ///
    /// # Safety
    ///
    /// The processor has `I`, `self` summarises `waits`, and `condition` starts at its first chunk.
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
                self,
                waits,
                #[inline(always)]
                move |mask, waits| {
                    let (start, end, flip) = (mask.start, mask.end, u32::from(when).wrapping_neg());
                    let all = |truth: bool| u32::from(truth).wrapping_neg();
                    let mut moved = I::Chunk::build(|_| 0);
                    let mut lane = start;
                    while lane < end {
                        let (old, truth) = (I::Chunk::read(waits.add(lane)), condition.next::<I::Chunk>());
                        let goal = I::Chunk::build(|n| {
                            (all(truth.lane(n) == 0) ^ flip) & all(old.lane(n) == 0) & target
                        });
                        I::Chunk::build(|n| old.lane(n) | goal.lane(n)).write(waits.add(lane));
                        moved = I::Chunk::build(|n| moved.lane(n) | goal.lane(n));
                        lane += I::WIDTH;
                    }
                    if I::zeros(moved) != (1 << I::WIDTH) - 1 {
                        *mask = Self::trimmed::<I>(waits, start, end, mask.wake.min(target));
                    }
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
                self,
                waits,
                #[inline(always)]
                move |mask, waits| {
                    // One less than the earliest place, so that the 0 of an active lane counts as the latest.
                    let mut earliest = I::Chunk::build(|_| NEVER - 1);
                    let (mut lane, here) = (0, mask.wake);
                    while lane < size as usize {
                        let old = I::Chunk::read(waits.add(lane));
                        let new = I::Chunk::build(|n| if old.lane(n) == here { 0 } else { old.lane(n) });
                        new.write(waits.add(lane));
                        earliest = I::Chunk::build(|n| earliest.lane(n).min(new.lane(n).wrapping_sub(1)));
                        lane += I::WIDTH;
                    }
                    *mask = Self::trimmed::<I>(waits, 0, lane, I::least(earliest) + 1);
                },
            );
        }
    }

    /// Drops the chunks without an active lane from both ends of a range.
    ///
    /// # Safety
    ///
    /// The processor has `I`, and the range is whole chunks of `waits`.
    #[inline(always)]
    unsafe fn trimmed<I: Isa>(waits: *const u32, mut start: usize, mut end: usize, wake: u32) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            while start < end && I::zeros(I::Chunk::read(waits.add(start))) == 0 {
                start += I::WIDTH;
            }
            while start < end && I::zeros(I::Chunk::read(waits.add(end - I::WIDTH))) == 0 {
                end -= I::WIDTH;
            }
        }
        Self { start, end, wake }
    }
}
