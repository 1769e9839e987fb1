//! NEON, which every 64-bit ARM system has.
#![allow(unsafe_code, reason = "uses the instructions that were detected")]

use core::arch::aarch64::*;
use core::arch::asm;

use half::f16;

use crate::Simd;
use crate::operations::{accesses, intrinsics, shared_moves};

/// Four lanes, in 32 registers.
#[derive(Clone, Copy, Debug)]
pub struct Neon(pub(crate) ());

// SAFETY: both types are 16 bytes of any value.
unsafe impl Simd for Neon {
    type Register = int32x4_t;
    type Lanes = [u32; 4];

    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "neon")]
        fn run<R>(code: impl FnOnce() -> R) -> R {
            code()
        }
        // SAFETY: `self` proves that the processor has the feature.
        unsafe { run(code) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> int32x4_t {
        // SAFETY: `self` proves the instruction set.
        unsafe { vdupq_n_s32(word as i32) }
    }

    #[inline(always)]
    fn any(self, mask: Self::Register) -> bool {
        // SAFETY: `self` proves the instruction set.
        unsafe { vminvq_s32(mask) != 0 }
    }

    #[inline(always)]
    fn bits(self, mask: Self::Register) -> u32 {
        // SAFETY: `self` proves the instruction set.
        unsafe { vaddvq_s32(self.and(mask, self.build(|lane| 1 << lane))) as u32 }
    }

    shared_moves!("neon", int32x4_t, vreg, "ld1 {{{x:v}.4s}}, [{at}]", "st1 {{{x:v}.4s}}, [{at}]");

    accesses! { self:
        load_blocks(from: *const u8, offsets: *const u32) -> int32x4_t =
            vreinterpretq_s32_u8(vld1q_u8(from.add(*offsets as usize)));
        load_i8(from: *const i8) -> int32x4_t =
            vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(from.cast::<u32>().read_unaligned().into()))));
        load_u8(from: *const u8) -> int32x4_t = {
            let bytes = vcreate_u8(from.cast::<u32>().read_unaligned().into());
            vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        };
        load_i16(from: *const i16) -> int32x4_t = vmovl_s16(from.cast::<int16x4_t>().read_unaligned());
        // Stable Rust has no intrinsics for `f16`.
        load_f16(from: *const f16) -> int32x4_t = {
            let halves = from.cast::<int16x4_t>().read_unaligned();
            let floats;
            asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack));
            floats
        };
        store_f16(to: *mut f16, x: int32x4_t) = {
            let halves: int16x4_t;
            asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) halves, in(vreg) x, options(pure, nomem, nostack));
            to.cast::<int16x4_t>().write_unaligned(halves);
        };
        store_i8(to: *mut i8, x: int32x4_t) = {
            let bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vmovn_s32(x)));
            to.cast::<i32>().write_unaligned(vget_lane_s32::<0>(vreinterpret_s32_s8(bytes)));
        };
        store_u8(to: *mut u8, x: int32x4_t) = self.store_i8(to.cast(), x);
        store_i16(to: *mut i16, x: int32x4_t) = to.cast::<int16x4_t>().write_unaligned(vmovn_s32(x));
    }

    intrinsics! {
        add_f32(a, b) = vaddq_f32(a, b);
        sub_f32(a, b) = vsubq_f32(a, b);
        mul_f32(a, b) = vmulq_f32(a, b);
        div_f32(a, b) = vdivq_f32(a, b);
        mul_add_f32(a, b, c) = vfmaq_f32(c, a, b);
        min_f32(a, b) = vminq_f32(a, b);
        max_f32(a, b) = vmaxq_f32(a, b);
        sqrt_f32(a) = vsqrtq_f32(a);
        floor_f32(a) = vrndmq_f32(a);
        ceil_f32(a) = vrndpq_f32(a);
        round_f32(a) = vrndnq_f32(a);
        eq_f32(a, b) = vceqq_f32(a, b);
        lt_f32(a, b) = vcltq_f32(a, b);
        le_f32(a, b) = vcleq_f32(a, b);
        f32_to_i32(a) = vcvtq_s32_f32(a);
        i32_to_f32(a) = vcvtq_f32_s32(a);
        add_i32(a, b) = vaddq_s32(a, b);
        sub_i32(a, b) = vsubq_s32(a, b);
        mul_i32(a, b) = vmulq_s32(a, b);
        min_i32(a, b) = vminq_s32(a, b);
        max_i32(a, b) = vmaxq_s32(a, b);
        min_u32(a, b) = vminq_u32(a, b);
        max_u32(a, b) = vmaxq_u32(a, b);
        eq_i32(a, b) = vceqq_s32(a, b);
        lt_i32(a, b) = vcltq_s32(a, b);
        high_product_i32(a, b) = vqrdmulhq_s32(a, b);
        dot_i16(a, b) = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
        zip_low(a, b) = vzip1q_s32(a, b);
        zip_high(a, b) = vzip2q_s32(a, b);
        shuffle_bytes(a, indices) = vqtbl1q_u8(a, indices);
        shl_i32(a, count) = vshlq_s32(a, count);
        shr_i32(a, count) = vshlq_s32(a, vnegq_s32(count));
        shr_u32(a, count) = vshlq_u32(a, vnegq_s32(count));
        evens(a, b) = vuzp1q_s32(a, b);
        odds(a, b) = vuzp2q_s32(a, b);
        permute(a, indices) = vqtbl1q_u8(a, vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x0302_0100), indices, 0x0404_0404)));
        and(a, b) = vandq_s32(a, b);
        or(a, b) = vorrq_s32(a, b);
        xor(a, b) = veorq_s32(a, b);
        select(mask, yes, no) = vbslq_s32(mask, yes, no);
    }
}
