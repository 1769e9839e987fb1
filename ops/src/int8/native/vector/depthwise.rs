//! Depthwise convolutions. Each lane is an output channel, with an input word of its own.
//!
//! A staged word holds the taps of one channel that lie above one another, so a 3×3 window takes three dot
//! products. A row of the result has a line of such words for each [`Isa::DEPTH`] rows of the window.

use core::ops::Range;

use bytemuck::{Zeroable, try_cast_slice_mut};
use kernlet_soft::native::Work;

use super::band::{self, Axis, Convolution};
use super::column::{Column, Quads, lift};
use super::isa::{Isa, Lanes, Levels};
use super::scratch::Scratch;
use super::tiles::{Fetch, InOrder, MAX_PIXELS, Picked, Span, Tiles};
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::HEAD_WORDS;

struct Depthwise<'a, I: Isa> {
    isa: I,
    job: &'a Windowed<'a>,
    down: Axis,
    across: Axis,
    /// The staged lines for each row of the result, and the words in a line.
    lines: usize,
    pitch: usize,
    /// The pixels that share a vector, where channels are few.
    together: usize,
    /// An input row that is all padding.
    blank: &'a [i8],
    panel: &'a mut [[I::Vector; 1]],
}

pub(super) fn run<I: Isa>(isa: I, work: &mut Work<'_>) -> Option<()> {
    let job = &Windowed::depthwise(work).ok()?;
    let ([down, across], channels) = (Axis::both(job), job.p.channels as usize);
    let (lines, pitch) = (down.taps.div_ceil(I::DEPTH), across.padded() * channels);
    u32::try_from(pitch.checked_mul(lines * 4)?).ok()?;
    // Their inputs must come from one vector too.
    let in_reach = I::LANES.saturating_sub(channels) / (across.stride * channels) + 1;
    let together = (I::LANES / job.p.out_channels as usize).clamp(1, in_reach.min(across.windows));

    let mut scratch = Scratch::new(work);
    let taps = scratch.take::<u32>(lines * across.taps)?;
    for (n, tap) in taps.iter_mut().enumerate() {
        *tap = (n / across.taps * pitch + n % across.taps * across.dilation * channels) as u32 * 4;
    }
    let (panel, blank) = (scratch.take(taps.len())?, scratch.take(across.len * channels)?);
    blank.fill(job.p.in_zero as i8);
    let mut kind = Depthwise { isa, job, down, across, lines, pitch, together, blank, panel };
    band::make(isa, (work, scratch), job, &mut kind, taps)
}

impl<I: Isa> Convolution for Depthwise<'_, I> {
    fn pixel_bytes(&self) -> usize {
        self.across.stride * self.job.p.channels as usize * 4
    }

    fn pixels_together(&self) -> usize {
        self.together
    }

    fn staged_bytes(&self, rows: usize) -> usize {
        rows * self.lines * self.pitch * 4
    }

    fn source(&self, first: usize, row: usize) -> usize {
        self.staged_bytes(row - first)
    }

    fn stage(&self, rows: Range<usize>, staged: &mut [u8]) -> Option<()> {
        let staged = try_cast_slice_mut::<u8, u32>(staged).ok()?;
        self.isa.enabled(
            #[inline(always)]
            || {
                let mut lines = staged.chunks_exact_mut(self.pitch);
                for row in rows {
                    for line in 0..self.lines {
                        self.interleave(row, line * I::DEPTH, lines.next()?)?;
                    }
                }
                Some(())
            },
        )
    }

    fn sweep(&mut self, tiles: &mut Tiles<'_>) -> Option<()> {
        let (channels, out_channels) = (self.job.p.channels as usize, self.job.p.out_channels as usize);
        let (multiplier, step) = (out_channels / channels, self.across.stride * channels);
        for first in (0..out_channels).step_by(I::LANES) {
            let len = (out_channels - first).min(I::LANES) * self.together;
            let span = Span { source: first / multiplier * 4, target: first, len };
            if multiplier == 1 && (self.together == 1 || step == channels) {
                self.column(tiles, InOrder, span)?;
            } else {
                let input = |lane| lane / out_channels * step + (first + lane % out_channels) / multiplier;
                self.column(tiles, Picked(Lanes::numbered(|lane| input(lane) - first / multiplier)), span)?;
            }
        }
        Some(())
    }
}

