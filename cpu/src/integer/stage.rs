//! Copies a band's input to scratch memory, with its padding, as the numbers that a dot product takes.
//!
//! For a product, the numbers lie as they did. For a depthwise convolution, a word has the taps of one channel that
//! lie above one another, so a 3×3 window takes three steps.
//!
//! Everything is written in whole registers, from first to last, so what spills over is written again.
#![allow(unsafe_code, reason = "checks the room for a whole band once")]

use core::ops::Range;

use kernlet_simd::{Bytes, DotProduct, I32, Register, Simd};

use super::Operand;
use super::plan::Plan;

/// The bytes past the last pixel that staging may write, and that tiles may read.
pub(super) const SLACK: usize = 256;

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

/// Stages all of `x` for a product.
#[inline(always)]
pub(super) fn stage_whole<D: DotProduct>(dot: D, x: &[u8], input: Operand, staged: &mut [u8]) -> Option<()> {
    // SAFETY: there is room.
    (x.len() * (4 / D::DEPTH) + SLACK <= staged.len()).then(
        #[inline(always)]
        || unsafe { Line::<D, 0>::new(dot, input, x).copy(staged.as_mut_ptr(), 0, x.len()) },
    )
}

impl Source<'_> {
    /// The band is no larger than the plan's.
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
            _ if const { D::DEPTH == 2 } => stacking!(2),
            _ if self.plan.down.taps <= 3 => stacking!(3),
            _ => stacking!(4),
        }
    }

    #[inline(always)]
    fn lines<D: DotProduct, const STACK: usize>(&self, dot: D, staged: &mut [u8]) -> Option<()> {
        let (&Plan { down, across, channels, line_bytes, stacked, .. }, band) = (self.plan, self.band);
        let (windows, lines, step) = match STACK {
            0 if down.gathered => (band.rows.clone(), down.taps, down.dilation),
            0 => (band.rows.start..band.rows.start + 1, down.reach(band.rows.len()), 1),
            _ => (band.rows.clone(), stacked, down.dilation),
        };
        (windows.len() * lines * line_bytes + SLACK <= staged.len()).then_some(())?;
        let picture = self.x.get(band.picture * down.len * across.len * channels + self.channel..)?;
        let (whole, mut to) = (Line::<D, STACK>::new(dot, self.input, picture), staged.as_mut_ptr());
        let columns = Columns::new(self.plan, &band.columns, self.channel);
        for window in windows {
            for n in 0..lines {
                let mut line = whole;
                for k in 0..STACK.max(1) {
                    let tap = if STACK == 0 { n } else { n * D::DEPTH + k };
                    match down.pixel((window * down.stride).wrapping_add(tap.wrapping_mul(step))) {
                        Some(row) => line.rows[k] = picture.get(row * across.len * channels..)?,
                        None => (line.keep[k], line.flips[k]) = (dot.simd().splat(0), line.zero),
                    }
                    line.room = line.room.min(line.rows[k].len());
                }
                // SAFETY: each line has room for the plan's pixels, and the last has slack after it.
                unsafe { columns.stage(&line, to) };
                to = to.wrapping_add(line_bytes);
            }
        }
        Some(())
    }
}

/// Which pixels each line of a band has.
struct Columns<'a> {
    plan: &'a Plan,
    windows: Range<usize>,
    /// The staged channels.
    len: usize,
    /// Unless they are gathered: the first that is not padding, and how many are before, inside and after the input.
    first: usize,
    counts: [usize; 3],
}

impl<'a> Columns<'a> {
    #[inline(always)]
    fn new(plan: &'a Plan, windows: &Range<usize>, channel: usize) -> Self {
        let across = &plan.across;
        let (first, reach) = (windows.start * across.stride, across.reach(windows.len()));
        let start = across.padding.saturating_sub(first).min(reach);
        let end = (across.padding + across.len).saturating_sub(first).min(reach);
        Self {
            plan,
            windows: windows.clone(),
            len: plan.staged_channels.min(plan.channels - channel),
            first: first.saturating_sub(across.padding).min(across.len),
            counts: [start, end - start, reach - end],
        }
    }

