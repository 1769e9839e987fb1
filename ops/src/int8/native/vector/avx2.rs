//! AVX2, with or without the 8-bit dot product of AVX-VNNI.
//!
//! AVX2's own product of bytes saturates, so without VNNI the numbers are 16 bits wide.
#![allow(unsafe_code, reason = "uses the instructions that it has detected")]

use core::arch::x86_64::*;
use std::is_x86_feature_detected;

use bytemuck::cast;

use super::isa::{Isa, Levels, MAX_LANES};

#[derive(Clone, Copy)]
pub(super) struct Avx2<const VNNI: bool>(());

/// The even and the odd lanes are multiplied apart, in 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    multipliers: [__m256i; 2],
    /// The halves that both roundings add.
    halves: [__m256i; 2],
    /// What is left to shift in a product's upper word.
    shifts: __m256i,
}

impl<const VNNI: bool> Isa for Avx2<VNNI> {
    type Vector = [i32; 8];
    type Sums = __m256i;
    type Factor = Factor;

    const DEPTH: usize = if VNNI { 4 } else { 2 };
    const LIFT: i32 = if VNNI { 128 } else { 0 };
    const ROOMY: bool = false;

    fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && (!VNNI || is_x86_feature_detected!("avxvnni")))
            .then_some(Self(()))
    }

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2")]
        fn plain<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        #[target_feature(enable = "avx2,avxvnni")]
        fn with_vnni<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { if VNNI { with_vnni(code) } else { plain(code) } }
    }

    #[inline(always)]
    fn splat(self, word: i32) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        cast(unsafe { _mm256_set1_epi32(word) })
    }

    #[inline(always)]
    fn join(self, [first, second, ..]: [[i32; 4]; 4]) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        cast(unsafe { _mm256_set_m128i(cast(second), cast(first)) })
    }

    #[inline(always)]
    fn widen(self, bytes: [i8; MAX_LANES]) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        cast(unsafe { _mm256_cvtepi8_epi32(cast(bytes)) })
    }

    #[inline(always)]
    fn permute(self, vector: [i32; 8], order: [i32; 8]) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        cast(unsafe { _mm256_permutevar8x32_epi32(cast(vector), cast(order)) })
    }

    #[inline(always)]
    fn begin(self, bias: [i32; 8]) -> __m256i {
        cast(bias)
    }

    #[inline(always)]
    fn dot(self, sums: __m256i, inputs: [i32; 8], weights: [i32; 8]) -> __m256i {
        // SAFETY: `self` proves AVX2, and AVX-VNNI where it is used.
        unsafe {
            if VNNI {
                _mm256_dpbusd_avx_epi32(sums, cast(inputs), cast(weights))
            } else {
                _mm256_add_epi32(sums, _mm256_madd_epi16(cast(inputs), cast(weights)))
            }
        }
    }

    #[inline(always)]
    fn total(self, sums: __m256i) -> [i32; 8] {
        cast(sums)
    }

    #[inline(always)]
    fn factor(self, multipliers: [i32; 8], shifts: [i32; 8]) -> Factor {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let (zero, half) = (_mm256_setzero_si256(), _mm256_set1_epi64x(1 << 30));
            let bits = _mm256_sub_epi32(zero, cast(shifts));
            let even = _mm256_sllv_epi64(half, _mm256_blend_epi32::<0xaa>(bits, zero));
            let odd = _mm256_sllv_epi64(half, _mm256_srli_epi64::<32>(bits));
            Factor {
                multipliers: [cast(multipliers), _mm256_srli_epi64::<32>(cast(multipliers))],
                halves: [_mm256_add_epi64(half, even), _mm256_add_epi64(half, odd)],
                shifts: _mm256_sub_epi32(bits, _mm256_set1_epi32(1)),
            }
        }
    }

    #[inline(always)]
    fn scale(self, values: [i32; 8], factor: &Factor, signed: bool) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let mut parts = [cast(values), _mm256_shuffle_epi32::<0xf5>(cast(values))];
            for (n, part) in parts.iter_mut().enumerate() {
                // Rounding away from zero takes 2^31 off a negative product, which is the value's own sign bit.
                let sign = _mm256_and_si256(*part, _mm256_set1_epi64x(i64::from(signed) << 31));
                let product = _mm256_mul_epi32(*part, factor.multipliers[n]);
                *part = _mm256_add_epi64(product, _mm256_sub_epi64(factor.halves[n], sign));
            }
            let upper = _mm256_blend_epi32::<0xaa>(_mm256_shuffle_epi32::<0xf5>(parts[0]), parts[1]);
            cast(_mm256_srav_epi32(upper, factor.shifts))
        }
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [[i32; 8]; 4], Levels { zero, low, high }: Levels) -> [i32; 8] {
        // SAFETY: `self` proves AVX2.
        let bytes = unsafe {
            let zero = _mm256_set1_epi16(zero.into());
            let first = _mm256_adds_epi16(_mm256_packs_epi32(cast(a), cast(b)), zero);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(cast(c), cast(d)), zero);
            let bytes = _mm256_max_epi8(_mm256_packs_epi16(first, second), _mm256_set1_epi8(low));
            _mm256_min_epi8(bytes, _mm256_set1_epi8(high))
        };
        // Packing stays within each 128 bits.
        self.permute(cast(bytes), [0, 4, 1, 5, 2, 6, 3, 7])
    }
}
