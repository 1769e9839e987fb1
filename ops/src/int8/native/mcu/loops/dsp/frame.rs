//! The assembly that the inner loops share: their frame, and how a sum becomes a byte.
//!
//! The loops need all 14 registers, so they are naked functions, and as fast at any `opt-level`. Each makes every
//! channel of its pixels, and finishes two channels at a time. It has the weights' address in `r0`, the result's
//! in `r1`, and a copy of its [`Layer`] on the stack, above its own words.

use core::mem::offset_of;

use super::Layer;

// The loops read these fields by number.
const _: () = assert!(
    offset_of!(Layer, channels) == 0
        && offset_of!(Layer, rounding) == 4
        && offset_of!(Layer, quad_bytes) == 8
        && offset_of!(Layer, steps) == 12
        && offset_of!(Layer, weights) == 16
        && offset_of!(Layer, weights_end) == 20
        && size_of::<Layer>() == 24
);

/// Lets the assembler take the instructions of every processor that the target may have.
#[cfg(arm_v8)]
macro_rules! cpu {
    () => {
        ".cpu cortex-m55\n"
    };
}

#[cfg(not(arm_v8))]
macro_rules! cpu {
    () => {
        ""
    };
}

/// Joins pieces into lines of assembly.
macro_rules! lines {
    ($([$($piece:expr),*])*) => { concat!($($($piece,)* "\n",)*) };
}

/// Saves the caller's registers, and copies the layer to `r4` to `r9` and to the stack. That makes 15 words, so
/// an odd number more align the stack for a call.
macro_rules! enter {
    () => {
        concat!(
            cpu!(),
            "push {{r4-r11, lr}}
             ldm r0, {{r4-r9}}
             push {{r4-r9}}
             mov r0, r8"
        )
    };
}

/// Returns, from a loop with this many bytes of its own on the stack.
macro_rules! leave {
    ($own:literal) => {
        lines!(["add sp, #24 + ", $own]["pop {{r4-r11, pc}}"])
    };
}

/// Loads the scales of the two channels whose biases are at `$head + $at`: twice each multiplier in `r2` and `r3`,
/// and one less than each right shift in `r12` and `lr`. It goes to `$slow` unless both multipliers are at least
/// 2^30 and both shifts are negative.
macro_rules! scales {
    ($head:literal, $at:literal, $slow:literal) => {
        lines!(
            ["ldrd r2, r3, [", $head, ", #16 + ", $at, "]"]
            ["ldrd r12, lr, [", $head, ", #32 + ", $at, "]"]
            ["adds r2, r2, r2"]
            ["bpl ", $slow]
            ["adds r3, r3, r3"]
            ["bpl ", $slow]
            ["mvns r12, r12"]
            ["bmi ", $slow]
            ["mvns lr, lr"]
            ["bmi ", $slow]
        )
    };
}

/// Requantises a sum with what `scales!` loaded and with [`Layer::rounding`] in `r11`, and stores it.
///
/// Twice the multiplier reads as 2^32 too little, which adding the sum to the high word makes good. Taking one
/// from a negative value turns rounding up into rounding away from zero, and the last bit of the shift is left
/// until the half and the zero point are in. No step overflows, for any sum.
macro_rules! finish {
    ($sum:literal, $multiplier:literal, $shift:literal, $to:literal) => {
        lines!(
            ["smmlar ", $sum, ", ", $sum, ", ", $multiplier, ", ", $sum]
            ["add ", $sum, ", ", $sum, ", ", $sum, ", asr #31"]
            ["asrs ", $sum, ", ", $sum, ", ", $shift]
            ["qadd ", $sum, ", ", $sum, ", r11"]
            ["ssat ", $sum, ", #8, ", $sum, ", asr #1"]
            ["strb ", $sum, ", ", $to]
        )
    };
}

/// Hands a pair's sums to `finish_slowly`. The layer is `$layer` bytes up the stack once they are pushed.
macro_rules! slowly {
    ($head:literal, $at:literal, $sums:literal, $layer:literal) => {
        lines!(
            ["push {{r0, r1, ", $sums, "}}"]
            ["add r0, ", $head, ", #", $at]
            ["add r2, sp, #8"]
            ["add r3, sp, #", $layer]
            ["bl {slowly}"]
            ["pop {{r0, r1, ", $sums, "}}"]
            ["adds r1, #2"]
        )
    };
}

/// Finishes one pixel's quad from `r4` to `r7`, with its header at `r9`. It goes with `quad_slowly!`.
macro_rules! quad {
    () => {
        lines!(
            [scales!("r9", 0, "20f")][finish!("r4", "r2", "r12", "[r1], #1")]
                [finish!("r5", "r3", "lr", "[r1], #1")]["21:"][scales!("r9", 8, "22f")]
                [finish!("r6", "r2", "r12", "[r1], #1")][finish!("r7", "r3", "lr", "[r1], #1")]["23:"]
        )
    };
}

/// The detours of `quad!`.
macro_rules! quad_slowly {
    ($layer:literal) => {
        lines!(
            ["20:"]
            [slowly!("r9", 0, "r4, r5", $layer)]
            ["b 21b"]
            ["22:"]
            [slowly!("r9", 8, "r6, r7", $layer)]
            ["b 23b"]
        )
    };
}
