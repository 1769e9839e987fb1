//! The instruction sets that lane loops are compiled for.
#![allow(unsafe_code, reason = "vector intrinsics, and assembly moves for memory that threads share")]

/// The lanes that one pass of a lane loop covers.
pub trait Chunk: Copy + AsRef<[u32]> {
    /// A chunk with `lane(n)` in lane `n`.
    fn build(lane: impl FnMut(usize) -> u32) -> Self;

    /// One lane.
    #[inline(always)]
    fn lane(&self, lane: usize) -> u32 {
        self.as_ref()[lane]
    }

    /// # Safety
    ///
    /// `from` points to a chunk of scratch memory.
    #[inline(always)]
    unsafe fn read(from: *const u32) -> Self {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Self>().read() }
    }

    /// # Safety
    ///
    /// `to` points to a chunk of scratch memory.
    #[inline(always)]
    unsafe fn write(self, to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Self>().write(self) }
    }
}

impl<const N: usize> Chunk for [u32; N] {
    #[inline(always)]
    fn build(mut lane: impl FnMut(usize) -> u32) -> Self {
        let mut chunk = [0; N];
        #[allow(clippy::needless_range_loop, reason = "a counted loop is what the vectoriser reads best")]
        for n in 0..N {
            chunk[n] = lane(n);
        }
        chunk
    }
}

/// An instruction set. Its functions may be called only on a processor that has it.
pub trait Isa: 'static {
    /// An array of [`WIDTH`](Self::WIDTH) words.
    type Chunk: Chunk;
    /// Lanes in a chunk: 1 or 16. A scalar register is one chunk, with its value in every lane.
    const WIDTH: usize = size_of::<Self::Chunk>() / 4;

    /// Runs `work`, which is inlined into a function that may use the instruction set.
    ///
    /// Its arguments come apart from it, since what a closure captures would be passed through memory.
    ///
    /// # Safety
    ///
    /// The processor has it.
    #[inline(always)]
    unsafe fn enable<A, B>(a: A, b: B, work: impl FnOnce(A, B)) {
        work(a, b);
    }

    /// Like [`enable`](Self::enable), but never inlined, so that the caller's stack frame stays small.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(never)]
    unsafe fn apart<A, B>(a: A, b: B, work: impl FnOnce(A, B)) {
        // SAFETY: the caller's promise.
        unsafe { Self::enable(a, b, work) }
    }

    /// A bit for each lane that is 0.
    ///
    /// # Safety
    ///
    /// As for [`enable`](Self::enable).
    unsafe fn zeros(chunk: Self::Chunk) -> u32;

    /// The least lane.
    ///
    /// # Safety
    ///
    /// As for [`enable`](Self::enable).
    #[inline(always)]
    unsafe fn least(chunk: Self::Chunk) -> u32 {
        chunk.as_ref().iter().fold(u32::MAX, |least, &word| least.min(word))
    }

    /// Whether the `N` words at `words`, 8 or 16, are `first`, `first + step`, `first + 2 × step` and so on.
    ///
    /// # Safety
    ///
    /// As for [`enable`](Self::enable), and the words are scratch memory.
    #[inline(always)]
    unsafe fn counts<const N: usize>(words: *const u32, first: u32, step: u32) -> bool {
        // SAFETY: the caller's promise.
        (0..N).all(|lane| unsafe { *words.add(lane) } == first.wrapping_add(lane as u32 * step))
    }

    /// Moves eight words, as relaxed atomic loads and stores of each would.
    ///
    /// # Safety
    ///
    /// As for [`enable`](Self::enable). `from` is valid for reads and `to` for writes, at any alignment.
    /// An instruction set with one lane, which does not replace this, is never given memory that threads share.
    #[inline(always)]
    unsafe fn transfer(from: *const u32, to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[u32; 8]>().write_unaligned(from.cast::<[u32; 8]>().read_unaligned()) }
    }
}

/// One lane at a time, on any processor.
#[derive(Debug)]
pub(crate) enum Scalar {}

impl Isa for Scalar {
    type Chunk = [u32; 1];

    #[inline(always)]
    unsafe fn zeros([word]: [u32; 1]) -> u32 {
        (word == 0).into()
    }
}

#[cfg(all(feature = "std", target_arch = "x86_64", not(miri)))]
mod vector {
    use core::arch::asm;
    use core::arch::x86_64::*;
    use core::mem::transmute;

    use super::{Chunk, Isa};

    /// AVX2 with fused multiply-add.
    #[derive(Debug)]
    pub(crate) enum Vector {}

    impl Vector {
        pub(crate) const NAME: &str = "AVX2";

        pub(crate) fn is_present() -> bool {
            use std::arch::is_x86_feature_detected as has;
            has!("avx2") && has!("fma") && has!("popcnt")
        }
    }

    impl Isa for Vector {
        type Chunk = [u32; 16];

        #[inline]
        #[target_feature(enable = "avx2,fma,popcnt")]
        unsafe fn enable<A, B>(a: A, b: B, work: impl FnOnce(A, B)) {
            work(a, b);
        }

