//! AVX2, with fused multiply-add and the conversions of `f16`.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::x86_64::*;

use half::f16;

use crate::Simd;
use crate::operations::{accesses, intrinsics, shared_moves};

/// Eight lanes, in 16 registers.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(pub(crate) ());

impl Avx2 {
    #[inline(always)]
    fn first(self, count: usize) -> __m256i {
        self.lt_i32(self.build(|lane| lane as u32), self.splat(count as u32))
    }

    /// The low half of each lane.
    #[inline(always)]
    fn halves(self, x: __m256i) -> __m128i {
        let low = self.and(x, self.splat(0xffff));
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low)) }
    }
}

// SAFETY: both types are 32 bytes of any value.
unsafe impl Simd for Avx2 {
    type Register = __m256i;
    type Lanes = [u32; 8];

    const REGISTERS: usize = 16;

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        fn run<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the processor has the features.
        unsafe { run(code) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m256i {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm256_set1_epi32(word as i32) }
    }

    #[inline(always)]
    fn bits(self, mask: Self::Register) -> u32 {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(mask)) as u32 }
    }

    shared_moves!("avx", __m256i, ymm_reg, "vmovdqu {x}, [{at}]", "vmovdqu [{at}], {x}");

    accesses! { self:
        load_first(from: *const u32, count: usize) -> __m256i = _mm256_maskload_epi32(from.cast(), self.first(count));
        // A masked store takes AMD's processors dozens of cycles.
        store_first(to: *mut u32, count: usize, x: __m256i) = if count == 8 {
            _mm256_storeu_si256(to.cast(), x);
        } else {
            let (mut to, mut rest) = (to, _mm256_castsi256_si128(x));
            if count & 4 != 0 {
                _mm_storeu_si128(to.cast(), rest);
                (to, rest) = (to.add(4), _mm256_extracti128_si256::<1>(x));
            }
            if count & 2 != 0 {
                _mm_storeu_si64(to.cast(), rest);
                (to, rest) = (to.add(2), _mm_srli_si128::<8>(rest));
            }
            if count & 1 != 0 {
                _mm_storeu_si32(to.cast(), rest);
            }
        };
        load_blocks(from: *const u8, offsets: *const u32) -> __m256i =
            _mm256_loadu2_m128i(from.add(*offsets.add(1) as usize).cast(), from.add(*offsets as usize).cast());
        load_i8(from: *const i8) -> __m256i = _mm256_cvtepi8_epi32(_mm_loadu_si64(from.cast()));
        load_u8(from: *const u8) -> __m256i = _mm256_cvtepu8_epi32(_mm_loadu_si64(from));
        load_i16(from: *const i16) -> __m256i = _mm256_cvtepi16_epi32(_mm_loadu_si128(from.cast()));
        load_f16(from: *const f16) -> __m256i = _mm256_castps_si256(_mm256_cvtph_ps(_mm_loadu_si128(from.cast())));
        store_i8(to: *mut i8, x: __m256i) = self.store_u8(to.cast(), x);
        store_u8(to: *mut u8, x: __m256i) = {
            let low_bytes = _mm256_shuffle_epi8(x, self.splat(0x0c08_0400));
            let together = _mm256_permutevar8x32_epi32(low_bytes, _mm256_set1_epi64x(4 << 32));
            _mm_storeu_si64(to, _mm256_castsi256_si128(together));
        };
        store_i16(to: *mut i16, x: __m256i) = _mm_storeu_si128(to.cast(), self.halves(x));
        store_f16(to: *mut f16, x: __m256i) = _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<0>(_mm256_castsi256_ps(x)));
    }

    intrinsics! {
        add_f32(a, b) = _mm256_add_ps(a, b);
        sub_f32(a, b) = _mm256_sub_ps(a, b);
        mul_f32(a, b) = _mm256_mul_ps(a, b);
        div_f32(a, b) = _mm256_div_ps(a, b);
        mul_add_f32(a, b, c) = _mm256_fmadd_ps(a, b, c);
        min_f32(a, b) = _mm256_min_ps(a, b);
        max_f32(a, b) = _mm256_max_ps(a, b);
        sqrt_f32(a) = _mm256_sqrt_ps(a);
        floor_f32(a) = _mm256_floor_ps(a);
        ceil_f32(a) = _mm256_ceil_ps(a);
        round_f32(a) = _mm256_round_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(a);
        eq_f32(a, b) = _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        lt_f32(a, b) = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        le_f32(a, b) = _mm256_cmp_ps::<_CMP_LE_OQ>(a, b);
        f32_to_i32(a) = _mm256_cvttps_epi32(a);
        i32_to_f32(a) = _mm256_cvtepi32_ps(a);
        add_i32(a, b) = _mm256_add_epi32(a, b);
        sub_i32(a, b) = _mm256_sub_epi32(a, b);
        mul_i32(a, b) = _mm256_mullo_epi32(a, b);
        min_i32(a, b) = _mm256_min_epi32(a, b);
        max_i32(a, b) = _mm256_max_epi32(a, b);
        min_u32(a, b) = _mm256_min_epu32(a, b);
        max_u32(a, b) = _mm256_max_epu32(a, b);
        eq_i32(a, b) = _mm256_cmpeq_epi32(a, b);
        lt_i32(a, b) = _mm256_cmpgt_epi32(b, a);
        high_product_i32(a, b) = {
            let half = _mm256_set1_epi64x(1 << 30);
            let even = _mm256_add_epi64(_mm256_mul_epi32(a, b), half);
            let odd = _mm256_add_epi64(_mm256_mul_epi32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b)), half);
            _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<31>(even), _mm256_slli_epi64::<1>(odd))
        };
        dot_i16(a, b) = _mm256_madd_epi16(a, b);
        zip_low(a, b) = _mm256_permute2x128_si256::<0x20>(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
        zip_high(a, b) = _mm256_permute2x128_si256::<0x31>(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
        shuffle_bytes(a, indices) = _mm256_shuffle_epi8(a, indices);
        shl_i32(a, count) = _mm256_sllv_epi32(a, count);
        shr_i32(a, count) = _mm256_srav_epi32(a, count);
        shr_u32(a, count) = _mm256_srlv_epi32(a, count);
        evens(a, b) = _mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(_mm256_shuffle_ps::<0x88>(a, b)));
        odds(a, b) = _mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(_mm256_shuffle_ps::<0xdd>(a, b)));
        permute(a, indices) = _mm256_permutevar8x32_epi32(a, indices);
        and(a, b) = _mm256_and_si256(a, b);
        or(a, b) = _mm256_or_si256(a, b);
        xor(a, b) = _mm256_xor_si256(a, b);
        select(mask, yes, no) = _mm256_blendv_ps(no, yes, mask);
    }
}
