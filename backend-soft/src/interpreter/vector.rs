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
    unsafe fn counts<const N: usize>(words: *const u32, first: u32, step: u32) -> bool {
        // SAFETY: the caller's promise.
        unsafe { filling!(N, simd => counts::<_, N>(simd, words, first, step)) }
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(from: *const u32, place: [usize; 2], to: *mut u32) {
        // SAFETY: the caller's promise.
        unsafe { filling!(N, simd => load::<_, N>(simd, from, place, to)) }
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
unsafe fn load<S: Simd, const N: usize>(simd: S, from: *const u32, [part, words]: [usize; 2], to: *mut u32) {
    for n in 0..N / S::LANES {
        // SAFETY: the caller has `N` elements, and room for a word of each.
        unsafe {
            let from = from.add(n * S::LANES * words);
            let picked = match words {
                1 => simd.load_shared(from),
                2 => every_other(simd, from, part),
                _ => {
                    let halves = [
                        every_other(simd, from, part % 2),
                        every_other(simd, from.add(2 * S::LANES), part % 2),
                    ];
                    if part < 2 { simd.evens(halves[0], halves[1]) } else { simd.odds(halves[0], halves[1]) }
                }
            };
            I32(picked, simd).write(to.add(n * S::LANES).cast());
        }
    }
}

/// The even words of two registers in memory, or with a `first` of 1 the odd ones.
#[inline(always)]
unsafe fn every_other<S: Simd>(simd: S, from: *const u32, first: usize) -> S::Register {
    // SAFETY: the caller has the words.
    let (a, b) = unsafe { (simd.load_shared(from), simd.load_shared(from.add(S::LANES))) };
    if first == 0 { simd.evens(a, b) } else { simd.odds(a, b) }
}

#[inline(always)]
unsafe fn store<S: Simd, const N: usize>(simd: S, from: *const u32, to: *mut u32) {
    for n in 0..N / S::LANES {
        // SAFETY: the caller has `N` words at each.
        unsafe { simd.store_shared(to.add(n * S::LANES), I32::read(simd, from.add(n * S::LANES).cast()).0) }
    }
}
