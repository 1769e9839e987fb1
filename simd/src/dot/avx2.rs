//! AVX2, with or without AVX-VNNI. Its own product of bytes saturates, so without VNNI the numbers are 16 bits wide.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::x86_64::*;

use super::bytes::bits_down;
use super::{Bytes, DotProduct, Narrowing, extends, sums_in_one_register};
use crate::operations::intrinsics;
use crate::{Avx2, I32, Simd};

#[derive(Clone, Copy)]
pub(super) struct Vnni(pub(super) Avx2);

impl DotProduct for Vnni {
    extends!(Avx2, "avxvnni,avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt");
    sums_in_one_register!();

    const DEPTH: usize = 4;
    const UNSIGNED: bool = true;
    const SUMS: usize = 12;

    #[inline(always)]
    fn dot(self, sums: __m256i, inputs: __m256i, weights: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX-VNNI.
        unsafe { _mm256_dpbusd_avx_epi32(sums, inputs, weights) }
    }
}

impl DotProduct for Avx2 {
    extends!(Self);
    sums_in_one_register!();

    const DEPTH: usize = 2;
    const UNSIGNED: bool = true;
    const SUMS: usize = 8;

    #[inline(always)]
    fn dot(self, sums: __m256i, inputs: __m256i, weights: __m256i) -> __m256i {
        // SAFETY: `self` proves the instruction set.
        unsafe { _mm256_add_epi32(sums, _mm256_madd_epi16(inputs, weights)) }
    }
}

/// The even and the odd lanes are multiplied apart, in 64 bits.
#[derive(Clone, Copy)]
pub struct Factor {
    multipliers: [__m256i; 2],
    /// The halves that both roundings add.
    halves: [__m256i; 2],
    /// What is left to shift in a product's upper word.
    bits: __m256i,
}

impl Bytes for Avx2 {
    type Factor = Factor;

    #[inline(always)]
    fn factor(self, multipliers: __m256i, shifts: __m256i) -> Option<Factor> {
        let bits = bits_down(I32(multipliers, self), I32(shifts, self), 31)?;
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let half = _mm256_set1_epi64x(1 << 30);
            let even = _mm256_sllv_epi64(half, _mm256_blend_epi32::<0xaa>(bits.0, self.splat(0)));
            let odd = _mm256_sllv_epi64(half, _mm256_srli_epi64::<32>(bits.0));
            Some(Factor {
                multipliers: [multipliers, _mm256_srli_epi64::<32>(multipliers)],
                halves: [_mm256_add_epi64(half, even), _mm256_add_epi64(half, odd)],
                bits: (bits - 1).0,
            })
        }
    }

    #[inline(always)]
    fn scale(self, values: __m256i, factor: &Factor, signed: bool) -> __m256i {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let mut parts = [values, _mm256_shuffle_epi32::<0xf5>(values)];
            for (n, part) in parts.iter_mut().enumerate() {
                // Rounding away from zero takes 2^31 off a negative product, which is the value's own sign bit.
                let sign = _mm256_and_si256(*part, _mm256_set1_epi64x(i64::from(signed) << 31));
                let product = _mm256_mul_epi32(*part, factor.multipliers[n]);
                *part = _mm256_add_epi64(product, _mm256_sub_epi64(factor.halves[n], sign));
            }
            let upper = _mm256_blend_epi32::<0xaa>(_mm256_shuffle_epi32::<0xf5>(parts[0]), parts[1]);
            _mm256_srav_epi32(upper, factor.bits)
        }
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [__m256i; 4], narrowing: Narrowing, signed: bool) -> __m256i {
        // SAFETY: `self` proves the instruction set.
        let bytes = unsafe {
            let offset = _mm256_set1_epi16(if signed { narrowing.offset } else { 0 });
            let first = _mm256_adds_epi16(_mm256_packs_epi32(a, b), offset);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(c, d), offset);
            let bytes =
                _mm256_min_epu8(_mm256_packus_epi16(first, second), _mm256_set1_epi8(narrowing.span as i8));
            _mm256_add_epi8(bytes, _mm256_set1_epi8(narrowing.low as i8))
        };
        // Packing stays within each 128 bits.
        self.pick(bytes, self.build(|n| (n % 2 * 4 + n / 2) as u32))
    }

    #[inline(always)]
    fn interleave(self, [a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
        let order = self.build(|n| (n % 4 * 2 + n / 4) as u32);
        let (a, b, c, d) =
            (self.pick(a, order), self.pick(b, order), self.pick(c, order), self.pick(d, order));
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let low = (_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d));
            let high = (_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d));
            [
                _mm256_unpacklo_epi16(low.0, low.1),
                _mm256_unpackhi_epi16(low.0, low.1),
                _mm256_unpacklo_epi16(high.0, high.1),
                _mm256_unpackhi_epi16(high.0, high.1),
            ]
        }
    }

    #[inline(always)]
    fn extend(self, bytes: __m256i) -> [__m256i; 2] {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
            [_mm256_cvtepu8_epi16(low), _mm256_cvtepu8_epi16(high)]
        }
    }

    #[inline(always)]
    fn widen(self, bytes: __m256i) -> [__m256i; 2] {
        let first = self.build(|n| n as u32 % 4 * 0x0404_0404 + 0x0101_0000);
        let second = self.add_i32(first, self.splat(0x0202_0202));
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let (first, second) = (_mm256_shuffle_epi8(bytes, first), _mm256_shuffle_epi8(bytes, second));
            [_mm256_srai_epi16::<8>(first), _mm256_srai_epi16::<8>(second)]
        }
    }

    intrinsics! {
        max_bytes(a, b) = _mm256_max_epu8(a, b);
        pick(words, order) = _mm256_permutevar8x32_epi32(words, order);
    }

    /// In each half of the table, an entry is the exclusive or of the changes from row to row, up to its own. A shuffle
    /// gives 0 for the rows after that, where the index has gone below 0.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: __m256i) -> __m256i {
        let mut entries = self.splat(0);
        for half in 0..2 {
            let (mut at, mut before) = (self.xor(bytes, self.splat_byte(half << 7)), self.splat(0));
            for row in 0..8 {
                // SAFETY: `self` proves the instruction set, and the table has 16 rows of 16.
                unsafe {
                    let row = _mm256_broadcastsi128_si256(_mm_loadu_si128(
                        table.as_ptr().cast::<__m128i>().add(usize::from(half) * 8 + row),
                    ));
                    entries = self.xor(entries, _mm256_shuffle_epi8(self.xor(row, before), at));
                    (at, before) = (_mm256_subs_epi8(at, _mm256_set1_epi8(16)), row);
                }
            }
        }
        entries
    }

    #[inline(always)]
    fn transpose_blocks(self, [a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            [
                _mm256_permute2x128_si256::<0x20>(a, b),
                _mm256_permute2x128_si256::<0x31>(a, b),
                _mm256_permute2x128_si256::<0x20>(c, d),
                _mm256_permute2x128_si256::<0x31>(c, d),
            ]
        }
    }
}
