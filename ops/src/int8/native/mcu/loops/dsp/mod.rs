//! The loops for Arm's DSP extension, as on the Cortex-M4, M7 and M33.

#[macro_use]
mod frame;

pub(super) mod conv;
pub(super) mod depthwise;

use core::arch::naked_asm;

use super::{Layer, Stretch, requantise};
use crate::int8::params::Scaling;

/// Requantises and stores two channels of some pixels, for any scales, and leaves out channels that are padding.
///
/// # Safety
///
/// `bias` is that of the first channel, among the layer's weights, and `y` is its place in the first pixel.
unsafe extern "C" fn finish_slowly<const PIXELS: usize>(
    bias: *const i32,
    y: *mut i8,
    sums: &[[i32; 2]; PIXELS],
    layer: &Layer<'_>,
) {
    let offset = bias.addr() - layer.weights.addr();
    let quad = offset.checked_div(layer.quad_bytes).unwrap_or(0);
    let first = quad * 4 + (offset - quad * layer.quad_bytes) / 4;
    for lane in 0..layer.channels.saturating_sub(first).min(2) {
        // SAFETY: a quad's multipliers and shifts follow its four biases.
        let (multiplier, shift) = unsafe { (*bias.add(4 + lane), *bias.add(8 + lane)) };
        let scaling = Scaling { zero: layer.rounding >> 1, multiplier, shift };
        for (pixel, sums) in sums.iter().enumerate() {
            // SAFETY: the channel is one of the result's, and the caller makes these pixels.
            unsafe { *y.add(pixel * layer.channels + lane) = requantise(sums[lane & 1], &scaling) };
        }
    }
}

/// Holds each byte of some words between those of `lows` and `highs`.
///
/// # Safety
///
/// `words` is not 0, and `y` has that many, at any alignment.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn clamp(y: *mut i8, words: usize, lows: u32, highs: u32) {
    naked_asm!(
        cpu!(),
        "push {{r4, lr}}
      2: ldr r4, [r0]
         ssub8 r12, r4, r2
         sel r4, r4, r2
         ssub8 r12, r3, r4
         sel r4, r4, r3
         str r4, [r0], #4
         subs r1, #1
         bne 2b
         pop {{r4, pc}}"
    )
}
