//! Bindings, scratch memory and tables, one element at a time.
//!
//! Every access is unsafe in the same way: the memory is live, writable if it is written, and the element
//! lies in it. Storage that threads share is reached by relaxed atomics, so a race gives nothing worse than
//! unspecified values.
#![allow(clippy::missing_safety_doc, reason = "the module states the one contract")]

use super::Work;
use crate::region::Region;

/// A type whose values are words.
pub trait Lane: Copy {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! lanes {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn from_word(word: u32) -> Self {
                $from(word)
            }

            #[inline(always)]
            fn to_word(self) -> u32 {
                $to(self)
            }
        }
    )*};
}

lanes! {
    u32: core::convert::identity, core::convert::identity;
    f32: f32::from_bits, f32::to_bits;
    bool: |word| word != 0, |truth| u32::from(truth).wrapping_neg();
}

/// Orders this thread's accesses to storage, as other threads see them.
#[inline(always)]
pub fn fence() {
    #[cfg(feature = "std")]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}

/// Aligned words that other threads may write.
pub(super) const SHARED: u8 = 0;
/// Aligned words that no other thread writes.
const OWN: u8 = 1;
/// Bytes that nothing writes, at any alignment.
const FROZEN: u8 = 2;

/// Elements that start a fixed number of bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct Memory<const KIND: u8> {
    base: *mut u8,
    bytes: u32,
    pub(super) stride: u32,
}

impl Work<'_> {
    #[inline(always)]
    fn binding<const KIND: u8>(&self, slot: usize) -> Memory<KIND> {
        let region = self.job.bindings.get(slot).unwrap_or(&Region::EMPTY);
        Memory { base: region.base, bytes: region.len, stride: 4 }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn storage(&self, slot: usize) -> Memory<SHARED> {
        self.binding(slot)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn uniform(&self, slot: usize) -> Memory<FROZEN> {
        self.binding(slot)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn scratch(&self, offset: usize, bytes: u32) -> Memory<OWN> {
        Memory { base: self.scratch.cast::<u8>().as_ptr().wrapping_add(offset), bytes, stride: 4 }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn subgroup_size(&self) -> u32 {
        self.job.subgroup_size()
    }

    /// Whether all the slots with a bit in `slots` hold fixed-point numbers.
    #[doc(hidden)]
    #[inline(always)]
    pub fn are_fixed(&self, slots: u32) -> bool {
        self.job.fixed_slots & slots == slots
    }
}

impl Memory<OWN> {
    #[inline(always)]
    pub fn table(words: &'static [u32]) -> Self {
        Self { base: words.as_ptr().cast_mut().cast(), bytes: size_of_val(words) as u32, stride: 4 }
    }

    #[inline(always)]
    pub unsafe fn zero(self) {
        // SAFETY: the caller's promise.
        unsafe { self.base.cast::<u32>().write_bytes(0, self.bytes as usize / 4) }
    }
}

impl<const KIND: u8> Memory<KIND> {
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.bytes
    }

    /// The elements that start `offset` bytes in.
    #[inline(always)]
    pub fn field(self, offset: u32, stride: u32) -> Self {
        Self { base: self.base.wrapping_add(offset as usize), bytes: self.bytes.wrapping_sub(offset), stride }
    }

    /// How many whole words are elements. There is at least one.
    #[inline(always)]
    pub fn length(self) -> u32 {
        self.bytes.wrapping_sub(4).checked_div(self.stride).unwrap_or(0) + 1
    }

    #[inline(always)]
    pub(super) unsafe fn at(self, index: u32) -> *mut u32 {
        // SAFETY: the caller's promise.
        unsafe { self.base.add(index as usize * self.stride as usize).cast() }
    }

    #[inline(always)]
    pub unsafe fn get<T: Lane>(self, index: u32) -> T {
        // SAFETY: the caller's promise, and the kind says how the word is aligned and who else writes it.
        T::from_word(unsafe {
            match KIND {
                SHARED => Region::pooled(self.at(index).cast(), 4).load(0),
                OWN => self.at(index).read(),
                _ => self.at(index).read_unaligned(),
            }
        })
    }

    #[inline(always)]
    pub unsafe fn set<T: Lane>(self, index: u32, value: T) {
        // SAFETY: as in `get`.
        unsafe {
            match KIND {
                SHARED => Region::pooled(self.at(index).cast(), 4).store(0, value.to_word()),
                _ => self.at(index).write(value.to_word()),
            }
        }
    }

    /// Replaces a word with `change` of it, as one indivisible step, and gives the old word.
    #[inline(always)]
    pub unsafe fn update(self, index: u32, change: impl Fn(u32) -> u32) -> u32 {
        // SAFETY: as in `get`.
        unsafe {
            match KIND {
                SHARED => Region::pooled(self.at(index).cast(), 4).update(0, change),
                _ => Region::alone(self.at(index), 4).update(0, change),
            }
        }
    }

    /// The aligned word around an element, and the element's first bit in it.
    #[inline(always)]
    unsafe fn around(self, index: u32) -> (Self, u32) {
        // SAFETY: the caller's promise.
        let at = unsafe { self.at(index) }.cast::<u8>();
        (Self { base: at.map_addr(|address| address & !3), ..self }, at.addr() as u32 % 4 * 8)
    }

    /// An element of `width` bytes, 1 or 2.
    #[inline(always)]
    pub unsafe fn get_narrow(self, index: u32, width: u32) -> u32 {
        // SAFETY: the caller's promise. Storage is whole aligned words, so it holds the word around an element.
        unsafe {
            if KIND == FROZEN {
                let at = self.at(index).cast::<u8>();
                return if width == 1 { at.read().into() } else { at.cast::<u16>().read_unaligned().into() };
            }
            let (word, shift) = self.around(index);
            word.get::<u32>(0) >> shift & u32::MAX >> (32 - 8 * width)
        }
    }

    #[inline(always)]
    pub unsafe fn set_narrow(self, index: u32, width: u32, value: u32) {
        // SAFETY: as in `get_narrow`.
        unsafe {
            let (word, shift) = self.around(index);
            let field = u32::MAX >> (32 - 8 * width) << shift;
            word.update(0, |old| old & !field | value << shift & field);
        }
    }
}
