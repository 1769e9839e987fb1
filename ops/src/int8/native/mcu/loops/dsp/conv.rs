//! The inner loops of convolution.

use core::arch::naked_asm;

use super::{Layer, finish_slowly};

/// Convolves three pixels with two channels at a time, in 20 instructions for 24 products.
///
/// # Safety
///
/// `x` has six words for each of the layer's steps: for each pixel, the even and then the odd bytes of a word of
/// its window, as halfwords. `y` has the channels of three pixels.
#[unsafe(naked)]
pub(in crate::int8::native::mcu) unsafe extern "C" fn three_pixels(
    layer: &Layer<'_>,
    x: *const u32,
    y: *mut i8,
) {
    naked_asm!(
        enter!(),
        // The loop has four steps of 80 bytes, and is entered part of the way down for those left over.
        "negs r3, r7
         and r3, r3, #3
         add r3, r3, r3, lsl #2
         adr r5, 3f
         add r3, r5, r3, lsl #4
         orr r3, r3, #1
         add r7, r7, r7, lsl #1
         add r5, r1, r7, lsl #3
         adds r4, #3
         bic r4, r4, #3
         adds r6, r2, r4
         mov r7, r2",
        // 0: x. 4: the loop's entry. 8: the end of x. 12: the end of the first pixel's quads. 16: y.
        "push {{r1, r3, r5, r6, r7}}
      2: ldrd r4, r5, [r0], #48
         mov r6, r4
         mov r7, r5
         mov r8, r4
         mov r9, r5
         ldrd r1, r2, [sp]
         bx r2
         .p2align 2
      3: .rept 4
         ldrd r10, r12, [r0], #16
         sxtb16 r11, r10, ror #8
         sxtb16 r10, r10
         sxtb16 lr, r12, ror #8
         sxtb16 r12, r12
         ldrd r2, r3, [r1], #8
         smlad r4, r2, r10, r4
         smlad r5, r2, r12, r5
         smlad r4, r3, r11, r4
         smlad r5, r3, lr, r5
         ldrd r2, r3, [r1], #8
         smlad r6, r2, r10, r6
         smlad r7, r2, r12, r7
         smlad r6, r3, r11, r6
         smlad r7, r3, lr, r7
         ldrd r2, r3, [r1], #8
         smlad r8, r2, r10, r8
         smlad r9, r2, r12, r9
         smlad r8, r3, r11, r8
         smlad r9, r3, lr, r9
         .endr
         ldr r2, [sp, #8]
         cmp r1, r2
         bne 3b
         ldrd r1, r10, [sp, #16]
         ldrd r11, r2, [sp, #20 + 4]
         subs r0, r0, r2",
        scales!("r0", 0, "5f"),
        finish!("r8", "r2", "r12", "[r1, r10, lsl #1]"),
        finish!("r6", "r2", "r12", "[r1, r10]"),
        finish!("r4", "r2", "r12", "[r1], #1"),
        finish!("r9", "r3", "lr", "[r1, r10, lsl #1]"),
        finish!("r7", "r3", "lr", "[r1, r10]"),
        finish!("r5", "r3", "lr", "[r1], #1"),
        // Bit 1 of the channels that are left says that this quad has another pair.
        "4: ldr r2, [sp, #12]
         str r1, [sp, #16]
         adds r0, #8
         subs r2, r2, r1
         lsls r3, r2, #31
         bcs 2b
         ldr r3, [sp, #20 + 8]
         subs r0, #16
         add r0, r3
         cmp r2, #0
         bne 2b",
        leave!(20),
        "5:",
        slowly!("r0", 0, "r4-r9", "32 + 20"),
        "b 4b",
        slowly = sym finish_slowly::<3>,
    )
}

/// Convolves one pixel with four channels at a time, in 23 instructions for 16 products.
///
/// # Safety
///
/// `x` has four bytes for each of the layer's steps, at any alignment. `y` has the channels of one pixel.
#[unsafe(naked)]
pub(in crate::int8::native::mcu) unsafe extern "C" fn one_pixel(layer: &Layer<'_>, x: *const i8, y: *mut i8) {
    naked_asm!(
        enter!(),
        "push {{r1}}
         mov r1, r2
         mov r11, r5
      2: ldm r0, {{r4-r7}}
         adds r0, #48
         ldr r8, [sp]
         ldr r9, [sp, #4 + 12]
      3: ldr r2, [r8], #4
         ldrd r10, r12, [r0], #8
         sxtb16 r3, r2, ror #8
         sxtb16 r2, r2
         sxtb16 lr, r10, ror #8
         sxtb16 r10, r10
         smlad r4, r2, r10, r4
         smlad r4, r3, lr, r4
         sxtb16 lr, r12, ror #8
         sxtb16 r12, r12
         smlad r5, r2, r12, r5
         smlad r5, r3, lr, r5
         ldrd r10, r12, [r0], #8
         sxtb16 lr, r10, ror #8
         sxtb16 r10, r10
         smlad r6, r2, r10, r6
         smlad r6, r3, lr, r6
         sxtb16 lr, r12, ror #8
         sxtb16 r12, r12
         smlad r7, r2, r12, r7
         smlad r7, r3, lr, r7
         subs r9, r9, #1
         bne 3b
         ldr r2, [sp, #4 + 8]
         sub r9, r0, r2",
        quad!(),
        "ldr r2, [sp, #4 + 20]
         cmp r0, r2
         bne 2b",
        leave!(4),
        quad_slowly!("16 + 4"),
        slowly = sym finish_slowly::<1>,
    )
}

/// Writes the even and the odd bytes of `words` words as halfwords, to the first two of each six words of `to`.
///
/// # Safety
///
/// `words` is not 0. `from` has that many, at any alignment, and `to` has as many as are written.
#[unsafe(naked)]
pub(in crate::int8::native::mcu) unsafe extern "C" fn widen(to: *mut u32, from: *const i8, words: usize) {
    naked_asm!(
        cpu!(),
        "lsrs r3, r2, #1
         add r12, r1, r2, lsl #2
         bcs 3f
      2: ldr r2, [r1], #4
         sxtb16 r3, r2, ror #8
         sxtb16 r2, r2
         strd r2, r3, [r0], #24
      3: ldr r2, [r1], #4
         sxtb16 r3, r2, ror #8
         sxtb16 r2, r2
         strd r2, r3, [r0], #24
         cmp r1, r12
         bne 2b
         bx lr"
    )
}

/// Copies `rows` rows of `bytes`, and after each skips some bytes on either side.
///
/// # Safety
///
/// `rows` is not 0. Every row lies in memory that may be read or written, at any alignment.
#[unsafe(naked)]
pub(in crate::int8::native::mcu) unsafe extern "C" fn copy_rows(
    to: *mut i8,
    from: *const i8,
    bytes: usize,
    rows: usize,
    to_skip: usize,
    from_skip: usize,
) {
    naked_asm!(
        "push {{r4-r6, lr}}
         ldrd r4, r5, [sp, #16]
      2: subs r6, r2, #8
         blo 4f
      3: ldr r12, [r1], #4
         ldr lr, [r1], #4
         str r12, [r0], #4
         str lr, [r0], #4
         subs r6, #8
         bhs 3b
      4: lsls r6, r2, #29
         beq 5f
         itt mi
         ldrmi r12, [r1], #4
         strmi r12, [r0], #4
         lsls r6, r2, #31
         itt cs
         ldrhcs r12, [r1], #2
         strhcs r12, [r0], #2
         itt mi
         ldrbmi r12, [r1], #1
         strbmi r12, [r0], #1
      5: add r0, r4
         add r1, r5
         subs r3, #1
         bne 2b
         pop {{r4-r6, pc}}"
    )
}
