//! AVX-512, with the 8-bit dot product of its VNNI extension. It rounds in the same way as [AVX2](super::avx2).
#![allow(unsafe_code, reason = "uses the instructions that it has detected")]

use core::arch::x86_64::*;
use core::mem::transmute;
use std::is_x86_feature_detected;

use bytemuck::cast;

use super::isa::{Isa, Levels, MAX_LANES};

#[derive(Clone, Copy)]
pub(super) struct Avx512(());

#[derive(Clone, Copy)]
pub(super) struct Factor {
    multipliers: [__m512i; 2],
    halves: [__m512i; 2],
    shifts: __m512i,
}

const EVEN: __mmask16 = 0x5555;

#[inline(always)]
fn register(lanes: [i32; 16]) -> __m512i {
    // SAFETY: both are 64 bytes of any value.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn lanes(register: __m512i) -> [i32; 16] {
    // SAFETY: both are 64 bytes of any value.
    unsafe { transmute(register) }
}

impl Isa for Avx512 {
    type Vector = [i32; 16];
    type Sums = __m512i;
    type Factor = Factor;

    const DEPTH: usize = 4;
    const LIFT: i32 = 128;
    const ROOMY: bool = true;

    fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        found.then_some(Self(()))
    }

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512bw,avx512vl,avx512vnni")]
        fn run<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { run(code) }
    }

    #[inline(always)]
    fn splat(self, word: i32) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512.
        lanes(unsafe { _mm512_set1_epi32(word) })
    }

    #[inline(always)]
    fn join(self, [a, b, c, d]: [[i32; 4]; 4]) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512.
        lanes(unsafe {
            let (first, second) = (_mm256_set_m128i(cast(b), cast(a)), _mm256_set_m128i(cast(d), cast(c)));
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(first), second)
        })
    }

    #[inline(always)]
    fn widen(self, bytes: [i8; MAX_LANES]) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512.
        lanes(unsafe { _mm512_cvtepi8_epi32(cast(bytes)) })
    }

    #[inline(always)]
    fn permute(self, vector: [i32; 16], order: [i32; 16]) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512.
        lanes(unsafe { _mm512_permutexvar_epi32(register(order), register(vector)) })
    }

    #[inline(always)]
    fn begin(self, bias: [i32; 16]) -> __m512i {
        register(bias)
    }

    #[inline(always)]
    fn dot(self, sums: __m512i, inputs: [i32; 16], weights: [i32; 16]) -> __m512i {
        // SAFETY: `self` proves AVX-512 VNNI.
        unsafe { _mm512_dpbusd_epi32(sums, register(inputs), register(weights)) }
    }

    #[inline(always)]
    fn total(self, sums: __m512i) -> [i32; 16] {
        lanes(sums)
    }

    #[inline(always)]
    fn factor(self, multipliers: [i32; 16], shifts: [i32; 16]) -> Factor {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let half = _mm512_set1_epi64(1 << 30);
            let bits = _mm512_sub_epi32(_mm512_setzero_si512(), register(shifts));
            let even = _mm512_sllv_epi64(half, _mm512_maskz_mov_epi32(EVEN, bits));
            let odd = _mm512_sllv_epi64(half, _mm512_srli_epi64::<32>(bits));
            Factor {
                multipliers: [register(multipliers), _mm512_srli_epi64::<32>(register(multipliers))],
                halves: [_mm512_add_epi64(half, even), _mm512_add_epi64(half, odd)],
                shifts: _mm512_sub_epi32(bits, _mm512_set1_epi32(1)),
            }
        }
    }

    #[inline(always)]
    fn scale(self, values: [i32; 16], factor: &Factor, signed: bool) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let mut parts = [register(values), _mm512_shuffle_epi32::<0xf5>(register(values))];
            for (n, part) in parts.iter_mut().enumerate() {
                let sign = _mm512_and_si512(*part, _mm512_set1_epi64(i64::from(signed) << 31));
                let product = _mm512_mul_epi32(*part, factor.multipliers[n]);
                *part = _mm512_add_epi64(product, _mm512_sub_epi64(factor.halves[n], sign));
            }
            let upper = _mm512_mask_shuffle_epi32::<0xf5>(parts[1], EVEN, parts[0]);
            lanes(_mm512_srav_epi32(upper, factor.shifts))
        }
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [[i32; 16]; 4], Levels { zero, low, high }: Levels) -> [i32; 16] {
        // SAFETY: `self` proves AVX-512 BW.
        let bytes = unsafe {
            let zero = _mm512_set1_epi16(zero.into());
            let first = _mm512_adds_epi16(_mm512_packs_epi32(register(a), register(b)), zero);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(register(c), register(d)), zero);
            let bytes = _mm512_max_epi8(_mm512_packs_epi16(first, second), _mm512_set1_epi8(low));
            _mm512_min_epi8(bytes, _mm512_set1_epi8(high))
        };
        self.permute(lanes(bytes), [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15])
    }
}
