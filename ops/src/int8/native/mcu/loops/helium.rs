//! The loops for Helium, the vector unit of the Cortex-M55 and M85. Each has the contract of its method of `Loops`.
#![allow(clippy::missing_safety_doc, reason = "the module says where the contracts are")]

use core::arch::naked_asm;

use super::{Layer, Stretch};

/// Requantises the sums in `q0` with the quad at `r7`, the zero point in `r11` and zeros in `q7`. It stores as many at `r2`
/// as `r3` says are left, and counts four off that.
macro_rules! finish_quad {
    () => {
        "vldrw.u32 q1, [r7, #32]
         vldrw.u32 q2, [r7, #16]
         vmax.s32 q3, q1, q7
         vmin.s32 q1, q1, q7
         vshl.s32 q0, q0, q3
         vqrdmulh.s32 q0, q0, q2
         vand q3, q0, q1
         vshr.s32 q3, q3, #31
         vadd.i32 q0, q0, q3
         vrshl.s32 q0, q0, q1
         vadd.i32 q0, q0, r11
         vqmovnb.s32 q0, q0
         vqmovnb.s16 q0, q0
         vctp.32 r3
         vpst
         vstrbt.32 q0, [r2], #4
         mov r7, r0
         subs r3, #4"
    };
}

/// Parts four steps of filters at `r0` into their channels, and adds the products of each with `$x` to its sum.
macro_rules! four_steps {
    ($x:literal) => {
        lines!(
            ["vld40.32 {{q0, q1, q2, q3}}, [r0]"]
            ["vld41.32 {{q0, q1, q2, q3}}, [r0]"]
            ["vld42.32 {{q0, q1, q2, q3}}, [r0]"]
            ["vld43.32 {{q0, q1, q2, q3}}, [r0]!"]
            ["vmlava.s8 r4, q0, ", $x]
            ["vmlava.s8 r6, q1, ", $x]
            ["vmlava.s8 r8, q2, ", $x]
            ["vmlava.s8 r10, q3, ", $x]
        )
    };
}

/// It takes 10 instructions for 64 products.
///
/// Steps that do not fill a vector come first. The filters are then read from within the quad's head, against zeros.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn one_pixel(layer: &Layer<'_>, x: *const i8, y: *mut i8) {
    naked_asm!(
        cpu!(),
        "push {{r4-r11, lr}}
         vpush {{d8-d15}}
         ldm r0, {{r3-r7}}
         asr r11, r4, #1
         vmov.i32 q7, #0",
        // r9: the vectors after the first. r12: the bytes of a head that are skipped. q4: the first vector of x.
        "subs r9, r6, #1
         and r12, r9, #3
         lsr r9, r9, #2
         rsb r4, r12, #3
         lsl r12, r12, #4
         lsl r4, r4, #2
         sub r1, r1, r4
         movw r5, #0xffff
         lsl r5, r5, r4
         uxth r5, r5
         vmsr p0, r5
         vpst
         vldrbt.u8 q4, [r1]
         adds r1, #16
      2: ldm r7, {{r4, r6, r8, r10}}
         add r0, r7, r12",
        four_steps!("q4"),
        "mov r5, r1
         wls lr, r9, 4f
      3: vldrb.u8 q5, [r5], #16",
        four_steps!("q5"),
        "le lr, 3b
      4: vmov q0[2], q0[0], r4, r8
         vmov q0[3], q0[1], r6, r10",
        finish_quad!(),
        "bgt 2b
         vpop {{d8-d15}}
         pop {{r4-r11, pc}}",
    )
}

/// It takes 7 instructions for 4 products.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn filter(layer: &Layer<'_>, x: *const i8, y: *mut i8, stretch: &Stretch) {
    naked_asm!(
        cpu!(),
        // r8: the taps. r9: the skip. r10: the pixels that are left. r12: the layer.
        "push {{r4-r11, lr}}
         vpush {{d14-d15}}
         ldm r3, {{r8-r10}}
         mov r12, r0
         vmov.i32 q7, #0
      2: ldm r12, {{r3-r7}}
         asr r11, r4, #1
      3: vldrw.u32 q0, [r7]
         add r0, r7, #48
         mov r5, r8
         dls lr, r6
      4: ldr r4, [r5], #4
         vldrb.s32 q2, [r0], #4
         add r4, r1
         vldrb.s32 q1, [r4]
         vmul.i32 q1, q1, q2
         vadd.i32 q0, q0, q1
         le lr, 4b
         adds r1, #4",
        finish_quad!(),
        "bgt 3b
         add r1, r9
         subs r10, #1
         bne 2b
         vpop {{d14-d15}}
         pop {{r4-r11, pc}}",
    )
}
