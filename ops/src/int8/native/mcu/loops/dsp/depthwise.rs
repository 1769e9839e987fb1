//! The inner loop of depthwise convolution.

use core::arch::naked_asm;

use super::{Layer, Stretch, finish_slowly};

/// Adds the products of four channels' inputs and weights to `r4` to `r7`.
macro_rules! tap {
    ($x:literal, $weights:literal) => {
        lines!(
            ["sxtb16 r12, ", $x]
            ["sxtb16 lr, ", $weights]
            ["smlabb r4, r12, lr, r4"]
            ["smlatt r6, r12, lr, r6"]
            ["sxtb16 r12, ", $x, ", ror #8"]
            ["sxtb16 lr, ", $weights, ", ror #8"]
            ["smlabb r5, r12, lr, r5"]
            ["smlatt r7, r12, lr, r7"]
        )
    };
}

/// Filters each channel of some pixels by itself, in 10 instructions for 4 products if the window has nine taps.
///
/// # Safety
///
/// Every tap of every pixel has four bytes for each quad, at any alignment. `y` has the channels of the pixels.
#[unsafe(naked)]
pub(in crate::int8::native::mcu) unsafe extern "C" fn filter(
    layer: &Layer<'_>,
    x: *const i8,
    y: *mut i8,
    stretch: &Stretch,
) {
    naked_asm!(
        enter!(),
        // 0: the taps. 4: the skip. 8: the pixels that are left.
        "ldm r3, {{r4-r6}}
         push {{r4-r6}}
         mov r8, r1
         mov r1, r2
      2: ldr r9, [sp]
         ldr r11, [sp, #12 + 12]
         ldm r0, {{r4-r7}}
         adds r0, #48
         cmp r11, #9
         bne 3f
         .rept 4
         ldrd r2, r3, [r9], #8
         ldrd r10, r11, [r0], #8
         ldr r2, [r8, r2]
         ldr r3, [r8, r3]",
        tap!("r2", "r10"),
        tap!("r3", "r11"),
        ".endr
         mov r11, #1
      3: ldr r2, [r9], #4
         ldr r10, [r0], #4
         ldr r2, [r8, r2]",
        tap!("r2", "r10"),
        "subs r11, r11, #1
         bne 3b
         add r8, r8, #4
         ldrd r11, r2, [sp, #12 + 4]
         sub r9, r0, r2",
        quad!(),
        "ldr r2, [sp, #12 + 20]
         cmp r0, r2
         bne 2b
         ldrd r2, r3, [sp, #4]
         ldr r0, [sp, #12 + 16]
         add r8, r2
         subs r3, #1
         str r3, [sp, #8]
         bne 2b",
        leave!(12),
        quad_slowly!("16 + 12"),
        slowly = sym finish_slowly::<1>,
    )
}
