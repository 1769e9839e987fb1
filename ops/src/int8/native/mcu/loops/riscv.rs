//! The innermost loop of `scalar`'s three pixels on RISC-V. A compiler makes all its products first, and spills them.

/// Adds the products of three windows and a quad's filters to their sums, in 127 instructions for 48.
///
/// # Safety
///
/// There are steps of 24 bytes from `x` to `end`, and at least one. `filters` has 16 bytes for each.
#[inline(always)]
pub(super) unsafe fn add_products_of_three(
    x: *const i8,
    filters: *const i8,
    end: *const i8,
    sums: &mut [[i32; 4]; 3],
) {
    /// The products of one channel's weight with each window's value.
    macro_rules! channel {
        ($at:literal, $first:literal, $second:literal, $third:literal) => {
            concat!(
                "lb {weight}, ",
                $at,
                " + \\k({filters})\n",
                "mul {product}, {weight}, {a}\nadd ",
                $first,
                ", ",
                $first,
                ", {product}\n",
                "mul {product}, {weight}, {b}\nadd ",
                $second,
                ", ",
                $second,
                ", {product}\n",
                "mul {product}, {weight}, {c}\nadd ",
                $third,
                ", ",
                $third,
                ", {product}",
            )
        };
    }
    let [[a0, a1, a2, a3], [b0, b1, b2, b3], [c0, c1, c2, c3]] = sums;
    // SAFETY: the caller's promise. It only reads, and the target has the instructions.
    unsafe {
        core::arch::asm!(
            "2: .irp k, 0, 1, 2, 3
             lb {a}, \\k({x})
             lb {b}, 8 + \\k({x})
             lb {c}, 16 + \\k({x})",
            channel!(0, "{0}", "{4}", "{8}"),
            channel!(4, "{1}", "{5}", "{9}"),
            channel!(8, "{2}", "{6}", "{10}"),
            channel!(12, "{3}", "{7}", "{11}"),
            ".endr
             addi {x}, {x}, 24
             addi {filters}, {filters}, 16
             bne {x}, {end}, 2b",
            inout(reg) *a0, inout(reg) *a1, inout(reg) *a2, inout(reg) *a3,
            inout(reg) *b0, inout(reg) *b1, inout(reg) *b2, inout(reg) *b3,
            inout(reg) *c0, inout(reg) *c1, inout(reg) *c2, inout(reg) *c3,
            x = inout(reg) x => _, filters = inout(reg) filters => _, end = in(reg) end,
            a = out(reg) _, b = out(reg) _, c = out(reg) _, weight = out(reg) _, product = out(reg) _,
            options(readonly, nostack),
        );
    }
}
