//! The lane loops of a host, over the instruction sets of `kernlet-simd`.
#![allow(unsafe_code, reason = "chunks lie in scratch memory, and are reached through raw pointers")]

use core::marker::PhantomData;

use kernlet_simd::{I32, Simd, enabled};

use super::isa::Isa;

/// Chunks of 16 lanes, in the registers of `S`. Half a chunk fills whole registers of `Half`, which `S` includes.
#[derive(Debug)]
pub(crate) struct Vector<S, Half = S>(PhantomData<(S, Half)>);

/// Evaluates an expression with the widest instruction set whose registers `$lanes` fill.
macro_rules! filling {
    ($lanes:expr, $simd:ident => $code:expr) => {
        if const { $lanes < S::LANES } {
            let $simd = Half::assumed();
            $code
        } else {
            let $simd = S::assumed();
            $code
        }
    };
}

impl<S: Simd, Half: Simd> Isa for Vector<S, Half> {
    type Chunk = [u32; 16];

    #[inline(always)]
    unsafe fn enable<A, B>(a: A, b: B, work: impl FnOnce(A, B)) {
        // SAFETY: the caller's promise.
        enabled!(unsafe { S::assumed() }, work(a, b));
    }

    #[inline(always)]
    unsafe fn zeros(chunk: [u32; 16]) -> u32 {
        let mut bits = 0;
        for n in 0..16 / S::LANES {
            // SAFETY: the caller's promise, and the chunk has these lanes.
            let words = unsafe { I32::read(S::assumed(), chunk.as_ptr().add(n * S::LANES).cast()) };
            bits |= words.1.bits(words.eq(0).0) << (n * S::LANES);
        }
        bits
    }

    #[inline(always)]
    unsafe fn least(chunk: [u32; 16]) -> u32 {
        // SAFETY: the caller's promise.
        let mut least = I32::splat(unsafe { S::assumed() }, -1);
        for n in 0..16 / S::LANES {
            // SAFETY: the chunk has these lanes.
            least =
                least.min_unsigned(unsafe { I32::read(least.1, chunk.as_ptr().add(n * S::LANES).cast()) });
        }
        least.reduce(|a, b| (a as u32).min(b as u32) as i32) as u32
    }

    #[inline(always)]
    unsafe fn counts<const N: usize>(words: *const u32, first: u32, step: u32) -> bool {
        // SAFETY: the caller's promise.
        unsafe { filling!(N, simd => counts::<_, N>(simd, words, first, step)) }
    }

    #[inline(always)]
    unsafe fn load<const N: usize, const STEP: usize>(from: *const u32, to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { filling!(N, simd => load::<_, N, STEP>(simd, from, to)) }
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(from: *const u32, to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { filling!(N, simd => store::<_, N>(simd, from, to)) }
    }
}

#[inline(always)]
unsafe fn counts<S: Simd, const N: usize>(simd: S, words: *const u32, first: u32, step: u32) -> bool {
    let mut same = I32::splat(simd, -1);
    for n in 0..N / S::LANES {
        let expected = I32::build(simd, |lane| (n * S::LANES + lane) as i32 * step as i32) + first as i32;
        // SAFETY: the caller has `N` words.
        same = same & unsafe { I32::read(simd, words.add(n * S::LANES).cast()) }.eq(expected);
    }
    !(same ^ -1).any()
}

#[inline(always)]
unsafe fn load<S: Simd, const N: usize, const STEP: usize>(simd: S, from: *const u32, to: *mut u32) {
    for n in 0..N / S::LANES {
        // SAFETY: the caller has `N` whole steps, and room for a word of each.
        unsafe {
            let mut words = [simd.splat(0); 4];
            for (part, words) in words[..STEP].iter_mut().enumerate() {
                *words = simd.load_shared(from.add((n * STEP + part) * S::LANES));
            }
            let picked = match (STEP, words) {
                (1, [a, ..]) => a,
                (2, [a, b, ..]) => simd.evens(a, b),
                (_, [a, b, c, d]) => simd.evens(simd.evens(a, b), simd.evens(c, d)),
            };
            I32(picked, simd).write(to.add(n * S::LANES).cast());
        }
    }
}

#[inline(always)]
unsafe fn store<S: Simd, const N: usize>(simd: S, from: *const u32, to: *mut u32) {
    for n in 0..N / S::LANES {
        // SAFETY: the caller has `N` words at each.
        unsafe { simd.store_shared(to.add(n * S::LANES), I32::read(simd, from.add(n * S::LANES).cast()).0) }
    }
}