impl<I: Isa> Depthwise<'_, I> {
    /// Of one staged number.
    const BITS: usize = 32 / I::DEPTH;
    const MASK: u32 = u32::MAX >> (32 - Self::BITS);

    /// Stages the window's rows from `first` on. Those past its last have no weight, and may be anything.
    #[inline(always)]
    fn interleave(&self, row: usize, first: usize, line: &mut [u32]) -> Option<()> {
        let Axis { windows, stride, dilation, taps, .. } = self.down;
        let (picture, top) = (row / windows, row % windows * stride);
        let input =
            |n: usize| self.down.row(self.job, picture, top + (first + n) * dilation).unwrap_or(self.blank);
        let zero = self.job.p.in_zero as i8;
        let line = self.across.pad(line, self.job.p.channels as usize, Self::word([zero; 4]))?;
        match (taps - first).min(I::DEPTH) {
            1 => Self::stack(line, [input(0)]),
            2 => Self::stack(line, [input(0), input(1)]),
            3 => Self::stack(line, [input(0), input(1), input(2)]),
            _ => Self::stack(line, [input(0), input(1), input(2), input(3)]),
        }
    }

    #[inline(always)]
    fn stack<const N: usize>(line: &mut [u32], mut rows: [&[i8]; N]) -> Option<()> {
        for row in &mut rows {
            *row = row.get(..line.len())?;
        }
        for (at, word) in line.iter_mut().enumerate() {
            *word = Self::word::<N>(core::array::from_fn(|n| rows[n][at]));
        }
        Some(())
    }

    #[inline(always)]
    fn word<const N: usize>(inputs: [i8; N]) -> u32 {
        let numbers = inputs.into_iter().take(I::DEPTH).enumerate();
        let word = numbers.fold(0, |word, (n, x)| word | (x as u32 & Self::MASK) << (n * Self::BITS));
        word ^ (I::LIFT as u32 * 0x0101_0101)
    }

    fn column(&mut self, tiles: &mut Tiles<'_>, fetch: impl Fetch<I>, span: Span) -> Option<()> {
        let isa = self.isa;
        let column = isa.enabled(
            #[inline(always)]
            || self.pack(span.target),
        )?;
        isa.enabled(
            #[inline(always)]
            || tiles.sweep::<I, MAX_PIXELS, 1>(isa, fetch, (&[column], self.panel), span),
        )
    }

    /// Fills the panel with the weights of the column that starts at `channel`.
    #[inline(always)]
    fn pack(&mut self, channel: usize) -> Option<Column<I>> {
        let (isa, p, columns) = (self.isa, &self.job.p, self.across.taps);
        let quads = Quads::new(self.job, channel)?;
        let mut head = quads.head(isa)?;
        let mut panel = self.panel.iter_mut();
        for first in (0..self.down.taps).step_by(I::DEPTH) {
            for column in 0..columns {
                let mut word = I::Vector::zeroed();
                for n in 0..(self.down.taps - first).min(I::DEPTH) {
                    let weights = quads.bytes(isa, HEAD_WORDS + (first + n) * columns + column)?;
                    word = word
                        .zip(weights, |word, weight| word | (weight & Self::MASK as i32) << (n * Self::BITS));
                }
                *panel.next()? = [word];
            }
        }
        if self.together > 1 {
            let again = Lanes::numbered(|lane| lane % p.out_channels as usize);
            for vector in head.iter_mut().chain(self.panel.as_flattened_mut()) {
                *vector = isa.permute(*vector, again);
            }
        }
        let mut column = Column::new(isa, head, Levels::new(p.out_zero, p.low, p.high));
        if I::LIFT != 0 {
            let mut lifted = isa.begin(Zeroable::zeroed());
            for &[weights] in &*self.panel {
                lifted = isa.dot(lifted, lift(isa), weights);
            }
            column.allow_for_lift(isa, lifted);
        }
        Some(column)
    }
}
