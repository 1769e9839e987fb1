//! A dispatch as a hand-written body sees it: parameters that have been checked against the bindings.
#![allow(dead_code, reason = "which parts are used depends on the processor")]

use core::ops::Range;

use kernlet_soft::native::{Output, Stop, Work};

use crate::int8::params::{AddParams, GROUP_BYTES, HEAD_WORDS, WindowParams};

/// A convolution or a pooling.
///
/// No size, stride or dilation is 0. `x` and `y` hold whole pictures, and every tap's position fits an `i32`.
/// The zero points, `low` and `high` fit an `i8`, and `low <= high`.
pub(super) struct Windowed<'a> {
    pub(super) p: &'a WindowParams,
    /// With the padding to a whole word.
    pub(super) x: &'a [i8],
    /// This layer's quads, of `quad_words` each. A pooling has none.
    pub(super) weights: &'a [i32],
    pub(super) quad_words: usize,
    pub(super) y: Output<'a, i8>,
}

impl<'a> Windowed<'a> {
    pub(super) fn conv(work: &Work<'a>) -> Result<Self, Stop> {
        let job = Self::new(work, 2)?;
        let bytes = product(&[job.p.rows, job.p.columns, job.p.channels])?;
        job.with_quads(work, bytes.div_ceil(4) * 4)
    }

    /// Its `out_channels` are a multiple of its `channels`.
    pub(super) fn depthwise(work: &Work<'a>) -> Result<Self, Stop> {
        let job = Self::new(work, 2)?;
        require(job.p.out_channels.is_multiple_of(job.p.channels))?;
        let taps = product(&[job.p.rows, job.p.columns])?;
        job.with_quads(work, taps)
    }

    pub(super) fn pool(work: &Work<'a>) -> Result<Self, Stop> {
        let job = Self::new(work, 1)?;
        require(job.p.out_channels == job.p.channels).map(|()| job)
    }

    /// Takes up to `most` workgroups, and gives the result's pixels that start in them, which may be none.
    pub(super) fn next_pixels(&self, work: &mut Work<'_>, most: u32) -> Option<Range<usize>> {
        let channels = (self.p.out_channels as usize).max(1);
        let bytes = next_bytes(work, most, self.p.pixels as usize * channels)?;
        Some(bytes.start.div_ceil(channels)..bytes.end.div_ceil(channels))
    }

    #[inline(never)]
    fn new(work: &Work<'a>, result: usize) -> Result<Self, Stop> {
        let p: &WindowParams = work.input(result + 1)?.first().ok_or(Stop::Decline)?;
        let (x, y) = (work.input::<i8>(0)?, work.output::<i8>(result)?);
        let picture = product(&[p.out_height, p.out_width])? as u32;
        let batch = p.pixels.checked_div(picture).ok_or(Stop::Decline)?;
        require(batch * picture == p.pixels && work.grid()[2] == 1)?;
        require(product(&[batch, p.height, p.width, p.channels])? <= x.len())?;
        require(product(&[p.pixels, p.out_channels])? <= y.as_ptr().len())?;
        for [windows, stride, taps, dilation, padding] in [
            [p.out_height, p.stride_y, p.rows, p.dilation_y, p.top],
            [p.out_width, p.stride_x, p.columns, p.dilation_x, p.left],
        ] {
            let reach = product(&[taps, dilation])?;
            require(product(&[windows, stride])? + reach <= i32::MAX as usize && (padding as usize) < reach)?;
        }
        require(are_bytes(&[p.in_zero, p.out_zero, p.low, p.high]) && p.low <= p.high)?;
        Ok(Self { p, x, weights: &[], quad_words: 0, y })
    }

    fn with_quads(self, work: &Work<'a>, filter_words: usize) -> Result<Self, Stop> {
        let quad_words = HEAD_WORDS + filter_words;
        let len = product(&[self.p.out_channels.div_ceil(4), quad_words as u32])?;
        let weights = work.input(1)?.get(self.p.weights_at as usize..).and_then(|words| words.get(..len));
        Ok(Self { weights: weights.ok_or(Stop::Decline)?, quad_words, ..self })
    }
}

/// An addition that does not broadcast. Its zero points, `low` and `high` fit an `i8`, and `low <= high`.
pub(super) struct Added<'a> {
    pub(super) p: AddParams,
    /// Of `p.len` each.
    pub(super) operands: [&'a [i8]; 2],
    pub(super) y: Output<'a, i8>,
}

impl<'a> Added<'a> {
    pub(super) fn new(work: &Work<'a>) -> Result<Self, Stop> {
        let (p, y): (AddParams, _) = (work.params(3)?, work.output::<i8>(2)?);
        let len = p.len as usize;
        require(p.extents[0] == p.len && p.strides[0][0] == 1 && p.strides[1][0] == 1)?;
        require(len <= y.as_ptr().len() && work.grid()[2] == 1 && p.low <= p.high)?;
        require(are_bytes(&[p.operands[0].zero, p.operands[1].zero, p.result.zero, p.low, p.high]))?;
        let operand = |slot: usize, at: u32| {
            work.input(slot)?.get(at as usize..).and_then(|bytes| bytes.get(..len)).ok_or(Stop::Decline)
        };
        Ok(Self { p, operands: [operand(0, p.at[0])?, operand(1, p.at[1])?], y })
    }
}

/// Takes up to `most` workgroups, and gives their bytes of a result of `len`. No two calls give the same byte.
pub(super) fn next_bytes(work: &mut Work<'_>, most: u32, len: usize) -> Option<Range<usize>> {
    let groups = work.next_groups(most)?;
    let row = (groups.y as usize).saturating_mul(work.grid()[0] as usize);
    let byte = |group: u32| row.saturating_add(group as usize).saturating_mul(GROUP_BYTES).min(len);
    Some(byte(groups.x.start)..byte(groups.x.end))
}

/// Declines a product that is 0 or does not fit an `i32`.
fn product(factors: &[u32]) -> Result<usize, Stop> {
    let product = factors.iter().try_fold(1u32, |product, &factor| product.checked_mul(factor));
    product.filter(|product| (1..=i32::MAX as u32).contains(product)).map(|n| n as usize).ok_or(Stop::Decline)
}

fn are_bytes(values: &[i32]) -> bool {
    values.iter().all(|&value| i8::try_from(value).is_ok())
}

pub(super) fn require(holds: bool) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Decline) }
}