    #[inline(always)]
    unsafe fn stage<D: DotProduct, const STACK: usize>(&self, line: &Line<'_, D, STACK>, mut to: *mut u8) {
        let Plan { across, channels, staged_channels, pixel_bytes, .. } = *self.plan;
        // SAFETY: the caller promises room for the plan's pixels, and slack.
        unsafe {
            if across.gathered {
                for window in self.windows.clone() {
                    for tap in 0..across.taps {
                        match across.pixel(window * across.stride + tap * across.dilation) {
                            Some(pixel) => line.copy(to, pixel * channels, self.len),
                            None => line.pad(to, pixel_bytes),
                        }
                        to = to.add(pixel_bytes);
                    }
                }
                return;
            }
            let [before, inside, after] = self.counts;
            line.pad(to, before * pixel_bytes);
            to = to.add(before * pixel_bytes);
            if staged_channels == channels {
                line.copy(to, self.first * channels, inside * channels);
            } else {
                for n in 0..inside {
                    line.copy(to.add(n * pixel_bytes), (self.first + n) * channels, self.len);
                }
            }
            line.pad(to.add(inside * pixel_bytes), after * pixel_bytes);
        }
    }
}

/// The rows that become one staged line: up to `STACK` in each word, or one for a product if that is 0.
///
/// A row in the padding is some other row, of which no bit is kept, so that the loop has no branch for it.
#[derive(Clone, Copy)]
struct Line<'a, D: DotProduct, const STACK: usize> {
    simd: D::Simd,
    /// To the end of the input, and the length of the shortest.
    rows: [&'a [u8]; 4],
    room: usize,
    keep: [Register<D>; 4],
    flips: [Register<D>; 4],
    /// The zero point, in every byte.
    zero: Register<D>,
}

impl<'a, D: DotProduct, const STACK: usize> Line<'a, D, STACK> {
    /// The registers that one of the input becomes.
    const GROWTH: usize = if STACK == 0 { 4 / D::DEPTH } else { 4 };
    const BYTES: usize = D::Simd::BYTES;

    #[inline(always)]
    fn new(dot: D, input: Operand, row: &'a [u8]) -> Self {
        let (simd, flip) = (dot.simd(), input.element.flip() ^ if D::UNSIGNED { 0x80 } else { 0 });
        let (zero, flip) = (simd.splat_byte(input.zero as u8 ^ flip), simd.splat_byte(flip));
        Self { simd, rows: [row; 4], room: row.len(), keep: [simd.splat(!0); 4], flips: [flip; 4], zero }
    }

    /// Stages `len` numbers of each row, and up to a register more.
    #[inline(always)]
    unsafe fn copy(&self, mut to: *mut u8, mut from: usize, len: usize) {
        let (simd, end, mut rows) = (self.simd, from + len, [self.zero; 4]);
        // SAFETY: the caller promises the room, and no row is read past its end.
        unsafe {
            let quick = end.min((self.room + 1).saturating_sub(Self::BYTES));
            while from < quick {
                for n in 0..STACK.max(1) {
                    rows[n] = I32::read(simd, self.rows[n].as_ptr().add(from).cast()).0;
                }
                (to, from) = (self.put(rows, to), from + Self::BYTES);
            }
            while from < end {
                for n in 0..STACK.max(1) {
                    rows[n] = simd.load_bytes(self.rows[n].get(from..).unwrap_or_default());
                }
                (to, from) = (self.put(rows, to), from + Self::BYTES);
            }
        }
    }

    /// Fills so many staged bytes, and up to a register more.
    #[inline(always)]
    unsafe fn pad(&self, to: *mut u8, bytes: usize) {
        let zero = I32(self.zero, self.simd) & if D::DEPTH == 2 { 0x00ff_00ff } else { -1 };
        let mut at = 0;
        while at < bytes {
            // SAFETY: the caller promises the room.
            unsafe { zero.write(to.add(at).cast()) };
            at += Self::BYTES;
        }
    }

    /// Says where it ended. What stands for a row that the window lacks has no weight, and may be anything.
    #[inline(always)]
    unsafe fn put(&self, mut rows: [Register<D>; 4], to: *mut u8) -> *mut u8 {
        let (simd, none) = (self.simd, self.simd.splat(0));
        for n in 0..STACK.max(1) {
            rows[n] = simd.xor(simd.and(rows[n], self.keep[n]), self.flips[n]);
        }
        let words = match (STACK, rows) {
            (0, _) if D::DEPTH == 4 => rows,
            (0, [a, ..]) => [simd.extend(a)[0], simd.extend(a)[1], none, none],
            (2, [a, b, ..]) => simd.interleave([a, none, b, none]),
            (3, [a, b, c, _]) => simd.interleave([a, b, c, none]),
            _ => simd.interleave(rows),
        };
        for n in 0..Self::GROWTH {
            // SAFETY: the caller promises the room.
            unsafe { I32(words[n], simd).write(to.add(n * Self::BYTES).cast()) }
        }
        to.wrapping_add(Self::GROWTH * Self::BYTES)
    }
}
