//! NEON, with `sdot` as on a Raspberry Pi 5, or without it as on a Pi 3 or 4.
#![allow(unsafe_code, reason = "uses the instructions that it has detected")]

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute;
use std::arch::is_aarch64_feature_detected;

use super::isa::{Isa, Lanes, Levels, MAX_LANES};

#[derive(Clone, Copy)]
pub(super) struct Neon<const SDOT: bool>(());

#[inline(always)]
fn register(lanes: [i32; 4]) -> int32x4_t {
    // SAFETY: both are 16 bytes of any value.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn lanes(register: int32x4_t) -> [i32; 4] {
    // SAFETY: both are 16 bytes of any value.
    unsafe { transmute(register) }
}

/// Stable Rust has no intrinsic for it.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

impl<const SDOT: bool> Isa for Neon<SDOT> {
    type Vector = [i32; 4];
    /// `sdot` uses only the first. Without it, each lane's sum is kept in two neighbouring parts.
    type Sums = [int32x4_t; 2];
    /// The multipliers and the shifts.
    type Factor = [int32x4_t; 2];

    const DEPTH: usize = 4;
    const LIFT: i32 = 0;
    const ROOMY: bool = SDOT;

    fn detect() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!SDOT || is_aarch64_feature_detected!("dotprod")))
            .then_some(Self(()))
    }

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon")]
        fn plain<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        #[target_feature(enable = "neon,dotprod")]
        fn with_sdot<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { if SDOT { with_sdot(code) } else { plain(code) } }
    }

    #[inline(always)]
    fn splat(self, word: i32) -> [i32; 4] {
        // SAFETY: `self` proves NEON.
        lanes(unsafe { vdupq_n_s32(word) })
    }

    #[inline(always)]
    fn join(self, [first, ..]: [[i32; 4]; 4]) -> [i32; 4] {
        first
    }

    #[inline(always)]
    fn widen(self, bytes: [i8; MAX_LANES]) -> [i32; 4] {
        let [first, _]: [u64; 2] = bytemuck::cast(bytes);
        // SAFETY: `self` proves NEON.
        lanes(unsafe { vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(first)))) })
    }

    #[inline(always)]
    fn permute(self, vector: [i32; 4], order: [i32; 4]) -> [i32; 4] {
        let bytes = register(order.each(|lane| (lane & 3) * 0x0404_0404 + 0x0302_0100));
        // SAFETY: `self` proves NEON.
        lanes(unsafe {
            let table = vreinterpretq_s8_s32(register(vector));
            vreinterpretq_s32_s8(vqtbl1q_s8(table, vreinterpretq_u8_s32(bytes)))
        })
    }

    #[inline(always)]
    fn begin(self, bias: [i32; 4]) -> [int32x4_t; 2] {
        let (bias, zero) = (register(bias), register([0; 4]));
        // SAFETY: `self` proves NEON.
        if SDOT { [bias, zero] } else { unsafe { [vzip1q_s32(bias, zero), vzip2q_s32(bias, zero)] } }
    }

    #[inline(always)]
    fn dot(self, [first, second]: [int32x4_t; 2], inputs: [i32; 4], weights: [i32; 4]) -> [int32x4_t; 2] {
        // SAFETY: `self` proves NEON, and `sdot` where it is used.
        unsafe {
            let (x, w) = (vreinterpretq_s8_s32(register(inputs)), vreinterpretq_s8_s32(register(weights)));
            if SDOT {
                [sdot(first, x, w), second]
            } else {
                let low = vmull_s8(vget_low_s8(x), vget_low_s8(w));
                [vpadalq_s16(first, low), vpadalq_s16(second, vmull_high_s8(x, w))]
            }
        }
    }

    #[inline(always)]
    fn total(self, [first, second]: [int32x4_t; 2]) -> [i32; 4] {
        // SAFETY: `self` proves NEON.
        lanes(if SDOT { first } else { unsafe { vpaddq_s32(first, second) } })
    }

    #[inline(always)]
    fn factor(self, multipliers: [i32; 4], shifts: [i32; 4]) -> [int32x4_t; 2] {
        [register(multipliers), register(shifts)]
    }

    #[inline(always)]
    fn scale(self, values: [i32; 4], &[multipliers, shifts]: &[int32x4_t; 2], signed: bool) -> [i32; 4] {
        // SAFETY: `self` proves NEON.
        lanes(unsafe {
            let product = vqrdmulhq_s32(register(values), multipliers);
            // The shift rounds halves up, so a negative product goes down by 1 first. It is never `i32::MIN`.
            vrshlq_s32(if signed { vsraq_n_s32::<31>(product, product) } else { product }, shifts)
        })
    }

    #[inline(always)]
    fn narrow(self, [a, b, c, d]: [[i32; 4]; 4], Levels { zero, low, high }: Levels) -> [i32; 4] {
        // SAFETY: `self` proves NEON.
        lanes(unsafe {
            let zero = vdupq_n_s16(zero.into());
            let first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(register(a)), register(b)), zero);
            let second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(register(c)), register(d)), zero);
            let bytes = vmaxq_s8(vqmovn_high_s16(vqmovn_s16(first), second), vdupq_n_s8(low));
            vreinterpretq_s32_s8(vminq_s8(bytes, vdupq_n_s8(high)))
        })
    }
}
