//! Loads and stores of all lanes at once.
//!
//! A row is elements that follow one another, from `first`. Indices are clamped to `length`, which does not
//! pass the memory's end, so lanes that are not active may hold any index. The rest is as in `memory`.
#![allow(clippy::missing_safety_doc, reason = "the module states the one contract")]

use kernlet_simd::Simd;

use super::lanes::{Lanes, Register, Unit};
use super::memory::SHARED;
use super::{Lane, Memory, clamp};
use crate::__with_simd as with_simd;

/// Whether a whole row from `first` lies below `length`.
#[inline(always)]
fn fits<const K: usize>(first: u32, length: u32) -> bool {
    first < length.saturating_sub(Lanes::<u32, K>::COUNT - 1)
}

impl<const KIND: u8> Memory<KIND> {
    with_simd! { inline:
        /// The words from an element on, which are known to lie in the memory.
        pub unsafe fn row<T: Lane, const K: usize>(self, first: u32) -> Lanes<T, K> {
            let mut row = Lanes::<u32, K>::splat(0);
            for n in 0..Lanes::<T, K>::REGISTERS {
                // SAFETY: the caller's promise.
                row.registers()[n] = unsafe {
                    let at = self.at(first).add(Unit::LANES * n);
                    if KIND == SHARED { row.unit().load_shared(at) } else { at.cast::<Register>().read_unaligned() }
                };
            }
            row.cast()
        }

        /// Writes every lane of such a row.
        pub unsafe fn set_row<T: Lane, const K: usize>(self, first: u32, mut row: Lanes<T, K>) {
            for n in 0..Lanes::<T, K>::REGISTERS {
                // SAFETY: the caller's promise.
                unsafe {
                    let (at, x) = (self.at(first).add(Unit::LANES * n), row.registers()[n]);
                    if KIND == SHARED { row.unit().store_shared(at, x) } else { at.cast::<Register>().write_unaligned(x) }
                }
            }
        }

        /// Writes the `active` lanes of such a row.
        pub unsafe fn set_active<T: Lane, const K: usize>(self, first: u32, row: Lanes<T, K>, active: Lanes<bool, K>) {
            // SAFETY: the caller's promise. Other lanes are written back only to memory that is this thread's.
            unsafe {
                if KIND != SHARED {
                    self.set_row(first, active.select(row, self.row(first)));
                } else if active.all() {
                    self.set_row(first, row);
                } else {
                    core::hint::cold_path();
                    self.set_each(Lanes::ramp(first, 1), u32::MAX, row.cast(), active);
                }
            }
        }

        pub unsafe fn clamped_row<T: Lane, const K: usize>(self, first: u32, length: u32) -> Lanes<T, K> {
            // SAFETY: the caller's promise.
            unsafe {
                if fits::<K>(first, length) {
                    return self.row(first);
                }
                core::hint::cold_path();
                self.get_each(Lanes::ramp(first, 1), length).cast()
            }
        }

        pub unsafe fn set_clamped_row<T: Lane, const K: usize>(
            self,
            first: u32,
            length: u32,
            row: Lanes<T, K>,
            active: Lanes<bool, K>,
        ) {
            // SAFETY: the caller's promise.
            unsafe {
                if fits::<K>(first, length) {
                    self.set_active(first, row, active);
                } else {
                    core::hint::cold_path();
                    self.set_each(Lanes::ramp(first, 1), length, row.cast(), active);
                }
            }
        }

        /// Whether indices that the compiler could not follow turn out to be a row.
        fn is_row<const K: usize>(self, indices: Lanes<u32, K>, length: u32) -> bool {
            let first = indices.lane(0);
            self.stride == 4 && fits::<K>(first, length) && indices.eq(Lanes::ramp(first, 1)).all()
        }

        pub unsafe fn gather<T: Lane, const K: usize>(self, indices: Lanes<u32, K>, length: u32) -> Lanes<T, K> {
            // SAFETY: the caller's promise.
            unsafe {
                if self.is_row(indices, length) { self.row(indices.lane(0)) } else { self.get_each(indices, length).cast() }
            }
        }

        pub unsafe fn scatter<T: Lane, const K: usize>(
            self,
            indices: Lanes<u32, K>,
            length: u32,
            values: Lanes<T, K>,
            active: Lanes<bool, K>,
        ) {
            // SAFETY: the caller's promise.
            unsafe {
                if self.is_row(indices, length) && active.all() {
                    self.set_row(indices.lane(0), values);
                } else {
                    self.set_each(indices, length, values.cast(), active);
                }
            }
        }
    }

    with_simd! {
        #[inline(never)]
        unsafe fn get_each<const K: usize>(self, indices: Lanes<u32, K>, length: u32) -> Lanes<u32, K> {
            // SAFETY: the caller's promise.
            indices.min(Lanes::splat(length.wrapping_sub(1))).map(|index| unsafe { self.get(index) })
        }

        #[inline(never)]
        unsafe fn set_each<const K: usize>(
            self,
            indices: Lanes<u32, K>,
            length: u32,
            values: Lanes<u32, K>,
            active: Lanes<bool, K>,
        ) {
            active.each(|lane| {
                // SAFETY: the caller's promise.
                unsafe { self.set(clamp(indices.lane(lane), length), values.lane(lane)) };
                0
            });
        }
    }
}
