//! The greatest, the mean or the scaled sum of each window of bytes.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use kernlet_simd::{Bytes, I32, MAX_LANES, Narrowing, dispatch};

use super::levels::Rescale;
use super::plan::Axis;
use super::{Element, Factor, Levels};
use crate::{Output, Window, Worker};

/// What a [`Pool`] makes of the taps that are not padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Pooling(u32);

impl Pooling {
    /// The greatest, or the least result if there is none. The result has the input's element, and no zero point.
    pub const MAX: Self = Self(0);
    /// The mean, with halves rounded away from zero, or 0 if there is none.
    pub const AVERAGE: Self = Self(1);
    /// Their sum plus the bias, scaled by the factor.
    pub const SUM: Self = Self(2);
}

/// A pooling of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Pool {
    /// With as many results and groups as channels, and no dilation.
    pub window: Window,
    /// What it makes.
    pub kind: Pooling,
    /// `I8` or `U8`.
    pub input: Element,
    /// For [`Pooling::SUM`].
    pub bias: i32,
    /// For [`Pooling::SUM`].
    pub factor: Factor,
    /// The result's numbers, which are bytes.
    pub result: Levels,
}

/// The channels of a part, which is one pixel's.
const BLOCK: usize = 4 * MAX_LANES;

/// The taps of one window that are not padding, from one channel on.
struct Taps<'a> {
    x: &'a [u8],
    /// How many rows and columns there are, and the bytes from each to the next.
    counts: [usize; 2],
    steps: [usize; 2],
}

impl Pool {
    /// Makes this worker's parts of `y`. It needs no scratch memory.
    pub fn run(&self, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let (window, [input, _, result]) = (&self.window, self.window.lens()?);
        self.result.check().and(self.factor.check())?;
        let plain = [window.results, window.groups] == [window.channels; 2] && window.dilation == [1; 2];
        let sized = input <= x.len() && result <= y.as_ptr().len();
        let kept = self.result.element == self.input && self.result.zero == 0;
        let known = self.kind.0 <= 2 && (kept || self.kind != Pooling::MAX);
        (plain && sized && known && self.input.bytes() == 1).then_some(())?;
        let (narrowing, channels) = (self.result.narrowing()?, window.channels as usize);
        let cost = ((window.taps[0] * window.taps[1]) as usize).saturating_add(4).saturating_mul(8);
        let count = result / channels * channels.div_ceil(BLOCK);
        while let Some(parts) = worker.parts.next(count, cost) {
            dispatch!(worker.level, simd => self.make(simd, x, parts, narrowing, &y))?;
        }
        Some(())
    }

    #[inline(always)]
    fn make<S: Bytes>(
        &self,
        simd: S,
        x: &[u8],
        parts: Range<usize>,
        narrowing: Narrowing,
        y: &Output<'_, u8>,
    ) -> Option<()> {
        let (down, across) = (Axis::new(&self.window, 0), Axis::new(&self.window, 1));
        let channels = self.window.channels as usize;
        let (mut pixel, mut first) =
            (parts.start / channels.div_ceil(BLOCK), parts.start % channels.div_ceil(BLOCK) * BLOCK);
        let (line, mut column) = (pixel / across.windows, pixel % across.windows);
        let (mut picture, mut row) = (line / down.windows, line % down.windows);
        for _ in parts {
            let (rows, columns) = (inside(&down, row), inside(&across, column));
            let corner = ((picture * down.len + rows.start) * across.len + columns.start) * channels;
            for channel in (first..channels.min(first + BLOCK)).step_by(S::BYTES) {
                let taps = Taps {
                    x: x.get(corner + channel..).unwrap_or_default(),
                    counts: [rows.len(), columns.len()],
                    steps: [across.len * channels, channels],
                };
                let bytes = match self.kind {
                    Pooling::MAX => self.greatest(simd, &taps),
                    _ => simd.narrow(self.sums(simd, &taps), narrowing, true),
                };
                let (start, len) = (pixel * channels + channel, (channels - channel).min(S::BYTES));
                // SAFETY: the part was dealt to this thread, and the length is held to a register's.
                unsafe {
                    let to = y.range(start..start + len)?.as_mut_ptr();
                    if len == S::BYTES {
                        I32(bytes, simd).write(to.cast())
                    } else {
                        simd.store_bytes(to, bytes, 0, len)
                    }
                }
            }
            first += BLOCK;
            if first >= channels {
                (first, pixel, column) = (0, pixel + 1, column + 1);
            }
            if column == across.windows {
                (column, row) = (0, row + 1);
            }
            if row == down.windows {
                (row, picture) = (0, picture + 1);
            }
        }
        Some(())
    }

