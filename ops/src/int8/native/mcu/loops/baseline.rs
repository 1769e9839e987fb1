//! The inner loop of convolution on a Cortex-M0 or M23. A compiler leaves their high registers idle, and spills the sums.

use core::arch::naked_asm;

/// Adds the products of a window and a quad's filters to its sums, in 62 instructions for 16.
///
/// # Safety
///
/// There are whole words from `x` to `end`, and at least one. `filters` has 16 bytes for each.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn add_products(
    x: *const i8,
    filters: *const i8,
    end: *const i8,
    sums: &mut [i32; 4],
) {
    naked_asm!(
        "push {{r4-r7, lr}}
         mov r4, r8
         mov r5, r9
         mov r6, r10
         mov r7, r11
         push {{r3-r7}}
         ldm r3!, {{r4-r7}}
         mov r8, r4
         mov r9, r5
         mov r10, r6
         mov r11, r7
         mov r12, r2",
        // A signed byte is loaded only at an offset in a register. These are the offsets of the four channels.
        "movs r4, #0
         movs r5, #4
         movs r6, #8
         movs r7, #12
      2: .irp advance, 1, 1, 1, 13
         ldrsb r2, [r0, r4]
         adds r0, #1
         ldrsb r3, [r1, r4]
         muls r3, r2, r3
         add r8, r3
         ldrsb r3, [r1, r5]
         muls r3, r2, r3
         add r9, r3
         ldrsb r3, [r1, r6]
         muls r3, r2, r3
         add r10, r3
         ldrsb r3, [r1, r7]
         muls r3, r2, r3
         add r11, r3
         adds r1, #\\advance
         .endr
         cmp r0, r12
         bne 2b
         mov r0, r8
         mov r1, r9
         mov r2, r10
         pop {{r3-r7}}
         stm r3!, {{r0-r2}}
         mov r0, r11
         str r0, [r3]
         mov r8, r4
         mov r9, r5
         mov r10, r6
         mov r11, r7
         pop {{r4-r7, pc}}"
    )
}
