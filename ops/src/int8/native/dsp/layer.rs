//! A layer as the inner loops see it, and the parts of its arithmetic that they leave to Rust.

use core::arch::asm;
use core::marker::PhantomData;

use kernlet_soft::native::Stop;

use crate::int8::native::dispatch::Windowed;
use crate::int8::params::{GROUP_BYTES, Scaling};

/// What every loop needs to know of a layer.
#[repr(C)]
pub(super) struct Layer<'a> {
    /// Of the result.
    pub(super) channels: usize,
    /// Twice the result's zero point, and one more, which is the half that rounds.
    pub(super) rounding: i32,
    pub(super) quad_bytes: usize,
    /// The words in a filter of a convolution, or the taps of a depthwise one. Never 0.
    pub(super) steps: usize,
    pub(super) weights: *const i32,
    pub(super) weights_end: *const i32,
    job: PhantomData<&'a [i32]>,
}

impl<'a> Layer<'a> {
    /// Declines unless the channels that pad the last quad have a multiplier of 0. That sends them to
    /// [`finish_slowly`], which alone knows not to store them.
    pub(super) fn new(job: &Windowed<'a>, steps: usize) -> Result<Self, Stop> {
        let channels = job.p.out_channels as usize;
        let last = job.weights.len() - job.quad_words;
        let padding = job.weights.get(last + 5 + (channels - 1) % 4..last + 8).ok_or(Stop::Decline)?;
        if padding.iter().any(|&multiplier| multiplier != 0) {
            return Err(Stop::Decline);
        }
        let core::ops::Range { start: weights, end: weights_end } = job.weights.as_ptr_range();
        let (rounding, quad_bytes) = (2 * job.p.out_zero + 1, job.quad_words * 4);
        Ok(Self { channels, rounding, quad_bytes, steps, weights, weights_end, job: PhantomData })
    }
}

/// Requantises and stores two channels of some pixels, for any scales, and leaves out channels that are padding.
///
/// # Safety
///
/// `bias` is that of the first channel, among the layer's weights, and `y` is its place in the first pixel.
pub(super) unsafe extern "C" fn finish_slowly<const PIXELS: usize>(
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

/// `rescale` of `parts/rounding.wgsl`, with the zero point, held to a byte.
pub(super) fn requantise(sum: i32, &Scaling { zero, multiplier, shift }: &Scaling) -> i8 {
    let product = i64::from(sum.wrapping_shl(shift.max(0) as u32)) * i64::from(multiplier);
    let mut value = ((product + (1 << 30)) >> 31) as i32;
    if shift < 0 {
        let halves = value.wrapping_add(value >> 31).wrapping_shr(!shift as u32);
        value = (halves >> 1) + (halves & 1);
    }
    value.wrapping_add(zero).max(-128).min(127) as i8
}

/// Applies an activation. The loops only saturate, which is all that most models ask.
pub(super) fn clamp(y: &mut [i8], low: i32, high: i32) {
    if (low, high) == (-128, 127) {
        return;
    }
    let [lows, highs] = [low, high].map(|limit| u32::from(limit as u8) * 0x0101_0101);
    let (words, rest) = y.as_chunks_mut::<4>();
    for bytes in words {
        let mut word: u32 = bytemuck::cast(*bytes);
        // SAFETY: the processor has these instructions, which touch only registers and flags.
        unsafe {
            asm!(
                "ssub8 {spare}, {word}, {lows}",
                "sel {word}, {word}, {lows}",
                "ssub8 {spare}, {highs}, {word}",
                "sel {word}, {word}, {highs}",
                word = inout(reg) word,
                lows = in(reg) lows,
                highs = in(reg) highs,
                spare = out(reg) _,
                options(pure, nomem, nostack),
            );
        }
        *bytes = bytemuck::cast(word);
    }
    rest.iter_mut().for_each(|byte| *byte = (*byte).max(low as i8).min(high as i8));
}

/// How many workgroups make about a quarter of the default slice, at so many instructions for each result.
pub(super) fn groups_at_once(per_result: usize) -> u32 {
    ((16 << 10) / GROUP_BYTES).checked_div(per_result).unwrap_or(1) as u32
}