    /// What takes the sign from the input's bytes, by an exclusive or, so that they can be compared and added.
    #[inline(always)]
    fn lift(&self) -> u8 {
        self.input.flip() ^ 0x80
    }

    /// A register's worth of channels.
    #[inline(always)]
    fn greatest<S: Bytes>(&self, simd: S, taps: &Taps<'_>) -> S::Register {
        let (lift, mut most) = (self.lift(), simd.splat_byte(self.result.low as u8 ^ self.lift()));
        for row in 0..taps.counts[0] {
            for column in 0..taps.counts[1] {
                most = simd.max_bytes(most, simd.xor(taps.load(simd, row, column), simd.splat_byte(lift)));
            }
        }
        // The lesser of two bytes is the greater of their complements.
        let high = simd.splat_byte(!(self.result.high as u8 ^ lift));
        simd.xor(simd.max_bytes(simd.xor(most, simd.splat(!0)), high), simd.splat_byte(!lift))
    }

    /// A register's worth of channels, divided or scaled, and without the zero point.
    #[inline(always)]
    fn sums<S: Bytes>(&self, simd: S, taps: &Taps<'_>) -> [S::Register; 4] {
        let (mut sums, count, zero) = ([simd.splat(0); 4], taps.counts[0] * taps.counts[1], self.result.zero);
        for row in 0..taps.counts[0] {
            for column in 0..taps.counts[1] {
                sums = add(simd, sums, simd.xor(taps.load(simd, row, column), simd.splat_byte(self.lift())));
            }
        }
        for n in 0..4 {
            let sum = I32(sums[n], simd) - (count as i32).wrapping_mul(self.lift().into());
            sums[n] = if self.kind == Pooling::AVERAGE {
                mean(sum, count.max(1) as u32).0
            } else {
                let scaled = Rescale::splat(simd, self.factor).apply(sum + self.bias);
                // Adding the zero point may wrap.
                ((scaled + zero).max(-256).min(256) - zero).0
            };
        }
        sums
    }
}

impl Taps<'_> {
    #[inline(always)]
    fn load<S: Bytes>(&self, simd: S, row: usize, column: usize) -> S::Register {
        simd.load_bytes(&self.x[row * self.steps[0] + column * self.steps[1]..])
    }
}

/// The pixels of a window that are not padding.
#[inline(always)]
fn inside(axis: &Axis, window: usize) -> Range<usize> {
    let pixel = |tap: usize| (window * axis.stride + tap).saturating_sub(axis.padding).min(axis.len);
    pixel(0)..pixel(axis.taps)
}

/// Adds each byte, with no sign, to a lane of its own.
#[inline(always)]
fn add<S: Bytes>(simd: S, mut sums: [S::Register; 4], bytes: S::Register) -> [S::Register; 4] {
    for (part, sum) in sums.iter_mut().enumerate() {
        // SAFETY: a register has a byte for each lane of four.
        *sum =
            simd.add_i32(*sum, unsafe { simd.load_u8((&raw const bytes).cast::<u8>().add(part * S::LANES)) });
    }
    sums
}

#[inline(always)]
fn mean<S: Bytes>(sums: I32<S>, count: u32) -> I32<S> {
    let signs = sums >> 31;
    let rounded = (sums ^ signs) - signs + (count / 2) as i32;
    // Floats hold these numbers, and no quotient below 256 is near enough to an integer to be rounded up to it.
    let quotients = if count < 1 << 16 {
        (rounded.to_f32() / count as f32).to_i32()
    } else {
        I32::build(sums.1, |lane| (rounded.lane(lane) as u32 / count) as i32)
    };
    (quotients ^ signs) - signs
}
