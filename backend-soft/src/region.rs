//! Words of memory that other threads may be writing at the same time.
//!
//! A kernel with a race must give unspecified values and nothing worse. So memory that threads share is
//! reached only by relaxed atomic accesses to whole words, or by the moves that `kernlet-simd` has for it.
#![allow(unsafe_code, reason = "reads and writes tensors through raw pointers")]

use core::ptr;
#[cfg(feature = "std")]
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Who else may touch a region, and so how its words are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sharing {
    /// Aligned, and no other thread writes it.
    Alone,
    /// Never written, at any alignment.
    Unaligned,
    /// Aligned, and other threads may write it.
    #[cfg(feature = "std")]
    Threads,
}

/// A range of whole words that a kernel may reach.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Its first byte.
    pub base: *mut u8,
    /// Its length in bytes, a multiple of 4.
    pub len: u32,
    sharing: Sharing,
}

// SAFETY: every access is an unsafe call, and those to memory that threads share are atomic.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) const EMPTY: Self = Self::alone(ptr::null_mut(), 0);

    /// Words of one thread's scratch memory.
    pub(crate) const fn alone(base: *mut u32, len: u32) -> Self {
        Self { base: base.cast(), len, sharing: Sharing::Alone }
    }

    /// Bytes that nothing writes.
    #[cfg_attr(feature = "std", inline)]
    pub(crate) fn frozen(base: *const u8, len: u32) -> Self {
        let sharing = if base.cast::<u32>().is_aligned() { Sharing::Alone } else { Sharing::Unaligned };
        Self { base: base.cast_mut(), len, sharing }
    }

    /// Words of the pool. Without `std` there is one thread, so atomics need no compare-and-swap.
    pub(crate) const fn pooled(base: *mut u8, len: u32) -> Self {
        #[cfg(feature = "std")]
        return Self { base, len, sharing: Sharing::Threads };
        #[cfg(not(feature = "std"))]
        Self::alone(base.cast(), len)
    }

    /// Whether its words may lie at any address.
    #[inline(always)]
    pub(crate) fn is_unaligned(&self) -> bool {
        self.sharing == Sharing::Unaligned
    }

    /// The word at the byte offset `at`.
    ///
    /// # Safety
    ///
    /// The region is live, and `at` is a multiple of 4 inside it.
    #[inline(always)]
    pub unsafe fn load(&self, at: usize) -> u32 {
        // SAFETY: the caller's promise, and nothing writes an unaligned region.
        unsafe {
            match self.sharing {
                Sharing::Unaligned => self.base.add(at).cast::<u32>().read_unaligned(),
                _ => self.load_aligned(at),
            }
        }
    }

    /// [`load`](Self::load) without its choice, for loops.
    ///
    /// # Safety
    ///
    /// As for that, and the region is aligned.
    #[inline(always)]
    pub(crate) unsafe fn load_aligned(&self, at: usize) -> u32 {
        // SAFETY: the caller's promise. A relaxed load of one word may read memory that is mapped read-only.
        unsafe {
            let word = self.base.add(at).cast::<u32>();
            core::cfg_select! {
                feature = "std" => AtomicU32::from_ptr(word).load(Relaxed),
                _ => word.read(),
            }
        }
    }

    /// Writes the word at the byte offset `at`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and the region is writable.
    #[inline(always)]
    pub unsafe fn store(&self, at: usize, value: u32) {
        // SAFETY: the word is in bounds, and writable regions are aligned.
        unsafe {
            let word = self.base.add(at).cast::<u32>();
            #[cfg(feature = "std")]
            AtomicU32::from_ptr(word).store(value, Relaxed);
            #[cfg(not(feature = "std"))]
            word.write(value);
        }
    }

    /// Replaces the word at `at` with `change` of it, as one indivisible step, and gives the old word.
    ///
    /// # Safety
    ///
    /// As for [`store`](Self::store).
    #[inline(always)]
    pub unsafe fn update(&self, at: usize, change: impl Fn(u32) -> u32) -> u32 {
        // SAFETY: as in `store`. Where no other thread writes, a read and a write are one step.
        unsafe {
            let word = self.base.add(at).cast::<u32>();
            #[cfg(feature = "std")]
            if self.sharing == Sharing::Threads {
                return AtomicU32::from_ptr(word).update(Relaxed, Relaxed, change);
            }
            word.replace(change(word.read()))
        }
    }
}