        #[inline(always)]
        unsafe fn zeros(chunk: [u32; 16]) -> u32 {
            // SAFETY: the processor has AVX2, and both types are 16 plain words.
            unsafe {
                let [low, high] = transmute::<[u32; 16], [__m256i; 2]>(chunk);
                let low = _mm256_castsi256_ps(_mm256_cmpeq_epi32(low, _mm256_setzero_si256()));
                let high = _mm256_castsi256_ps(_mm256_cmpeq_epi32(high, _mm256_setzero_si256()));
                (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u32
            }
        }

        #[inline(always)]
        unsafe fn least(chunk: [u32; 16]) -> u32 {
            // SAFETY: as in `zeros`.
            unsafe {
                let [low, high] = transmute::<[u32; 16], [__m256i; 2]>(chunk);
                let eight = _mm256_min_epu32(low, high);
                let four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
                let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
                _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
            }
        }

        #[inline(always)]
        unsafe fn counts<const N: usize>(words: *const u32, first: u32, step: u32) -> bool {
            // SAFETY: the caller's promise.
            unsafe {
                let mut wrong = _mm256_setzero_si256();
                for octet in 0..N / 8 {
                    let steps = <[u32; 8]>::build(|lane| (octet * 8 + lane) as u32 * step);
                    let words = _mm256_loadu_si256(words.add(octet * 8).cast());
                    let rest = _mm256_sub_epi32(words, _mm256_set1_epi32(first as i32));
                    wrong = _mm256_or_si256(
                        wrong,
                        _mm256_xor_si256(rest, _mm256_loadu_si256(steps.as_ptr().cast())),
                    );
                }
                _mm256_testz_si256(wrong, wrong) != 0
            }
        }

        #[inline]
        #[target_feature(enable = "avx2")]
        unsafe fn transfer(from: *const u32, to: *mut u32) {
            // SAFETY: the caller's promise. A vector move never tears an aligned word.
            unsafe {
                asm!(
                    "vmovdqu {words}, [{from}]",
                    "vmovdqu [{to}], {words}",
                    from = in(reg) from, to = in(reg) to, words = out(ymm_reg) _,
                    options(nostack, preserves_flags),
                );
            }
        }
    }
}

#[cfg(all(feature = "std", target_arch = "aarch64", target_feature = "neon", not(miri)))]
mod vector {
    use core::arch::aarch64::*;
    use core::arch::asm;
    use core::mem::transmute;

    use super::{Chunk, Isa};

    /// NEON, which every 64-bit ARM system has.
    #[derive(Debug)]
    pub(crate) enum Vector {}

    impl Vector {
        pub(crate) const NAME: &str = "NEON";

        pub(crate) fn is_present() -> bool {
            true
        }
    }

    impl Isa for Vector {
        type Chunk = [u32; 16];

        #[inline(always)]
        unsafe fn zeros(chunk: [u32; 16]) -> u32 {
            // SAFETY: NEON is present, and all three types are 16 plain words.
            unsafe {
                let words = transmute::<[u32; 16], [uint32x4_t; 4]>(chunk);
                let bits = transmute::<[u32; 16], [uint32x4_t; 4]>(core::array::from_fn(|lane| 1 << lane));
                let quarter = |n: usize| vandq_u32(vceqzq_u32(words[n]), bits[n]);
                vaddvq_u32(vorrq_u32(vorrq_u32(quarter(0), quarter(1)), vorrq_u32(quarter(2), quarter(3))))
            }
        }

        #[inline(always)]
        unsafe fn counts<const N: usize>(words: *const u32, first: u32, step: u32) -> bool {
            // SAFETY: the caller's promise.
            unsafe {
                let mut wrong = vdupq_n_u32(0);
                for quarter in 0..N / 4 {
                    let steps = <[u32; 4]>::build(|lane| (quarter * 4 + lane) as u32 * step);
                    let rest = vsubq_u32(vld1q_u32(words.add(quarter * 4)), vdupq_n_u32(first));
                    wrong = vorrq_u32(wrong, veorq_u32(rest, vld1q_u32(steps.as_ptr())));
                }
                vmaxvq_u32(wrong) == 0
            }
        }

        #[inline(always)]
        unsafe fn transfer(from: *const u32, to: *mut u32) {
            // SAFETY: the caller's promise. These moves are single-copy atomic for each aligned word.
            unsafe {
                asm!(
                    "ld1 {{v0.4s, v1.4s}}, [{from}]",
                    "st1 {{v0.4s, v1.4s}}, [{to}]",
                    from = in(reg) from, to = in(reg) to, out("v0") _, out("v1") _,
                    options(nostack, preserves_flags),
                );
            }
        }
    }
}

#[cfg(not(all(
    feature = "std",
    any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")),
    not(miri)
)))]
mod vector {
    /// This target has no vector unit that the interpreter uses.
    pub(crate) type Vector = super::Scalar;

    impl Vector {
        pub(crate) const NAME: &str = "";

        pub(crate) const fn is_present() -> bool {
            false
        }
    }
}

pub(super) use vector::Vector;
