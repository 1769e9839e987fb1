//! AVX-512, with or without VNNI. Its own product of bytes saturates, so without VNNI the numbers are 16 bits wide.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::x86_64::*;

use super::bytes::bits_down;
use super::{Bytes, DotProduct, Narrowing, extends, sums_in_one_register};
use crate::operations::intrinsics;
use crate::{Avx512, F32, I32, Simd};

#[derive(Clone, Copy)]
pub(super) struct Vnni(pub(super) Avx512);

impl DotProduct for Vnni {
    extends!(Avx512, "avx512vnni,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt");
    sums_in_one_register!();

    const DEPTH: usize = 4;
    const UNSIGNED: bool = true;
    const SUMS: usize = 24;

    #[inline(always)]
    fn dot(self, sums: __m512i, inputs: __m512i, weights: __m512i) -> __m512i {
        // SAFETY: `self` proves VNNI.
        unsafe { _mm512_dpbusd_epi32(sums, inputs, weights) }
    }
}

impl DotProduct for Avx512 {
    extends!(Self);
    sums_in_one_register!();

    const DEPTH: usize = 2;
    const UNSIGNED: bool = true;
    const SUMS: usize = 24;

    #[inline(always)]
    fn dot(self, sums: __m512i, inputs: __m512i, weights: __m512i) -> __m512i {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm512_add_epi32(sums, _mm512_madd_epi16(inputs, weights)) }
    }
}

/// Both roundings together are `floor(value × factor + 1/2 ± 2^(shift − 1))`, with the value's sign. Floats give
/// exactly that in two multiply-adds that round down, where integers take twice the instructions.
///
/// A value that does not saturate is at most 2^24, so it is a float. `coarse` is a multiple of 2^-22, and so is the
/// distance from its product to any integer. The rest of the sum is within ±4, where all such multiples are floats,
/// so rounding it down passes none of them.
#[derive(Clone, Copy)]
pub struct Factor {
    coarse: __m512,
    fine: __m512,
    /// For positive values, and for negative ones.
    halves: [__m512; 2],
}

const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

impl Avx512 {
    /// Packing and unpacking stay within each 128 bits, so they need the words transposed.
    #[inline(always)]
    fn transpose_words(self, words: __m512i) -> __m512i {
        self.pick(words, self.build(|n| (n % 4 * 4 + n / 4) as u32))
    }
}

impl Bytes for Avx512 {
    type Factor = Factor;

