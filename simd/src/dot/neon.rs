//! NEON, with `sdot` as on a Raspberry Pi 5, or without it as on a Pi 3 or 4.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute;

use super::bytes::bits_down;
use super::{Bytes, DotProduct, Narrowing, extends, sums_in_one_register};
use crate::operations::intrinsics;
use crate::{I32, Neon, Simd};

#[derive(Clone, Copy)]
pub(super) struct Sdot(pub(super) Neon);

/// With every lane of the inputs if `LANE` is 4. Stable Rust has no intrinsic for it.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const LANE: usize>(mut sums: int32x4_t, inputs: int32x4_t, weights: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            ".if {lane} == 4",
            "sdot {sums:v}.4s, {weights:v}.16b, {inputs:v}.16b",
            ".else",
            "sdot {sums:v}.4s, {weights:v}.16b, {inputs:v}.4b[{lane}]",
            ".endif",
            sums = inout(vreg) sums, weights = in(vreg) weights, inputs = in(vreg) inputs, lane = const LANE,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

impl DotProduct for Sdot {
    extends!(Neon, "neon,dotprod");
    sums_in_one_register!();

    const DEPTH: usize = 4;
    const UNSIGNED: bool = false;
    const SUMS: usize = 16;
    const BY_LANE: bool = true;

    #[inline(always)]
    fn dot(self, sums: int32x4_t, inputs: int32x4_t, weights: int32x4_t) -> int32x4_t {
        // SAFETY: `self` proves `sdot`.
        unsafe { sdot::<4>(sums, inputs, weights) }
    }

    #[inline(always)]
    fn dot_lane<const N: usize>(self, sums: int32x4_t, inputs: int32x4_t, weights: int32x4_t) -> int32x4_t {
        // SAFETY: `self` proves `sdot`.
        unsafe { sdot::<N>(sums, inputs, weights) }
    }
}

impl DotProduct for Neon {
    extends!(Self);
    /// Each lane's sum is kept in two neighbouring parts.
    type Sums = [int32x4_t; 2];

    const DEPTH: usize = 4;
    const UNSIGNED: bool = false;
    const SUMS: usize = 8;

    #[inline(always)]
    fn begin(self, values: int32x4_t) -> [int32x4_t; 2] {
        // SAFETY: `self` proves the instruction set.
        unsafe { [vzip1q_s32(values, self.splat(0)), vzip2q_s32(values, self.splat(0))] }
    }

    #[inline(always)]
    fn dot(self, [first, second]: [int32x4_t; 2], inputs: int32x4_t, weights: int32x4_t) -> [int32x4_t; 2] {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let (x, w) = (vreinterpretq_s8_s32(inputs), vreinterpretq_s8_s32(weights));
            let low = vmull_s8(vget_low_s8(x), vget_low_s8(w));
            [vpadalq_s16(first, low), vpadalq_s16(second, vmull_high_s8(x, w))]
        }
    }

    #[inline(always)]
    fn total(self, [first, second]: [int32x4_t; 2]) -> int32x4_t {
        // SAFETY: `self` proves the instruction set.
        unsafe { vpaddq_s32(first, second) }
    }
}

impl Bytes for Neon {
    /// The multipliers and the shifts.
    type Factor = [int32x4_t; 2];

    #[inline(always)]
    fn factor(self, multipliers: int32x4_t, shifts: int32x4_t) -> Option<[int32x4_t; 2]> {
        let bits = bits_down(I32(multipliers, self), I32(shifts, self), 31)?;
        Some([multipliers, self.sub_i32(self.splat(0), bits.0)])
    }

    #[inline(always)]
    fn scale(self, values: int32x4_t, &[multipliers, shifts]: &[int32x4_t; 2], signed: bool) -> int32x4_t {
        let product = self.high_product_i32(values, multipliers);
        // SAFETY: `self` proves the instruction set.
        unsafe {
            // The shift rounds halves up, so a negative product goes down by 1 first. It is never `i32::MIN`.
            vrshlq_s32(if signed { vsraq_n_s32::<31>(product, product) } else { product }, shifts)
        }
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [int32x4_t; 4], narrowing: Narrowing, signed: bool) -> int32x4_t {
        // SAFETY: `self` proves the instruction set.
        unsafe {
            let offset = vdupq_n_s16(if signed { narrowing.offset } else { 0 });
            let first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), offset);
            let second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c), d), offset);
            let bytes = vminq_u8(vqmovun_high_s16(vqmovun_s16(first), second), vdupq_n_u8(narrowing.span));
            vreinterpretq_s32_u8(vaddq_u8(bytes, vdupq_n_u8(narrowing.low)))
        }
    }

    #[inline(always)]
    fn interleave(self, rows: [int32x4_t; 4]) -> [int32x4_t; 4] {
        // SAFETY: `self` proves the instruction set, and its registers differ only in how their bits are read.
        unsafe {
            let [a, b, c, d] = transmute::<[int32x4_t; 4], [int8x16_t; 4]>(rows);
            let (even, odd) = (vzipq_s8(a, c), vzipq_s8(b, d));
            transmute::<[int8x16x2_t; 2], [int32x4_t; 4]>([vzipq_s8(even.0, odd.0), vzipq_s8(even.1, odd.1)])
        }
    }

    intrinsics! {
        max_bytes(a, b) = vmaxq_u8(a, b);
        pick(words, order) = {
            let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), order, 0x0404_0404);
            vqtbl1q_u8(words, vreinterpretq_u8_u32(bytes))
        };
    }

    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: int32x4_t) -> int32x4_t {
        // SAFETY: `self` proves the instruction set, and the table has four quarters of 64.
        unsafe {
            let mut at = vreinterpretq_u8_s32(bytes);
            let mut entries = vqtbl4q_u8(vld1q_u8_x4(table.as_ptr()), at);
            for quarter in 1..4 {
                at = vsubq_u8(at, vdupq_n_u8(64));
                entries = vqtbx4q_u8(entries, vld1q_u8_x4(table.as_ptr().add(64 * quarter)), at);
            }
            vreinterpretq_s32_u8(entries)
        }
    }

    #[inline(always)]
    fn transpose_blocks(self, rows: [int32x4_t; 4]) -> [int32x4_t; 4] {
        rows
    }
}
