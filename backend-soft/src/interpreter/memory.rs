//! Loads, stores and atomics over the lanes of a batch.
//!
//! Every index is clamped here against the real size of its memory, whatever the bytecode claims. So lanes
//! that are not active, and hold any index at all, may load too.
#![allow(unsafe_code, reason = "reads and writes registers and tensors through raw pointers")]

use kernlet_core::bytecode::Atomic;

use super::isa::{Chunk, Isa};
use super::lanes::Source;
use crate::region::Region;

/// The elements that one instruction can reach. Index `last`, and so each below it, lies in the region.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elements {
    pub(super) region: Region,
    pub(super) offset: usize,
    pub(super) stride: usize,
    /// Bytes from one lane's copy to the next: 4 in private memory, and 0 elsewhere.
    pub(super) pitch: usize,
    pub(super) addend: u32,
    pub(super) last: u32,
    pub(super) width: u8,
}

/// The lanes that an access covers: `count` of them, a multiple of the width, from the start of the frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub(super) count: usize,
    pub(super) waits: *const u32,
    pub(super) index: Source,
}

impl Elements {
    /// The byte offset that `index` means for a lane.
    #[inline(always)]
    pub(super) fn place(&self, index: u32, lane: usize) -> usize {
        self.offset
            + index.wrapping_add(self.addend).min(self.last) as usize * self.stride
            + lane * self.pitch
    }

    /// Whether they are aligned words that all lanes share, which most are.
    #[inline(always)]
    fn are_plain(&self) -> bool {
        self.width == 4 && self.pitch == 0 && !self.region.is_unaligned()
    }

    /// The byte offset of the first of `N` lanes' elements, if each lane's is the one after the last.
    ///
    /// # Safety
    ///
    /// The processor has `I`, and `indices` has the lanes.
    #[inline(always)]
    unsafe fn consecutive<I: Isa, const N: usize>(&self, indices: *const u32) -> Option<usize> {
        // SAFETY: the caller's promise.
        let (first, counts) =
            unsafe { (indices.read().wrapping_add(self.addend), I::counts::<N>(indices, *indices, 1)) };
        (counts && u64::from(first) + N as u64 - 1 <= u64::from(self.last))
            .then(|| self.offset + first as usize * self.stride)
    }

    /// # Safety
    ///
    /// `at` came from [`place`](Self::place).
    #[inline(always)]
    unsafe fn read(&self, at: usize) -> u32 {
        // SAFETY: a region is whole words, so the word around the element lies in it.
        let word = unsafe { self.region.load(at & !3) };
        word >> (at % 4 * 8) & self.bits()
    }

    #[inline(always)]
    fn bits(&self) -> u32 {
        u32::MAX >> (32 - 8 * u32::from(self.width))
    }

