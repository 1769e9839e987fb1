//! AVX-512, as every Xeon since Skylake and every Ryzen since Zen 4 has it.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::x86_64::*;

use half::f16;

use crate::Simd;
use crate::operations::{accesses, intrinsics, shared_moves};

/// Sixteen lanes, in 32 registers.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(pub(crate) ());

impl Avx512 {
    /// The set of half as many lanes, which this one includes.
    #[inline(always)]
    pub const fn narrower(self) -> crate::Avx2 {
        crate::Avx2(())
    }
}

#[inline(always)]
fn first(count: usize) -> __mmask16 {
    (1u32.wrapping_shl(count as u32) - 1) as __mmask16
}

// SAFETY: both types are 64 bytes of any value.
unsafe impl Simd for Avx512 {
    type Register = __m512i;
    type Lanes = [u32; 16];

    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        fn run<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the processor has the features.
        unsafe { run(code) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m512i {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm512_set1_epi32(word as i32) }
    }

    #[inline(always)]
    fn bits(self, mask: Self::Register) -> u32 {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm512_movepi32_mask(mask).into() }
    }

    shared_moves!("avx512f", __m512i, zmm_reg, "vmovdqu32 {x}, [{at}]", "vmovdqu32 [{at}], {x}");

    accesses! { self:
        load_first(from: *const u32, count: usize) -> __m512i = _mm512_maskz_loadu_epi32(first(count), from.cast());
        store_first(to: *mut u32, count: usize, x: __m512i) = _mm512_mask_storeu_epi32(to.cast(), first(count), x);
        load_blocks(from: *const u8, offsets: *const u32) -> __m512i = {
            let low = _mm512_castsi256_si512(self.narrower().load_blocks(from, offsets));
            _mm512_inserti64x4::<1>(low, self.narrower().load_blocks(from, offsets.add(2)))
        };
        load_i8(from: *const i8) -> __m512i = _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()));
        load_u8(from: *const u8) -> __m512i = _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast()));
        load_i16(from: *const i16) -> __m512i = _mm512_cvtepi16_epi32(_mm256_loadu_si256(from.cast()));
        load_f16(from: *const f16) -> __m512i = _mm512_castps_si512(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast())));
        store_i8(to: *mut i8, x: __m512i) = _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(x));
        store_u8(to: *mut u8, x: __m512i) = self.store_i8(to.cast(), x);
        store_i16(to: *mut i16, x: __m512i) = _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(x));
        store_f16(to: *mut f16, x: __m512i) = _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<0>(_mm512_castsi512_ps(x)));
    }

    intrinsics! {
        add_f32(a, b) = _mm512_add_ps(a, b);
        sub_f32(a, b) = _mm512_sub_ps(a, b);
        mul_f32(a, b) = _mm512_mul_ps(a, b);
        div_f32(a, b) = _mm512_div_ps(a, b);
        mul_add_f32(a, b, c) = _mm512_fmadd_ps(a, b, c);
        min_f32(a, b) = _mm512_min_ps(a, b);
        max_f32(a, b) = _mm512_max_ps(a, b);
        sqrt_f32(a) = _mm512_sqrt_ps(a);
        scale_f32(a, power) = _mm512_scalef_ps(a, power);
        floor_f32(a) = _mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(a);
        ceil_f32(a) = _mm512_roundscale_ps::<{ _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC }>(a);
        round_f32(a) = _mm512_roundscale_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(a);
        eq_f32(a, b) = _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b));
        lt_f32(a, b) = _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b));
        le_f32(a, b) = _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b));
        f32_to_i32(a) = _mm512_cvttps_epi32(a);
        i32_to_f32(a) = _mm512_cvtepi32_ps(a);
        add_i32(a, b) = _mm512_add_epi32(a, b);
        sub_i32(a, b) = _mm512_sub_epi32(a, b);
        mul_i32(a, b) = _mm512_mullo_epi32(a, b);
        min_i32(a, b) = _mm512_min_epi32(a, b);
        max_i32(a, b) = _mm512_max_epi32(a, b);
        min_u32(a, b) = _mm512_min_epu32(a, b);
        max_u32(a, b) = _mm512_max_epu32(a, b);
        eq_i32(a, b) = _mm512_movm_epi32(_mm512_cmpeq_epi32_mask(a, b));
        lt_i32(a, b) = _mm512_movm_epi32(_mm512_cmplt_epi32_mask(a, b));
        high_product_i32(a, b) = {
            let half = _mm512_set1_epi64(1 << 30);
            let even = _mm512_add_epi64(_mm512_mul_epi32(a, b), half);
            let odd = _mm512_add_epi64(_mm512_mul_epi32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b)), half);
            _mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64::<31>(even), _mm512_slli_epi64::<1>(odd))
        };
        dot_i16(a, b) = _mm512_madd_epi16(a, b);
        zip_low(a, b) = _mm512_permutex2var_epi32(a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
        zip_high(a, b) = _mm512_permutex2var_epi32(a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), b);
        shuffle_bytes(a, indices) = _mm512_shuffle_epi8(a, indices);
        shl_i32(a, count) = _mm512_sllv_epi32(a, count);
        shr_i32(a, count) = _mm512_srav_epi32(a, count);
        shr_u32(a, count) = _mm512_srlv_epi32(a, count);
        evens(a, b) = _mm512_permutex2var_epi32(a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
        odds(a, b) = _mm512_permutex2var_epi32(a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
        permute(a, indices) = _mm512_permutexvar_epi32(indices, a);
        and(a, b) = _mm512_and_si512(a, b);
        or(a, b) = _mm512_or_si512(a, b);
        xor(a, b) = _mm512_xor_si512(a, b);
        select(mask, yes, no) = _mm512_mask_blend_epi32(_mm512_movepi32_mask(mask), no, yes);
    }
}
