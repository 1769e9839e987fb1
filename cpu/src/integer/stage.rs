//! Copies a band's input to scratch memory, with its padding, as the numbers that a dot product takes.
//!
//! For a product, the numbers lie as they did. For a depthwise convolution, a word has the taps of one channel that
//! lie above one another, so a 3×3 window takes three steps.
//!
//! Everything is written in whole registers, from first to last, so what spills over is written again.

use core::ops::Range;

use kernlet_simd::{Bytes, DotProduct, I32, Register, Simd};

use super::Operand;
use super::plan::Plan;

/// Some of the result's pixels.
#[derive(Clone, Default)]
pub(super) struct Band {
    pub(super) picture: usize,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

/// What a band is staged from.
pub(super) struct Source<'a> {
    pub(super) plan: &'a Plan,
    pub(super) x: &'a [u8],
    pub(super) input: Operand,
    pub(super) band: &'a Band,
    /// The first that is staged.
    pub(super) channel: usize,
}

impl Source<'_> {
    pub(super) fn stage<D: DotProduct>(&self, dot: D, staged: &mut [u8]) -> Option<()> {
        macro_rules! stacking {
            ($rows:literal) => {
                dot.enabled(
                    #[inline(always)]
                    || self.lines::<D, $rows>(dot, staged),
                )
            };
        }
        match self.plan.stacked {
            0 => stacking!(0),
            _ if D::DEPTH == 2 => stacking!(2),
            _ if self.plan.down.taps <= 3 => stacking!(3),
            _ => stacking!(4),
        }
    }

    /// With up to `STACK` rows in each word, or for a product if that is 0.
    #[inline(always)]
    fn lines<D: DotProduct, const STACK: usize>(&self, dot: D, staged: &mut [u8]) -> Option<()> {
        let Self { plan: Plan { down, line_bytes, .. }, band, .. } = *self;
        let (windows, lines, step) = match STACK {
            0 if down.gathered => (band.rows.clone(), down.taps, down.dilation),
            0 => (band.rows.start..band.rows.start + 1, down.reach(band.rows.len()), 1),
            _ => (band.rows.clone(), self.plan.stacked, down.dilation),
        };
        let flip = self.input.element.flip() ^ if D::UNSIGNED { 0x80 } else { 0 };
        let [flip, zero] = [flip, self.input.zero as u8].map(|byte| u32::from_ne_bytes([byte; 4]));
        let (simd, mut at) = (dot.simd(), 0);
        let mut line =
            Line::<D, STACK> { dot, flip: simd.splat(flip), zero: simd.splat(zero), rows: [&[]; 4] };
        for window in windows {
            for n in 0..lines {
                for k in 0..STACK.max(1) {
                    let tap = if STACK == 0 { n } else { n * D::DEPTH + k };
                    line.rows[k] =
                        match down.pixel((window * down.stride).wrapping_add(tap.wrapping_mul(step))) {
                            Some(row) => self.row(row)?,
                            None => &[],
                        };
                }
                self.pixels(&line, staged.get_mut(at..)?)?;
                at += line_bytes;
            }
        }
        Some(())
    }

    /// From the first staged channel of a row to the end of the input.
    #[inline(always)]
    fn row(&self, row: usize) -> Option<&[u8]> {
        let Plan { down, across, channels, .. } = self.plan;
        self.x.get((self.band.picture * down.len + row) * across.len * channels + self.channel..)
    }

    #[inline(always)]
    fn pixels<D: DotProduct, const STACK: usize>(
        &self,
        line: &Line<'_, D, STACK>,
        to: &mut [u8],
    ) -> Option<()> {
        let Plan { across, channels, staged_channels, pixel_bytes, .. } = *self.plan;
        let columns = self.band.columns.clone();
        let (first, reach) = (columns.start * across.stride, across.reach(columns.len()));
        if !across.gathered && staged_channels == channels {
            let start = across.padding.saturating_sub(first).min(reach);
            let end = (across.padding + across.len).saturating_sub(first).min(reach);
            line.pad(to, start * channels)?;
            let from = (first + start).saturating_sub(across.padding) * channels;
            line.copy(to.get_mut(start * pixel_bytes..)?, from, (end - start) * channels)?;
            return line.pad(to.get_mut(end * pixel_bytes..)?, (reach - end) * channels);
        }
        let (windows, taps, step) =
            if across.gathered { (columns.len(), across.taps, across.dilation) } else { (1, reach, 1) };
        let (len, mut at) = (staged_channels.min(channels - self.channel), 0);
        for window in 0..windows {
            for tap in 0..taps {
                match across.pixel(first + window * across.stride + tap * step) {
                    Some(pixel) => line.copy(to.get_mut(at..)?, pixel * channels, len),
                    None => line.pad(to.get_mut(at..)?, len),
                }?;
                at += pixel_bytes;
            }
        }
        Some(())
    }
}

struct Line<'a, D: DotProduct, const STACK: usize> {
    dot: D,
    flip: Register<D>,
    zero: Register<D>,
    /// Empty for those in the padding.
    rows: [&'a [u8]; 4],
}

impl<D: DotProduct, const STACK: usize> Line<'_, D, STACK> {
    /// The registers that one of the input becomes.
    const GROWTH: usize = if STACK == 0 { 4 / D::DEPTH } else { 4 };
    const BLOCK: usize = Self::GROWTH * D::Simd::BYTES;

    #[inline(always)]
    fn copy(&self, to: &mut [u8], mut from: usize, len: usize) -> Option<()> {
        let simd = self.dot.simd();
        for block in to.get_mut(..len.div_ceil(D::Simd::BYTES) * Self::BLOCK)?.chunks_exact_mut(Self::BLOCK) {
            let mut rows = [self.zero; 4];
            for (bytes, row) in rows.iter_mut().zip(self.rows).take(STACK.max(1)) {
                if from < row.len() {
                    *bytes = simd.load_bytes(&row[from..]);
                }
            }
            self.put(rows, block);
            from += D::Simd::BYTES;
        }
        Some(())
    }

    #[inline(always)]
    fn pad(&self, to: &mut [u8], len: usize) -> Option<()> {
        for block in to.get_mut(..len.div_ceil(D::Simd::BYTES) * Self::BLOCK)?.chunks_exact_mut(Self::BLOCK) {
            self.put([self.zero; 4], block);
        }
        Some(())
    }

    /// What stands for a row that the window lacks has no weight, and may be anything.
    #[inline(always)]
    #[allow(unsafe_code, reason = "stores words at any alignment")]
    fn put(&self, [a, b, c, d]: [Register<D>; 4], block: &mut [u8]) {
        let (simd, none) = (self.dot.simd(), self.dot.simd().splat(0));
        let (a, b, c) = (simd.xor(a, self.flip), simd.xor(b, self.flip), simd.xor(c, self.flip));
        let words = match STACK {
            0 if D::DEPTH == 4 => [a; 4],
            0 => [simd.extend(a)[0], simd.extend(a)[1], none, none],
            2 => simd.interleave([a, none, b, none]),
            3 => simd.interleave([a, b, c, none]),
            _ => simd.interleave([a, b, c, simd.xor(d, self.flip)]),
        };
        for (to, words) in block.chunks_exact_mut(D::Simd::BYTES).zip(words) {
            // SAFETY: the chunk is a register's size.
            unsafe { I32(words, simd).write(to.as_mut_ptr().cast()) }
        }
    }
}