    #[inline(always)]
    fn factor(self, multipliers: __m512i, shifts: __m512i) -> Option<Factor> {
        let multipliers = I32(multipliers, self);
        let bits = bits_down(multipliers, I32(shifts, self), 15)?;
        // With a factor below 2^-16, a value that is no float might not saturate.
        if self.any(((multipliers >> bits).lt(1 << 15) & (multipliers.eq(0) ^ -1)).0) {
            return None;
        }
        let spare = I32::splat(self, 23) - bits;
        let fine = (multipliers << spare) >> spare;
        let nudge = F32::from_bits((I32::splat(self, 126) - bits) << 23);
        let (unit, half) = (nudge * (1.0 / (1 << 30) as f32), F32::splat(self, 0.5));
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let coarse = _mm512_cvtepu32_ps((multipliers - fine).0);
            Some(Factor {
                coarse: _mm512_mul_ps(coarse, _mm512_castsi512_ps(unit.0)),
                fine: _mm512_castsi512_ps((fine.to_f32() * unit).0),
                halves: [_mm512_castsi512_ps((half + nudge).0), _mm512_castsi512_ps((half - nudge).0)],
            })
        }
    }

    #[inline(always)]
    fn scale(self, values: __m512i, factor: &Factor, signed: bool) -> __m512i {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let [mut half, negative] = factor.halves;
            if signed {
                half = _mm512_mask_blend_ps(_mm512_movepi32_mask(values), half, negative);
            }
            let values = _mm512_cvtepi32_ps(values);
            let rest = _mm512_fmadd_round_ps::<DOWN>(values, factor.fine, half);
            _mm512_cvt_roundps_epi32::<DOWN>(_mm512_fmadd_round_ps::<DOWN>(values, factor.coarse, rest))
        }
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [__m512i; 4], narrowing: Narrowing, signed: bool) -> __m512i {
        // SAFETY: `self` proves the instruction set.
        self.transpose_words(unsafe {
            let offset = _mm512_set1_epi16(if signed { narrowing.offset } else { 0 });
            let first = _mm512_adds_epi16(_mm512_packs_epi32(a, b), offset);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(c, d), offset);
            let bytes =
                _mm512_min_epu8(_mm512_packus_epi16(first, second), _mm512_set1_epi8(narrowing.span as i8));
            _mm512_add_epi8(bytes, _mm512_set1_epi8(narrowing.low as i8))
        })
    }

    #[inline(always)]
    fn interleave(self, [a, b, c, d]: [__m512i; 4]) -> [__m512i; 4] {
        let (a, b) = (self.transpose_words(a), self.transpose_words(b));
        let (c, d) = (self.transpose_words(c), self.transpose_words(d));
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let low = (_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d));
            let high = (_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d));
            [
                _mm512_unpacklo_epi16(low.0, low.1),
                _mm512_unpackhi_epi16(low.0, low.1),
                _mm512_unpacklo_epi16(high.0, high.1),
                _mm512_unpackhi_epi16(high.0, high.1),
            ]
        }
    }

    #[inline(always)]
    fn extend(self, bytes: __m512i) -> [__m512i; 2] {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let (low, high) = (_mm512_castsi512_si256(bytes), _mm512_extracti64x4_epi64::<1>(bytes));
            [_mm512_cvtepu8_epi16(low), _mm512_cvtepu8_epi16(high)]
        }
    }

    #[inline(always)]
    fn widen(self, bytes: __m512i) -> [__m512i; 2] {
        let first = self.build(|n| n as u32 % 4 * 0x0404_0404 + 0x0101_0000);
        let second = self.add_i32(first, self.splat(0x0202_0202));
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let (first, second) = (_mm512_shuffle_epi8(bytes, first), _mm512_shuffle_epi8(bytes, second));
            [_mm512_srai_epi16::<8>(first), _mm512_srai_epi16::<8>(second)]
        }
    }

    intrinsics! {
        max_bytes(a, b) = _mm512_max_epu8(a, b);
        pick(words, order) = _mm512_permutexvar_epi32(order, words);
    }

    /// The table is 128 halfwords, of which one permutation reaches 64.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: __m512i) -> __m512i {
        // SAFETY: `self` proves the instruction set, and the table has four registers.
        unsafe {
            let [a, b, c, d] = table.as_ptr().cast::<[__m512i; 4]>().read_unaligned();
            let mut halves = [bytes, _mm512_srli_epi16::<8>(bytes)];
            for half in &mut halves {
                let (at, is_upper) =
                    (_mm512_srli_epi16::<1>(*half), _mm512_test_epi16_mask(*half, _mm512_set1_epi16(128)));
                let pairs = _mm512_mask_blend_epi16(
                    is_upper,
                    _mm512_permutex2var_epi16(a, at, b),
                    _mm512_permutex2var_epi16(c, at, d),
                );
                *half = _mm512_srlv_epi16(
                    pairs,
                    _mm512_and_si512(_mm512_slli_epi16::<3>(*half), _mm512_set1_epi16(8)),
                );
            }
            _mm512_mask_blend_epi8(0xaaaa_aaaa_aaaa_aaaa, halves[0], _mm512_slli_epi16::<8>(halves[1]))
        }
    }

    #[inline(always)]
    fn transpose_blocks(self, [a, b, c, d]: [__m512i; 4]) -> [__m512i; 4] {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let low = (_mm512_shuffle_i32x4::<0x44>(a, b), _mm512_shuffle_i32x4::<0x44>(c, d));
            let high = (_mm512_shuffle_i32x4::<0xee>(a, b), _mm512_shuffle_i32x4::<0xee>(c, d));
            [
                _mm512_shuffle_i32x4::<0x88>(low.0, low.1),
                _mm512_shuffle_i32x4::<0xdd>(low.0, low.1),
                _mm512_shuffle_i32x4::<0x88>(high.0, high.1),
                _mm512_shuffle_i32x4::<0xdd>(high.0, high.1),
            ]
        }
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> __m512i {
        // SAFETY: `self` proves the instruction set, and only the slice's bytes are read.
        unsafe {
            match from.len() {
                64.. => _mm512_loadu_si512(from.as_ptr().cast()),
                len => _mm512_maskz_loadu_epi8((1 << len) - 1, from.as_ptr().cast()),
            }
        }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, to: *mut u8, bytes: __m512i, first: usize, len: usize) {
        // SAFETY: `self` proves the instruction set, and the mask leaves only what the caller promises.
        unsafe {
            _mm512_mask_storeu_epi8(to.wrapping_sub(first).cast(), _bzhi_u64(!0, len as u32) << first, bytes)
        }
    }
}
