//! Loads, stores and atomics over the lanes of a batch.
//!
//! Every index is clamped here against the real size of its memory, whatever the bytecode claims. So lanes
//! that are not active, and hold any index at all, may load too.
#![allow(unsafe_code, reason = "reads and writes registers and tensors through raw pointers")]

use kernlet_core::bytecode::Atomic;

use super::isa::{Chunk, Isa, Octet};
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

/// The lanes that an access covers: `count` of them, a multiple of the width, from the start of the mask's span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub(super) count: usize,
    pub(super) waits: *const u32,
    pub(super) index: Source,
}

impl Source {
    /// # Safety
    ///
    /// The register has this lane.
    #[inline(always)]
    unsafe fn lane(self, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { *self.at.add(if self.step == 0 { 0 } else { lane }) }
    }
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

    /// Where the words of eight lanes start, if they follow one another in memory.
    ///
    /// # Safety
    ///
    /// The processor has `I`.
    #[inline(always)]
    unsafe fn contiguous<I: Isa>(&self, indices: Octet, first: u32) -> Option<*mut u32> {
        let start = first.wrapping_add(self.addend);
        // SAFETY: the caller's promise; and the eight elements from `start` are not beyond the last.
        unsafe {
            (self.stride == 4 && u64::from(start) + 7 <= u64::from(self.last) && I::counts(indices, first, 1))
                .then(|| self.region.base.add(self.offset + start as usize * 4).cast())
        }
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
    #[inline(never)]
    pub(super) unsafe fn load<I: Isa>(self, lanes: Lanes, target: *mut u32) {
        let Lanes { count, index, .. } = lanes;
        // SAFETY: the caller's promise. A lane's index is read before its result is written over it.
        unsafe {
            I::enable(
                #[inline(always)]
                move || {
                    if index.step == 0 && self.pitch == 0 {
                        let value = self.read(self.place(*index.at, 0));
                        (0..count)
                            .step_by(I::WIDTH)
                            .for_each(|n| I::Chunk::build(|_| value).write(target.add(n)));
                    } else if index.step == 0 {
                        let row = self.region.base.add(self.place(*index.at, 0)).cast::<u32>();
                        (0..count)
                            .step_by(I::WIDTH)
                            .for_each(|n| I::Chunk::read(row.add(n)).write(target.add(n)));
                    } else if !self.are_plain() {
                        (0..count).for_each(|n| *target.add(n) = self.read(self.place(*index.at.add(n), n)));
                    } else if I::WIDTH == 1 {
                        self.gather(index.at, target, count);
                    } else {
                        for n in (0..count).step_by(8) {
                            self.load_octet::<I>(index.at.add(n), target.add(n));
                        }
                    }
                },
            );
        }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load), of eight lanes, and the elements are plain.
    #[inline(always)]
    unsafe fn load_octet<I: Isa>(&self, indices: *const u32, target: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe {
            let (octet, first) = (Octet::read(indices), *indices);
            if let Some(words) = self.contiguous::<I>(octet, first) {
                I::transfer(words, target);
            } else if I::counts(octet, first, 0) {
                [self.region.load(self.place(first, 0)); 8].write(target);
            } else {
                self.gather(indices, target, 8);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load), of `count` lanes, and the elements are plain.
    #[inline(always)]
    unsafe fn gather(&self, indices: *const u32, target: *mut u32, count: usize) {
        // SAFETY: the caller's promise.
        (0..count).for_each(|n| unsafe { *target.add(n) = self.region.load(self.place(*indices.add(n), 0)) });
    }

    /// Stores the active lanes of `value`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the elements are writable.
    #[inline(never)]
    pub(super) unsafe fn store<I: Isa>(self, lanes: Lanes, value: Source) {
        let Lanes { count, waits, index } = lanes;
        // SAFETY: the caller's promise. A scalar is a whole chunk of copies, so it has eight lanes to read.
        unsafe {
            I::enable(
                #[inline(always)]
                move || {
                    if self.width != 4 {
                        for n in (0..count).filter(|&n| *waits.add(n) == 0) {
                            let at = self.place(index.lane(n), n);
                            let (field, new) = (self.bits() << (at % 4 * 8), value.lane(n) << (at % 4 * 8));
                            self.region.update(at & !3, |old| old & !field | new & field);
                        }
                        return;
                    }
                    let unit = I::WIDTH.min(8);
                    for start in (0..count).step_by(unit) {
                        if unit == 8
                            && I::counts(Octet::read(waits.add(start)), 0, 0)
                            && let Some(words) = self.adjacent::<I>(index, start)
                        {
                            I::transfer(value.at.add(if value.step == 0 { 0 } else { start }), words);
                            continue;
                        }
                        for n in start..start + unit {
                            if *waits.add(n) == 0 {
                                self.region.store(self.place(index.lane(n), n), value.lane(n));
                            }
                        }
                    }
                },
            );
        }
    }

    /// Where the words of the eight lanes from `start` lie, if they follow one another.
    ///
    /// # Safety
    ///
    /// The processor has `I`, and `index` has the lanes.
    #[inline(always)]
    unsafe fn adjacent<I: Isa>(&self, index: Source, start: usize) -> Option<*mut u32> {
        // SAFETY: the caller's promise.
        unsafe {
            match (index.step, self.pitch) {
                (0, 4) => Some(self.region.base.add(self.place(*index.at, start)).cast()),
                (1.., 0) => self.contiguous::<I>(Octet::read(index.at.add(start)), *index.at.add(start)),
                _ => None,
            }
        }
    }

    /// Applies an atomic operation for each active lane in turn, and writes the old words to `target`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the elements are words that are writable unless the operation loads.
    #[inline(never)]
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
