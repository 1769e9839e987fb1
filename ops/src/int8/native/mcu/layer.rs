//! A layer as the inner loops see it, and the parts of its arithmetic that they leave to Rust.

use core::marker::PhantomData;

use kernlet_soft::fixed::wide_product;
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
    /// Declines unless the channels that pad the last quad have a multiplier of 0. That sends the DSP
    /// loops down their slow path, which alone knows not to store them.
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

/// Pixels in a row whose taps lie alike.
#[repr(C)]
pub(super) struct Stretch {
    /// For each of the layer's steps, the distance from a pixel's `x` to that tap's first channel, which may wrap.
    pub(super) taps: *const u32,
    /// The bytes from the end of one pixel's channels in `x` to the start of the next one's.
    pub(super) skip: usize,
    /// At least 1, and no more unless the channels fill their quads.
    pub(super) pixels: usize,
}

/// `rescale` of `parts/rounding.wgsl`, with the zero point, held to a byte.
#[cfg_attr(not(any(arm_dsp, arm_baseline)), inline(always))]
pub(super) fn requantise(sum: i32, &Scaling { zero, multiplier, shift }: &Scaling) -> i8 {
    #[inline(always)]
    fn high_product(sum: i32, multiplier: i32) -> i32 {
        let product = wide_product(sum, multiplier);
        (((product >> 32) as i32) << 1).wrapping_add(((product as u32 >> 30) as i32 + 1) >> 1)
    }
    let value = if shift < 0 {
        let value = high_product(sum, multiplier);
        let halves = value.wrapping_add(value >> 31).wrapping_shr(!shift as u32);
        halves - (halves >> 1)
    } else {
        core::hint::cold_path();
        high_product(sum.wrapping_shl(shift as u32), multiplier)
    };
    let value = value.wrapping_add(zero);
    i8::try_from(value).unwrap_or_else(|_| {
        core::hint::cold_path();
        (value >> 31) as i8 ^ i8::MAX
    })
}

/// How many workgroups make about a quarter of the default slice, at so many instructions for each result.
pub(super) fn groups_at_once(per_result: usize) -> u32 {
    ((16 << 10) / GROUP_BYTES).checked_div(per_result).unwrap_or(1) as u32
}