    /// Loads every lane of `target`.
    ///
    /// # Safety
    ///
    /// The processor has `I`, the elements are live, and `target` and the registers have the lanes.
    #[inline(always)]
    pub(super) unsafe fn load<I: Isa>(self, lanes: Lanes, target: *mut u32) {
        let Lanes { count, index, .. } = lanes;
        let mut n = 0;
        // SAFETY: the caller's promise. A lane's index is read before its result is written over it.
        unsafe {
            if index.step == 0 && self.pitch == 0 {
                let value = self.read(self.place(*index.at, 0));
                while n < count {
                    I::Chunk::build(|_| value).write(target.add(n));
                    n += I::WIDTH;
                }
            } else if index.step == 0 && I::WIDTH > 1 {
                let row = self.region.base.add(self.place(*index.at, 0)).cast::<u32>();
                while n < count {
                    I::Chunk::read(row.add(n)).write(target.add(n));
                    n += I::WIDTH;
                }
            } else if !self.are_plain() {
                (0..count).for_each(|n| *target.add(n) = self.read(self.place(index.lane(n), n)));
            } else if I::WIDTH == 1 {
                self.gather(index.at, target, count);
            } else {
                match self.stride {
                    4 => self.load_plain::<I, 1>(index.at, target, count),
                    8 => self.load_plain::<I, 2>(index.at, target, count),
                    16 => self.load_plain::<I, 4>(index.at, target, count),
                    _ => self.load_plain::<I, 0>(index.at, target, count),
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load). The elements are plain, and `STEP` words apart unless that is 0.
    #[inline(always)]
    unsafe fn load_plain<I: Isa, const STEP: usize>(
        &self,
        indices: *const u32,
        target: *mut u32,
        count: usize,
    ) {
        let mut n = 0;
        // SAFETY: the caller's promise.
        unsafe {
            while n < count {
                if !self.load_pattern::<I, STEP, 16>(indices.add(n), target.add(n)) {
                    for n in [n, n + 8] {
                        if !self.load_pattern::<I, STEP, 8>(indices.add(n), target.add(n)) {
                            self.gather(indices.add(n), target.add(n), 8);
                        }
                    }
                }
                n += 16;
            }
        }
    }

    /// Loads `N` lanes, if their indices are consecutive or all the same.
    ///
    /// # Safety
    ///
    /// As for [`load_plain`](Self::load_plain), of `N` lanes.
    #[inline(always)]
    unsafe fn load_pattern<I: Isa, const STEP: usize, const N: usize>(
        &self,
        indices: *const u32,
        target: *mut u32,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            if I::counts::<N>(indices, *indices, 0) {
                [self.region.load_aligned(self.place(*indices, 0)); N].write(target);
                return true;
            }
            let Some(at) = self.consecutive::<I, N>(indices) else { return false };
            if STEP == 1 || STEP > 1 && at + 4 * N * STEP <= self.region.len as usize {
                I::load::<N, STEP>(self.region.base.add(at).cast(), target);
            } else {
                (0..N).for_each(|n| *target.add(n) = self.region.load_aligned(at + n * self.stride));
            }
        }
        true
    }

    /// # Safety
    ///
    /// As for [`load_plain`](Self::load_plain), and `count` is not 0.
    #[inline(always)]
    unsafe fn gather(&self, mut indices: *const u32, mut target: *mut u32, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let end = target.add(count);
            loop {
                *target = self.region.load_aligned(self.place(*indices, 0));
                (indices, target) = (indices.add(1), target.add(1));
                if target == end {
                    break;
                }
            }
        }
    }

    /// Stores the active lanes of `value`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the elements are writable.
    #[inline(always)]
    pub(super) unsafe fn store<I: Isa>(self, lanes: Lanes, value: Source) {
        let Lanes { count, waits, index } = lanes;
        let mut start = 0;
        // SAFETY: the caller's promise.
        unsafe {
            while start < count {
                let mut active = I::zeros(I::Chunk::read(waits.add(start)));
                if I::WIDTH > 1 && self.width == 4 {
                    if active == 0xffff && self.store_pattern::<I, 16>(index, value, start) {
                        active = 0;
                    }
                    for half in [0, 8] {
                        if active >> half & 0xff == 0xff
                            && self.store_pattern::<I, 8>(index, value, start + half)
                        {
                            active &= !(0xff << half);
                        }
                    }
                }
                while active != 0 {
                    let n = start + if I::WIDTH > 1 { active.trailing_zeros() as usize } else { 0 };
                    let (at, word) = (self.place(index.lane(n), n), value.lane(n));
                    if self.width == 4 {
                        self.region.store(at, word);
                    } else {
                        let (field, new) = (self.bits() << (at % 4 * 8), word << (at % 4 * 8));
                        self.region.update(at & !3, |old| old & !field | new & field);
                    }
                    active &= active - 1;
                }
                start += I::WIDTH;
            }
        }
    }

    /// Stores the `N` lanes from `start`, if their words lie at even steps.
    ///
    /// # Safety
    ///
    /// As for [`store`](Self::store), and the elements are words.
    #[inline(always)]
    unsafe fn store_pattern<I: Isa, const N: usize>(
        &self,
        index: Source,
        value: Source,
        start: usize,
    ) -> bool {
        // SAFETY: the caller's promise. A scalar is a whole chunk of copies, so it has `N` lanes to read.
        unsafe {
            let (first, step) = match (index.step, self.pitch) {
                (0, 4) => (Some(self.place(*index.at, start)), 4),
                (1.., 0) => (self.consecutive::<I, N>(index.at.add(start)), self.stride),
                _ => return false,
            };
            let Some(at) = first else { return false };
            let words = value.at.add(if value.step == 0 { 0 } else { start });
            if step == 4 {
                I::store::<N>(words, self.region.base.add(at).cast());
            } else {
                (0..N).for_each(|n| self.region.store(at + n * step, *words.add(n)));
            }
        }
        true
    }

    /// Applies an atomic operation for each active lane in turn, and writes the old words to `target`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the elements are words that are writable unless the operation loads.
    #[inline(always)]
    pub(super) unsafe fn atomic(
        self,
        lanes: Lanes,
        operation: Atomic,
        operands: [Source; 2],
        target: *mut u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            for n in (0..lanes.count).filter(|&n| *lanes.waits.add(n) == 0) {
                let at = self.place(lanes.index.lane(n), n);
                let (value, expected) = (operands[0].lane(n), operands[1].lane(n));
                let change = |old: u32| match operation {
                    Atomic::CompareExchange if old != expected => old,
                    Atomic::Load | Atomic::Exchange | Atomic::CompareExchange => value,
                    Atomic::Add => old.wrapping_add(value),
                    Atomic::And => old & value,
                    Atomic::Or => old | value,
                    Atomic::Xor => old ^ value,
                    Atomic::UMin => old.min(value),
                    Atomic::UMax => old.max(value),
                    Atomic::SMin => (old as i32).min(value as i32) as u32,
                    Atomic::SMax => (old as i32).max(value as i32) as u32,
                };
                let loads = operation == Atomic::Load;
                *target.add(n) = if loads { self.region.load(at) } else { self.region.update(at, change) };
            }
        }
    }
}
