//! The instruction sets that lane loops are compiled for.
#![allow(unsafe_code, reason = "chunks lie in scratch memory, and are reached through raw pointers")]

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
    unsafe fn least(chunk: Self::Chunk) -> u32;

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

    /// Copies `N` words, 8 or 16, that are `STEP` apart: 1, 2 or 4. It reads as relaxed atomic loads would.
    ///
    /// # Safety
    ///
    /// As for [`enable`](Self::enable). `from` has `N × STEP` aligned words, and `to` is scratch memory. An instruction set
    /// with one lane, which does not replace this, is never given memory that threads share.
    #[inline(always)]
    unsafe fn load<const N: usize, const STEP: usize>(from: *const u32, to: *mut u32) {
        // SAFETY: the caller's promise.
        (0..N).for_each(|lane| unsafe { *to.add(lane) = *from.add(lane * STEP) });
    }

    /// Copies `N` words, 8 or 16, as relaxed atomic stores of each would.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), with `from` in scratch memory.
    #[inline(always)]
    unsafe fn store<const N: usize>(from: *const u32, to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, N) }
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

    #[inline(always)]
    unsafe fn least([word]: [u32; 1]) -> u32 {
        word
    }
}

/// Evaluates an expression with `$isa` for this processor's vector unit if it has one and `$is_wide`, or else for
/// [`Scalar`].
macro_rules! with_isa {
    ($is_wide:expr, $isa:ident => $code:expr) => {
        core::cfg_select! {
            all(feature = "std", not(miri)) => {
                match kernlet_simd::Level::detect() {
                    #[cfg(target_arch = "x86_64")]
                    kernlet_simd::Level::Avx512(..) if $is_wide => {
                        type $isa = $crate::interpreter::vector::Vector<kernlet_simd::Avx512, kernlet_simd::Avx2>;
                        $code
                    }
                    #[cfg(target_arch = "x86_64")]
                    kernlet_simd::Level::Avx2(..) if $is_wide => {
                        type $isa = $crate::interpreter::vector::Vector<kernlet_simd::Avx2>;
                        $code
                    }
                    #[cfg(target_arch = "aarch64")]
                    kernlet_simd::Level::Neon(..) if $is_wide => {
                        type $isa = $crate::interpreter::vector::Vector<kernlet_simd::Neon>;
                        $code
                    }
                    _ => {
                        type $isa = $crate::interpreter::isa::Scalar;
                        $code
                    }
                }
            }
            _ => {{
                type $isa = $crate::interpreter::isa::Scalar;
                $code
            }}
        }
    };
}

pub(super) use with_isa;
