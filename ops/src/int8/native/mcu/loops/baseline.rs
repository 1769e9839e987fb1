//! The innermost loops of `scalar` on a Cortex-M0 or M23. A compiler leaves their high registers idle, and spills the sums.
//!
//! A signed byte is loaded only at an offset in a register, so some registers hold small constants.

use core::arch::naked_asm;

/// Loads the four sums at `r3` into `r8` to `r11`, and moves `r2` to `r12`.
macro_rules! enter {
    () => {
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
         mov r12, r2"
    };
}

/// Stores them, and returns.
macro_rules! leave {
    () => {
        "mov r0, r8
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
    };
}

/// Adds the product of `r2` and the signed byte at `$at` to a sum.
macro_rules! product {
    ($sum:literal, $at:literal) => {
        concat!("ldrsb r3, ", $at, "\nmuls r3, r2, r3\nadd ", $sum, ", r3")
    };
}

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
        enter!(),
        "movs r4, #0
         movs r5, #4
         movs r6, #8
         movs r7, #12
      2: .irp advance, 1, 1, 1, 13
         ldrsb r2, [r0, r4]
         adds r0, #1",
        product!("r8", "[r1, r4]"),
        product!("r9", "[r1, r5]"),
        product!("r10", "[r1, r6]"),
        product!("r11", "[r1, r7]"),
        "adds r1, #\\advance
         .endr
         cmp r0, r12
         bne 2b",
        leave!(),
    )
}

/// Adds the products of a quad's taps and weights to its sums, in 23 instructions for 4.
///
/// # Safety
///
/// `taps` has at least one distance from `x` to four bytes. `weights` has four bytes for each.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn add_taps(
    x: *const i8,
    weights: *const i8,
    taps: &[*const u32; 2],
    sums: &mut [i32; 4],
) {
    naked_asm!(
        enter!(),
        "ldr r7, [r2]
         ldr r2, [r2, #4]
         mov r12, r2
         movs r4, #0
         movs r5, #1
      2: ldm r7!, {{r6}}
         adds r6, r0
         ldrsb r2, [r6, r4]",
        product!("r8", "[r1, r4]"),
        "ldrsb r2, [r6, r5]",
        product!("r9", "[r1, r5]"),
        "adds r6, #2
         adds r1, #2
         ldrsb r2, [r6, r4]",
        product!("r10", "[r1, r4]"),
        "ldrsb r2, [r6, r5]",
        product!("r11", "[r1, r5]"),
        "adds r1, #2
         cmp r7, r12
         bne 2b",
        leave!(),
    )
}

/// Requantises and stores the four sums of the quad at `head`, in about 38 instructions each.
///
/// It stops at one whose multiplier is negative or whose shift is not, and says whether it has stored them all.
///
/// # Safety
///
/// `head` is that of a quad, and `y` has four bytes.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn store_usual(
    sums: &[i32; 4],
    head: *const i32,
    y: *mut i8,
    zero: i32,
) -> bool {
    naked_asm!(
        "push {{r4-r7, lr}}
         mov r12, r2
         mov lr, r3
         .irp lane, 0, 1, 2, 3
         ldr r3, [r1, #16 + 4 * \\lane]
         ldr r7, [r1, #32 + 4 * \\lane]
         mvns r7, r7
         movs r4, r7
         orrs r4, r3
         bmi 3f",
        // The product, from halves: r4 and r2 of the sum, r5 and r3 of the multiplier.
        "ldr r2, [r0, #4 * \\lane]
         asrs r4, r2, #16
         uxth r2, r2
         lsrs r5, r3, #16
         uxth r3, r3
         movs r6, r2
         muls r6, r3, r6
         lsrs r6, r6, #16
         muls r3, r4, r3
         adds r3, r6
         muls r2, r5, r2
         uxth r6, r3
         adds r2, r6
         muls r4, r5, r4
         asrs r3, r3, #16
         adds r4, r3
         adds r4, r4
         lsrs r2, r2, #15
         adcs r4, r2",
        // Each of the two roundings adds the last bit that its shift dropped.
        "asrs r2, r4, #31
         adds r4, r2
         asrs r4, r7
         mov r2, lr
         asrs r4, r4, #1
         adcs r4, r2
         sxtb r2, r4
         cmp r2, r4
         beq 2f
         asrs r4, r4, #31
         movs r2, #127
         eors r2, r4
      2: mov r3, r12
         strb r2, [r3, #\\lane]
         b 4f
      3: movs r0, #0
         pop {{r4-r7, pc}}
      4:
         .endr
         movs r0, #1
         pop {{r4-r7, pc}}",
    )
}
